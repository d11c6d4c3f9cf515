//! Removes slots: first the state `leaving`, then the server, the Node, the floating IP and the
//! ports. The port with the state goes last, so whoever finds it can finish the job.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nodeup_bundle::{SlotState, stem, stem_of};
use serde_json::json;

use super::sync::{for_all, locked};
use super::{Leader, Permit, Server, Slot, View};
use crate::http::unless_status;

const LABEL: &str = "server ";

/// Nothing runs in such a slot, and the CLI leaves it alone. So it may go under a lock, and below
/// the group's minimum.
fn never_ran(slot: &Slot) -> bool {
    slot.state == Some(SlotState::Failed)
        || (slot.state == Some(SlotState::Building) && slot.server.is_none())
}

/// Whether `slots` may go, whether or not the view shows them as leaving already.
fn judge(view: &View, slots: &[Slot], keeps_minimum: bool) -> Result<()> {
    let is_harmless = slots.iter().all(never_ran);
    let is_allowed =
        view.permit == Permit::Everything || (view.permit == Permit::Growth && is_harmless);
    ensure!(is_allowed, "{}", view.permit.obstacle());
    for slot in slots.iter().filter(|it| keeps_minimum && !never_ran(it)) {
        let is_chosen = |it: &&Slot| it.counts() && slots.iter().any(|slot| slot.name == it.name);
        let left =
            view.size_of(&slot.group) - view.slots_of(&slot.group).filter(is_chosen).count() as u32;
        let min = view.workers.groups.get(&slot.group).map_or(0, |group| group.min_size);
        ensure!(left >= min, "that would leave {left} workers, and the group's minSize is {min}");
    }
    Ok(())
}

fn server_id(slot: &Slot) -> Option<&str> {
    slot.server.as_ref().map(|server| &*server.id)
}

/// Starts the reason for `leaving`, so that a leader who takes over knows which server was meant.
fn label(slot: &Slot) -> String {
    let suffix = slot.server.as_ref().and_then(|server| server.node_name().rsplit('-').next());
    format!("{LABEL}{}:", suffix.unwrap_or("not yet made"))
}

impl Leader {
    /// Takes no notice of the group's minimum.
    pub fn remove_slot(&self, slot: &str, reason: &str) -> Result<()> {
        let choose =
            |view: &View| Ok(Vec::from_iter(view.slots.get(slot).map(|it| it.name.clone())));
        self.remove_slots(&self.slot(slot)?.group, choose, false, reason)
    }

    /// Has all the slots leave that `choose` names in an up-to-date view, or none of them.
    pub(super) fn remove_slots(
        &self,
        group: &str,
        choose: impl Fn(&View) -> Result<Vec<String>>,
        keeps_minimum: bool,
        reason: &str,
    ) -> Result<()> {
        let _sizing = locked(&self.sizing);
        let attempt = || {
            self.permit();
            self.survey()?;
            let names = BTreeSet::from_iter(choose(&self.view())?);
            let _turns = Vec::from_iter(names.iter().map(|name| self.turns.take(name)));
            let view = self.view();
            // A slot may have changed while its turn was awaited.
            let still = choose(&view)?;
            let slots =
                names.iter().filter(|it| still.contains(it)).filter_map(|it| view.slots.get(it));
            let slots =
                Vec::from_iter(slots.filter(|it| it.state != Some(SlotState::Leaving)).cloned());
            if slots.is_empty() {
                return Ok(());
            }
            judge(&view, &slots, keeps_minimum)?;
            self.mark_leaving(&slots, keeps_minimum, reason).inspect_err(|_| {
                // A state that cannot be withdrawn now is judged again before anything is deleted.
                for_all(&slots, |slot| {
                    let is_left = self.write_state(slot, slot.state, &slot.reason).is_err();
                    self.note(&slot.name, |notes| notes.was_held_up = is_left);
                });
            })
        };
        attempt().inspect_err(|error| {
            let message = format!("cannot remove workers from {group}: {}", super::words_of(error));
            self.events.warning(Some(group), "NotShrunk", message);
        })
    }

    fn mark_leaving(&self, slots: &[Slot], keeps_minimum: bool, reason: &str) -> Result<()> {
        let written = for_all(slots, |slot| self.write_leaving(slot, reason));
        written.into_iter().collect::<Result<()>>()?;
        // A whole command may have run since the last look.
        self.permit();
        self.survey()?;
        let view = self.view();
        judge(&view, slots, keeps_minimum)?;
        for slot in slots.iter().filter(|slot| !never_ran(slot)) {
            let now = view.slots.get(&slot.name).and_then(server_id);
            ensure!(now.is_none() || now == server_id(slot), "{} has a new server", slot.name);
        }
        slots.iter().for_each(|slot| self.let_leave(slot, reason));
        Ok(())
    }

