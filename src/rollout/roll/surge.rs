//! The extra servers that a group has while it is rolled. They take the slots beyond its size.

use std::collections::BTreeSet;

use super::Roll;
use crate::error::Result;
use crate::model::slot_name;
use crate::rollout::{drain_surplus, tell};
use crate::spec::Group;

impl Roll<'_> {
    pub(super) fn surge_slots(group: &Group, count: u32) -> BTreeSet<String> {
        (1..=count).map(|extra| slot_name(&group.name, group.min_size + extra)).collect()
    }

    pub(super) async fn surge(&self, group: &Group, wanted: u32) -> Result<()> {
        let Some(api) = self.api.filter(|_| wanted > 0) else { return Ok(()) };
        let count = wanted.max(self.journal.borrow().surge.get(&group.name).copied().unwrap_or(0));
        tell(format_args!("Adding {count} to group {} while it is rolled", group.name));
        self.note(|journal| _ = journal.surge.insert(group.name.clone(), count)).await?;
        let slots = Self::surge_slots(group, count);
        // One that an earlier run left may be what made it fail.
        let update = self.plan().await?;
        let mut stale = update.instances();
        stale.retain(|it| slots.contains(&it.key.name) && update.is_outdated(it));
        for instance in &stale {
            api.drain(instance, self.options.drain).await?;
        }
        let made = self.step(slots.clone(), stale.into_iter().map(|it| it.id).collect()).await;
        made.map_err(|error| {
            error.hint("if there is no room for extra servers, lower rollingUpdate.maxSurge")
        })?;
        for extra in self.site.instances().await?.iter().filter(|it| slots.contains(&it.key.name)) {
            api.await_node(extra, self.options.gates.timeout).await?;
        }
        Ok(())
    }

    /// Takes the group's extra servers away again.
    pub(super) async fn ebb(&self, group: &Group) -> Result<()> {
        let Some(&count) = self.journal.borrow().surge.get(&group.name) else { return Ok(()) };
        tell(format_args!("Shrinking group {} to its size", group.name));
        let mut scope = self.journal.borrow().scope();
        scope.surge.remove(&group.name);
        scope.slots = Some(Self::surge_slots(group, count));
        scope.cloud_only = self.api.is_none();
        let update = self.site.plan(&scope).await?;
        match self.api.filter(|_| !update.plan.undrained.is_empty()) {
            Some(api) => drain_surplus(api, self.lock, &update, &scope, &self.options).await?,
            None => self.site.apply(&update, self.lock).await?,
        }
        self.note(|journal| _ = journal.surge.remove(&group.name)).await
    }
}
