//! What the survey says of each group's slots, and which of them are left to the cluster.

use jiff::Timestamp;
use nodeup_bundle::SlotState;

use super::Journal;
use crate::engine::{Action, Observed, Plan, Resource};
use crate::resources::{Flux, Port, Server};
use crate::spec::{FoundSlots, Members, Resolved, Role};

pub struct Slots {
    pub found: FoundSlots,
    /// Those that are left to the cluster.
    pub in_flux: Vec<Flux>,
    /// Those that it has not finished, and will not.
    abandoned: Vec<Flux>,
}

impl Slots {
    pub fn find(spec: &Resolved, observed: &[Observed], journal: &Journal, now: Timestamp) -> Self {
        Self::taking_over(&[], spec, observed, journal, now)
    }

    /// The slots in these `states` count as abandoned, however new they are.
    pub(super) fn taking_over(
        states: &[SlotState],
        spec: &Resolved,
        observed: &[Observed],
        journal: &Journal,
        now: Timestamp,
    ) -> Self {
        let is_worker = |flux: &Flux| flux.slot.role(&spec.groups) == Some(Role::Node);
        let is_named = |flux: &Flux| {
            flux.state == SlotState::Healing && journal.named.as_ref() == Some(&flux.slot)
        };
        let (abandoned, in_flux): (Vec<_>, Vec<_>) =
            (Flux::all(observed).into_iter()).filter(is_worker).partition(|flux| {
                states.contains(&flux.state)
                    || flux.is_abandoned(&spec.cluster, now)
                    || is_named(flux)
            });
        let holders =
            observed.iter().filter(|it| [Port::KIND, Server::KIND].contains(&it.key.kind));
        let going = abandoned
            .iter()
            .filter(|it| matches!(it.state, SlotState::Leaving | SlotState::Failed));
        let mut found = FoundSlots {
            present: holders.filter_map(Observed::own_slot).cloned().collect(),
            in_flux: in_flux.iter().map(|flux| flux.slot.clone()).collect(),
            going: going.map(|flux| flux.slot.clone()).collect(),
            surge: journal.extra_slots(&spec.groups),
            begun: journal.begun.keys().cloned().collect(),
        };
        let uncounted = in_flux.iter().filter(|flux| !flux.state.counts()).map(|flux| &flux.slot);
        for slot in uncounted.chain(&found.going) {
            found.present.remove(slot);
        }
        Self { found, in_flux, abandoned }
    }

    pub(super) fn members(&self, spec: &Resolved, journal: &Journal) -> Members {
        let mut members = Members::of(spec, &self.found);
        members.keep_surge(|group| journal.surge.contains_key(group));
        members
    }

    /// What the cluster left unfinished is neither an edit nor a change by hand.
    pub(super) fn explain(&self, plan: &mut Plan) {
        for change in plan.changes.iter_mut().filter(|it| it.action != Action::Outdated) {
            let slot = plan.slots.get(&change.key);
            if let Some(flux) = self.abandoned.iter().find(|flux| Some(&flux.slot) == slot) {
                let rest =
                    change.reason.split_once("; ").filter(|_| change.action != Action::Update);
                let rest = rest.map(|(_, rest)| format!("; {rest}")).unwrap_or_default();
                change.reason = format!("the cluster left its slot {}{rest}", flux.state);
            }
        }
    }
}
