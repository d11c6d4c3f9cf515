//! The extra servers that a group has while it is rolled.

use std::collections::BTreeSet;
use std::slice::from_ref;

use super::Roll;
use super::timing::Phase;
use crate::decide::{Intent, RollStep};
use crate::error::Result;
use crate::ops::surplus;
use crate::spec::{Group, SlotId};

impl Roll<'_> {
    /// The extra servers take slots that the group does not have.
    pub(super) async fn add_surge(&self, group: &Group, slots: BTreeSet<SlotId>) -> Result<()> {
        let Some(api) = self.api.filter(|_| !slots.is_empty()) else { return Ok(()) };
        let (count, turn) = (slots.len(), self.turn().await?);
        self.cluster
            .operator
            .status(format_args!("Adding {count} to group {} while it is rolled", group.name));
        self.note(|journal| journal.set_surge(&group.name, &slots)).await?;
        // One that an earlier run left may be what made it fail.
        let update = self.plan().await?;
        let mut stale = update.instances();
        stale.retain(|it| slots.contains(&it.slot) && update.is_outdated(it));
        for instance in &stale {
            api.drain(instance, self.options.drain).await?;
        }
        let stale = stale.into_iter().map(|it| it.id).collect();
        let made = self.step(&turn, (slots.clone(), stale), Phase::Surge).await;
        drop(turn);
        made.map_err(|error| {
            error.hint("if there is no room for extra servers, lower rollingUpdate.maxSurge")
        })?;
        for extra in self.cluster.instances().await?.iter().filter(|it| slots.contains(&it.slot)) {
            self.timing.of(Phase::Surge, api.await_node(extra, self.options.gates.timeout)).await?;
        }
        Ok(())
    }

    /// Takes the group's extra servers away again.
    pub(super) async fn remove_surge(&self, group: &Group) -> Result<()> {
        let slots = self.journal.borrow().extra_slots(from_ref(group));
        let slots = BTreeSet::from_iter(slots.into_iter().filter(|it| *it.group == *group.name));
        if slots.is_empty() {
            return Ok(());
        }
        let _turn = self.turn().await?;
        let mut journal = self.journal.borrow().clone();
        self.cluster.operator.status(format_args!("Shrinking group {} to its size", group.name));
        journal.set_surge(&group.name, &slots);
        journal.surge.remove(&group.name);
        let (cloud_only, shown) = (self.api.is_none(), Some(self.shown.borrow().clone()));
        let step = RollStep { slots, cloud_only, shown, ..RollStep::default() };
        let intent = &Intent::RollStep { journal, step };
        let decision = &self.cluster.plan(intent).await?;
        match self.api.filter(|_| !decision.plan.undrained.is_empty()) {
            Some(api) => {
                let removal =
                    surplus::drain_and_delete(api, self.lock, (intent, decision), &self.options);
                self.timing.of(Phase::Surge, removal).await?
            }
            None => self.cluster.act(decision, self.lock).await?,
        }
        self.note(|journal| journal.set_surge(&group.name, &BTreeSet::new())).await
    }
}
