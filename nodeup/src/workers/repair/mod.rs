//! Starts, reboots and replaces the workers that fail. `decide` chooses, from the view and the timers
//! in `memory`, and `act` carries that out.

mod act;
mod action;
mod condition;
mod decide;
mod memory;
mod outage;
mod probe;
mod slot;
mod step;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::{Leader, View};
use action::{Action, Decision, Notice, NoticeKind, Outcome};
use memory::Memory;

/// One step often makes the next one due, so a round decides up to this many times.
const MOST_PASSES: usize = 10;

#[derive(Default)]
pub struct Repairer {
    memory: Memory,
    probe: probe::Probe,
}

impl Repairer {
    /// One slot's failure holds up no other. The last one is returned.
    pub fn round(&mut self, leader: &Leader) -> Result<()> {
        if leader.workers().repair.is_none() {
            return Ok(());
        }
        self.probe.run(leader);
        let mut last_failure = Ok(());
        for pass in 0..MOST_PASSES {
            let (_, decision) = self.decide(leader);
            if pass == 0 {
                decision.notices.iter().for_each(|notice| report(leader, notice));
            }
            let mut has_acted = false;
            for action in &decision.actions {
                match self.carry_out(leader, action) {
                    Ok(is_done) => has_acted |= is_done,
                    Err(error) => {
                        self.memory.note(&leader.view(), action, Outcome::Failed, Instant::now());
                        let message = format!("the repair will be tried again: {error:#}");
                        leader.events.warning(
                            act::subject(leader, action).as_deref(),
                            "RepairFailed",
                            message,
                        );
                        last_failure = Err(error);
                    }
                }
            }
            if !has_acted {
                break;
            }
        }
        last_failure
    }

    fn decide(&mut self, leader: &Leader) -> (Arc<View>, Decision) {
        let (view, now) = (leader.view(), Instant::now());
        let Some(timeouts) = view.workers.repair.map(Into::into) else {
            return (view, Decision::default());
        };
        self.memory.observe(&view, timeouts, self.probe.can_reach_api(), now);
        let decision = decide::decide(&view, &self.memory, timeouts, now);
        (view, decision)
    }

    /// The view may be a minute old. So the lock and the slot are read again, and the action is
    /// taken only if it is still the one to take. Says whether the next decision may differ.
    fn carry_out(&mut self, leader: &Leader, action: &Action) -> Result<bool> {
        let mut view = leader.view();
        if !matches!(action, Action::Look(_)) {
            if !decide::is_permitted(action, leader.permit()) {
                return Ok(false);
            }
            if let Action::Slot(slot, _) = action {
                leader.look_at(slot)?;
            }
            let decision;
            (view, decision) = self.decide(leader);
            if !decision.actions.contains(action) {
                return Ok(true);
            }
        }
        let outcome = act::act(leader, &view, action)?;
        self.memory.note(&view, action, outcome, Instant::now());
        Ok(true)
    }
}

fn report(leader: &Leader, Notice { subject, kind, message }: &Notice) {
    let (events, subject) = (&leader.events, subject.as_deref());
    match kind {
        NoticeKind::Waiting => events.normal(subject, "RepairWaiting", message),
        NoticeKind::Skipped => events.warning(subject, "RepairSkipped", message),
        NoticeKind::Halted => events.warning(subject, "RepairHalted", message),
        NoticeKind::Stranded => events.warning(subject, "Stranded", message),
    }
}
