//! The control plane that holds the Lease, and what its threads share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nodeup_bundle::SlotState;
use nodeup_bundle::workers::Workers;
use serde_json::json;

use super::cloud::Cloud;
use super::events::Events;
use super::lock::LockWatch;
use super::sync::{Turns, locked};
use super::term::Term;
use super::{Config, Permit, Shared, Slot, View};
use crate::kube::Api;

/// There is a new one for each term, so nothing that it remembers is older than that.
pub struct Leader {
    pub config: &'static Config,
    pub api: &'static Api,
    pub cloud: Cloud,
    pub events: Events,
    pub(super) shared: &'static Shared,
    pub(super) term: Arc<Term>,
    pub(super) lock: Mutex<LockWatch>,
    /// When the last survey began, and under which revision of the settings.
    pub(super) surveyed: Mutex<Option<(Instant, u64)>>,
    pub(super) surveying: Mutex<()>,
    /// Held while a size changes, and taken before any turn. It has each group's highest number so
    /// far, since a port that was asked for may appear late.
    pub(super) sizing: Mutex<BTreeMap<String, u32>>,
    pub(super) turns: Turns,
    view: Mutex<Arc<View>>,
    notes: Mutex<BTreeMap<String, Notes>>,
}

/// What this leader knows of a slot, and the next one has to do without.
#[derive(Default)]
pub(super) struct Notes {
    /// Its ports have just been made and the lock read, and no server has been asked for.
    pub is_new: bool,
    /// When a server was asked for without an answer.
    pub unanswered: Option<Instant>,
    /// Since when a deleted server has held one of its ports.
    pub held_since: Option<Instant>,
    /// The lock was read after `leaving` was written.
    pub may_leave: bool,
    /// The removal was held up, so the Node may have been put back to work.
    pub was_held_up: bool,
    /// The Node of the server that is being deleted.
    pub former_node: Option<String>,
    /// When it was last changed or read by id. A listing that began earlier is out of date.
    pub edited: Option<Instant>,
}

impl Leader {
    pub(super) fn new(shared: &'static Shared, term: Arc<Term>) -> Result<Self> {
        let published = shared.latest.get()?;
        let workers = published.workers.clone().context("the settings have no workers")?;
        Ok(Self {
            config: shared.config,
            api: &shared.api,
            cloud: Cloud::new(Arc::clone(&term), workers.cloud.clone()),
            events: Events::default(),
            shared,
            term,
            lock: Mutex::default(),
            surveyed: Mutex::default(),
            surveying: Mutex::default(),
            sizing: Mutex::default(),
            turns: Turns::default(),
            view: Mutex::new(Arc::new(View::new(published.revision, workers))),
            notes: Mutex::default(),
        })
    }

    /// A change copies the view while anyone holds it, so a slot's thread keeps none over a request.
    pub fn view(&self) -> Arc<View> {
        Arc::clone(&locked(&self.view))
    }

    pub fn workers(&self) -> Arc<Workers> {
        Arc::clone(&locked(&self.view).workers)
    }

    pub(super) fn edit<T>(&self, change: impl FnOnce(&mut View) -> T) -> T {
        change(Arc::make_mut(&mut locked(&self.view)))
    }

    pub(super) fn slot(&self, name: &str) -> Result<Slot> {
        locked(&self.view).slots.get(name).cloned().with_context(|| format!("{name} is gone"))
    }

    /// `None` removes it from the view.
    pub(super) fn put(&self, name: &str, slot: Option<Slot>) {
        self.edit(|view| {
            self.note(name, |notes| notes.edited = Some(Instant::now()));
            match slot {
                Some(slot) => view.slots.insert(name.into(), slot),
                None => view.slots.remove(name),
            }
        });
    }

    pub(super) fn edit_slot(&self, name: &str, change: impl FnOnce(&mut Slot)) {
        self.edit(|view| {
            self.note(name, |notes| notes.edited = Some(Instant::now()));
            view.slots.get_mut(name).map(change)
        });
    }

    pub(super) fn note<T>(&self, slot: &str, change: impl FnOnce(&mut Notes) -> T) -> T {
        change(locked(&self.notes).entry(slot.into()).or_default())
    }

    pub(super) fn keep_notes(&self, keep: impl Fn(&str, &Notes) -> bool) {
        locked(&self.notes).retain(|slot, notes| keep(slot, notes));
    }

    /// Brings the newest settings into the view. Returns whether they still have workers.
    pub(super) fn follow_settings(&self) -> bool {
        let mut view = locked(&self.view);
        let Ok(published) = self.shared.latest.get() else { return false };
        let Some(workers) = &published.workers else { return false };
        if view.revision != published.revision || *view.workers != *workers {
            self.cloud.follow(&workers.cloud);
            let view = Arc::make_mut(&mut view);
            (view.revision, view.workers) = (published.revision, Arc::new(workers.clone()));
        }
        true
    }

    /// Writes the state on the slot's port. One that is leaving keeps that state.
    pub fn set_state(&self, slot: &str, state: Option<SlotState>, reason: &str) -> Result<()> {
        let _turn = self.turns.take(slot);
        let slot = self.slot(slot)?;
        ensure!(slot.state != Some(SlotState::Leaving), "{} is being removed", slot.name);
        self.write_state(&slot, state, reason)
    }

    /// Writes the state, and withdraws it unless the lock is free. Returns whether it stands.
    pub fn claim(&self, slot: &str, state: SlotState, reason: &str) -> Result<bool> {
        let _turn = self.turns.take(slot);
        let before = self.slot(slot)?;
        let is_taken = matches!(before.state, Some(SlotState::Building | SlotState::Leaving));
        if is_taken || self.view().permit != Permit::Everything {
            return Ok(false);
        }
        self.write_state(&before, Some(state), reason)?;
        let stands = self.permit() == Permit::Everything;
        if !stands {
            self.write_state(&before, before.state, &before.reason)?;
        }
        Ok(stands)
    }

    /// The caller has the slot's turn.
    pub(super) fn write_state(
        &self,
        slot: &Slot,
        state: Option<SlotState>,
        reason: &str,
    ) -> Result<()> {
        let mark = self.mark_of(&slot.name);
        let description = state.map_or(mark.clone(), |state| state.describe(&mark, reason));
        self.cloud.update_port(&slot.port.id, &json!({"description": description}))?;
        self.edit_slot(&slot.name, |slot| {
            slot.port.description = description;
            slot.read_state();
        });
        Ok(())
    }

    pub(super) fn mark_of(&self, slot: &str) -> String {
        format!("{} {slot}", self.workers().mark)
    }
}
