//! Drives each slot that is being built or removed to its end, each at its own pace.

use std::collections::BTreeMap;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use nodeup_bundle::SlotState;

use super::sync::AT_ONCE;
use super::{Leader, Permit, Progress, Slot, View};

const TICK: Duration = Duration::from_millis(50);
/// The pause between two steps grows with the wait, within these bounds.
const PAUSES: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(5));
/// After this long the end is not near, and the pause is far longer.
const STUCK: Duration = Duration::from_mins(15);
/// With more slots in flux than this, they share surveys.
const FEW: usize = 4;

struct Job<'scope> {
    state: Option<SlotState>,
    since: Instant,
    /// When its last step ended.
    stepped: Option<Instant>,
    running: Option<ScopedJoinHandle<'scope, ()>>,
}

impl Job<'_> {
    fn is_due(&self) -> bool {
        let waited = self.since.elapsed();
        let pause =
            if waited < STUCK { (waited / 3).clamp(PAUSES.0, PAUSES.1) } else { STUCK / 30 };
        self.running.is_none() && self.stepped.is_none_or(|it| it.elapsed() >= pause)
    }
}

/// Why a slot that is to be built is no longer wanted, if so. Of several the highest numbers go.
fn why_unwanted(view: &View, slot: &Slot) -> Option<&'static str> {
    let Some(group) = view.workers.groups.get(&slot.group) else {
        return Some("its group has been deleted");
    };
    let is_later = |it: &&Slot| {
        it.state == Some(SlotState::Building) && it.server.is_none() && it.number > slot.number
    };
    let size =
        view.size_of(&slot.group) - view.slots_of(&slot.group).filter(is_later).count() as u32;
    (slot.server.is_none() && size > group.max_size).then_some("its group is at its maxSize")
}

impl Leader {
    /// Returns when the term has ended.
    pub(super) fn drive(&self) {
        thread::scope(|scope| {
            let mut jobs: BTreeMap<String, Job> = BTreeMap::new();
            while self.term.sleep(TICK) {
                let (view, now) = (self.view(), Instant::now());
                for job in jobs.values_mut() {
                    if job.running.take_if(|thread| thread.is_finished()).is_some() {
                        job.stepped = Some(now);
                    }
                }
                jobs.retain(|name, job| {
                    let slot = view.slots.get(name);
                    job.running.is_some() || slot.is_some_and(|slot| slot.state == job.state)
                });
                let mut running = jobs.values().filter(|job| job.running.is_some()).count();
                for Slot { name, state, .. } in view.in_flux() {
                    let new = Job { state: *state, since: now, stepped: None, running: None };
                    let job = jobs.entry(name.clone()).or_insert(new);
                    if view.permit != Permit::Nothing && running < AT_ONCE && job.is_due() {
                        let (name, stepped) = (name.clone(), job.stepped);
                        job.running = Some(scope.spawn(move || self.step(&name, stepped)));
                        running += 1;
                    }
                }
            }
        });
    }

    fn step(&self, name: &str, last_step: Option<Instant>) {
        let _turn = self.turns.take(name);
        if let Err(error) = self.try_step(name, last_step)
            && self.term.lasts()
            && let Some(state) = self.slot(name).ok().and_then(|slot| slot.state)
        {
            let message = format!("{name} is still {state}: {}", super::words_of(&error));
            self.events.warning(Some(name), "Stuck", message);
        }
    }

    fn try_step(&self, name: &str, last_step: Option<Instant>) -> Result<()> {
        self.settle_doubts()?;
        let are_many = self.view().in_flux().count() > FEW;
        match last_step {
            Some(time) if are_many => self.survey_since(time)?,
            Some(_) => drop(self.read_slot(name)?),
            None => {}
        }
        let Ok(slot) = &self.slot(name) else { return Ok(()) };
        let permit = self.view().permit;
        match slot.state.filter(|_| permit != Permit::Nothing) {
            Some(SlotState::Building) => self.build(slot),
            Some(SlotState::Leaving) => self.empty(slot),
            Some(SlotState::Failed) => self.clear(slot).map(drop),
            _ => Ok(()),
        }
    }

    fn build(&self, slot: &Slot) -> Result<()> {
        let name = &*slot.name;
        let unwanted = why_unwanted(&self.view(), slot);
        if let Some(reason) = unwanted {
            self.write_leaving(slot, reason)?;
            self.let_leave(slot, reason);
            return Ok(());
        }
        match self.fill(slot)? {
            Progress::Waiting => {}
            Progress::Done => {
                self.write_state(slot, None, "")?;
                self.events.normal(Some(name), "Added", format!("added {name}"));
            }
            Progress::Refused(refusal) => {
                self.write_state(slot, Some(SlotState::Failed), &refusal.words)?;
                self.events.warning(
                    Some(name),
                    "Failed",
                    format!("cannot build {name}: {refusal}"),
                );
            }
        }
        Ok(())
    }
}