    pub(super) fn write_leaving(&self, slot: &Slot, reason: &str) -> Result<()> {
        self.write_state(slot, Some(SlotState::Leaving), &format!("{} {reason}", label(slot)))
    }

    pub(super) fn let_leave(&self, Slot { name, .. }: &Slot, reason: &str) {
        self.note(name, |notes| notes.may_leave = true);
        self.events.normal(Some(name), "Removing", format!("removing {name}: {reason}"));
    }

    /// Takes one step with a slot that is leaving. The caller has its turn.
    pub(super) fn empty(&self, slot: &Slot) -> Result<()> {
        let name = &slot.name;
        if !self.note(name, |notes| notes.may_leave) {
            return self.take_over(name);
        }
        if !self.clear(slot)? {
            return Ok(());
        }
        // An address with further words belongs to a pool, and the next update returns it there.
        let mark = self.mark_of(name);
        let ips = self.cloud.floating_ips(Some(&mark))?;
        let ips = ips.iter().chain(&slot.floating_ip).filter(|ip| ip.description == mark);
        for id in BTreeSet::from_iter(ips.map(|ip| &ip.id)) {
            self.cloud.release_floating_ip(id)?;
        }
        self.delete_ports(slot)?;
        self.events.normal(Some(name), "Removed", format!("removed {name}"));
        Ok(())
    }

    /// Whoever wrote the state may have died before reading the lock, so the CLI may not have seen it.
    fn take_over(&self, name: &str) -> Result<()> {
        let (asked, known) = (Instant::now(), self.view().permit);
        if known != Permit::Everything || self.permit() != Permit::Everything {
            self.note(name, |notes| notes.was_held_up = true);
            return Ok(());
        }
        self.survey_since(asked)?;
        let Some(slot) = self.slot(name).ok().filter(|it| it.state == Some(SlotState::Leaving))
        else {
            return Ok(());
        };
        let was_held_up = self.note(name, |notes| std::mem::take(&mut notes.was_held_up));
        let runs =
            |it: &Server| it.launched_at.is_some() && !it.is_deleting() && !it.is_soft_deleted();
        // What the CLI has marked, it has drained and cordoned for good.
        let why = if !slot.server.as_ref().is_some_and(runs) || !slot.reason.starts_with(LABEL) {
            None
        } else if !slot.reason.starts_with(&label(&slot)) {
            Some("it has got a new server since it was to be removed")
        } else {
            was_held_up.then_some("its removal was held up, and it may have got new pods")
        };
        if let Some(why) = why {
            self.write_state(&slot, None, "")?;
            self.events.warning(Some(name), "NotShrunk", format!("{name} stays: {why}"));
        } else {
            self.let_leave(&slot, "its removal was left unfinished");
        }
        Ok(())
    }

    /// Takes one step towards a slot without a server and a Node. Returns whether that is reached.
    pub fn delete_server(&self, slot: &str) -> Result<bool> {
        let _turn = self.turns.take(slot);
        let known = self.slot(slot)?.server.map(|server| server.id);
        let now = self.read_slot(slot)?.with_context(|| format!("{slot} is gone"))?;
        let is_same = server_id(&now).is_none_or(|id| Some(id) == known.as_deref());
        ensure!(is_same, "{slot} has a new server");
        self.clear(&now)
    }

    /// The caller has the slot's turn.
    pub(super) fn clear(&self, slot: &Slot) -> Result<bool> {
        if let Some(server) = &slot.server {
            self.note(&slot.name, |notes| notes.former_node = Some(server.node_name().into()));
            return self.cloud.delete_server(server).map(|()| false);
        }
        let stem = stem(&slot.name);
        let former = self.note(&slot.name, |notes| notes.former_node.clone());
        let is_its = |node: &&String| stem_of(node) == Some(&stem);
        let nodes =
            BTreeSet::from_iter(self.view().nodes.keys().chain(&former).filter(is_its).cloned());
        for node in &nodes {
            self.term.check()?;
            unless_status(
                404,
                self.api.send("DELETE", &format!("/api/v1/nodes/{node}"), &json!({})),
            )?;
            self.edit(|view| view.nodes.remove(node));
        }
        Ok(true)
    }

    pub(super) fn delete_ports(&self, slot: &Slot) -> Result<()> {
        slot.ports().rev().try_for_each(|port| self.cloud.delete_port(&port.id))?;
        self.note(&slot.name, |notes| *notes = Default::default());
        self.put(&slot.name, None);
        Ok(())
    }
}
