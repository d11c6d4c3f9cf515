//! What else changes when an instance group is deleted: the settings, and after the last bastion
//! the firewall. It is worked out on the applied spec, so that pending edits stay pending.

use super::{ClusterHandle, Operator};
use crate::decide::{Decision, Filter, Intent};
use crate::engine::{Change, Plan};
use crate::error::Result;
use crate::model::ApplyStatus;
use crate::store::Lock;

#[derive(Default)]
pub struct Aftermath<'a> {
    /// For showing only.
    pub plan: Plan,
    /// The applied spec without the group. Absent if the rest is left to an update.
    remaining: Option<ClusterHandle<'a>>,
}

impl<'a> Aftermath<'a> {
    /// A group can always be deleted by its marks, even from a cluster that cannot be planned.
    pub async fn of(cluster: &ClusterHandle<'a>, group: &str, teardown: &Decision) -> Result<Self> {
        let planned = Box::pin(Self::plan(cluster, group, teardown)).await;
        Ok(unless_left_to_update(cluster.operator, planned)?.unwrap_or_default())
    }

    async fn plan(
        cluster: &ClusterHandle<'a>,
        group: &str,
        teardown: &Decision,
    ) -> Result<Option<Self>> {
        let Some(revision) = teardown.applied.revision() else { return Ok(None) };
        let applied = &cluster.applied().await?;
        let with = cluster.as_applied(revision, applied, None).await?;
        let remaining = cluster.as_applied(revision, applied, Some(group)).await?;
        if with.stored.manifests.group(group).is_err() && !applied.deleted_groups.contains(group) {
            return Ok(None);
        }
        let intent = &Intent::Update(Filter { cloud_only: true, ..Filter::default() });
        let before = with.examine(intent).await?.1.plan.changes;
        let mut changes = remaining.plan(intent).await?.plan.changes;
        let is_same =
            |a: &Change, b: &Change| (&a.key, a.action, &a.fields) == (&b.key, b.action, &b.fields);
        changes.retain(|change| {
            !change.action.is_pending()
                && teardown.observed.iter().all(|item| item.key != change.key)
                && !before.iter().any(|drift| is_same(drift, change))
        });
        changes.iter_mut().for_each(|change| change.reason = format!("without group {group}"));
        Ok(Some(Self { plan: Plan { changes, ..Plan::default() }, remaining: Some(remaining) }))
    }

    /// Deletes the group, with all that follows. The spec changes last, so that a run which was cut
    /// short can be repeated.
    pub(super) async fn apply(
        &self,
        cluster: &ClusterHandle<'_>,
        (group, mut teardown): (&str, Decision),
        lock: &Lock,
    ) -> Result<()> {
        let manifests = teardown.manifests.take();
        cluster.act(&teardown, lock).await?;
        if let Some(remaining) = &self.remaining {
            let shown = self.plan.changes.iter().map(|change| change.key.clone()).collect();
            remaining.carry_out(&Intent::update().only(shown), lock).await?;
        }
        let mut applied = cluster.applied().await?;
        if applied.status != ApplyStatus::Draft && applied.deleted_groups.insert(group.into()) {
            cluster.store.write(lock, &applied).await?;
        }
        cluster.act(&Decision { manifests, ..Decision::default() }, lock).await?;
        let revision = cluster.stored.revision;
        let is_whole = self.remaining.is_some() && applied.leaving.is_none();
        if is_whole && applied.status == ApplyStatus::Settled(revision) {
            applied.status = ApplyStatus::Settled(revision.saturating_add(1));
            applied.deleted_groups.clear();
            applied.min_sizes.clear();
            cluster.store.write(lock, &applied).await?;
        }
        Ok(())
    }
}

/// A removal goes ahead even if what follows from it cannot be planned.
pub(super) fn unless_left_to_update<T>(
    operator: &Operator,
    planned: Result<Option<T>>,
) -> Result<Option<T>> {
    match planned {
        Err(error) if !error.is_transient() => {
            let why = error.headline();
            operator.warn(format_args!("the rest is left to `update cluster`: {why}"));
            Ok(None)
        }
        planned => planned,
    }
}
