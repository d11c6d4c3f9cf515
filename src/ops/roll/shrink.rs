//! Removing one worker's slot, as the applied spec has it. Pending edits stay pending.

use futures::try_join;

use crate::decide::{Decision, Intent, Journal, decide, shrink};
use crate::engine::{Plan, Resource};
use crate::error::{Error, Result};
use crate::model::{AppliedState, ApplyStatus, Leaving};
use crate::ops::aftermath::unless_left_to_update;
use crate::ops::api::{ApiRoute, Kubernetes};
use crate::ops::{ClusterHandle, Event, RollOptions};
use crate::resources::{Flux, ServerGroup, Settings};
use crate::spec::Manifests;
use crate::store::Lock;

pub struct Shrink<'a> {
    teardown: Decision,
    /// What the store has while the slot goes.
    during: AppliedState,
    leaving: Leaving,
    /// The newest, with the lower `minSize`.
    manifests: Option<Manifests>,
    /// Absent if what follows from the removal is left to an update.
    rest: Option<Rest<'a>>,
}

/// The settings, and the server group after its last server.
struct Rest<'a> {
    /// The applied spec, with the lower `minSize`.
    cluster: ClusterHandle<'a>,
    intent: Intent,
    plan: Plan,
}

impl<'a> Shrink<'a> {
    /// Reports what it is about to do. Without a `route`, the server goes undrained.
    pub async fn plan(
        newest: &ClusterHandle<'a>,
        given: &str,
        route: Option<&ApiRoute>,
    ) -> Result<Self> {
        let (applied, journal) = try_join!(newest.applied(), newest.store.read::<Journal>())?;
        let revision = applied.revisions().first().copied().unwrap_or(newest.stored.revision);
        let intent =
            Intent::DeleteSlot { given: given.into(), journal: journal.unwrap_or_default() };
        let mut teardown = newest.as_applied(revision, &applied, None).await?.plan(&intent).await?;
        let during = teardown.state.take().unwrap_or(applied);
        let leaving = during.leaving.clone().ok_or_else(|| Error::new("no slot was chosen"))?;
        let manifests = shrink::shrunk(&newest.stored.manifests, &leaving)?;
        let rest = Box::pin(Rest::plan(newest, &during, &teardown)).await;
        let rest = unless_left_to_update(newest.operator, rest)?;

        teardown.warnings.iter().for_each(|warning| newest.operator.warn(warning));
        let mut plan = shrink::lines(&teardown, route.is_some());
        plan.changes.extend(rest.iter().flat_map(|it| it.plan.changes.clone()));
        let edits_spec = manifests.is_some();
        (newest.operator.report)(Event::Shrinking { leaving: &leaving, edits_spec, plan: &plan });
        Ok(Self { teardown, during, leaving, manifests, rest })
    }

    /// The spec changes last, so that a run which was cut short can be repeated.
    pub async fn run(
        self,
        newest: &ClusterHandle<'_>,
        lock: &Lock,
        route: Option<&ApiRoute>,
        options: RollOptions,
    ) -> Result<()> {
        let Self { mut teardown, mut during, leaving, manifests, rest } = self;
        let instances = teardown.instances();
        let api = route.filter(|_| !instances.is_empty()).map(|it| Kubernetes::new(newest, it));
        let mut nodes = Vec::new();
        if let Some(api) = &api {
            api.reach().await?;
            for instance in &instances {
                nodes.push(api.cordon(instance).await?.unwrap_or_else(|| instance.node.clone()));
                api.drain(instance, options.drain).await?;
            }
        }
        newest.store.write(lock, &during).await?;
        // From here on the cluster would finish the removal, and not fill the slot again.
        lock.check()?;
        let (cloud, owner) = (newest.cloud().await?, &newest.owner);
        Flux::mark_leaving(&leaving.slot, &teardown.observed, owner, cloud).await?;
        if let Some(api) = &api {
            for node in &nodes {
                api.delete_node(node).await?;
            }
        }
        during.inventory = during.inventory.after(&teardown.plan);
        teardown.state = Some(during);
        newest.act(&teardown, lock).await?;
        if let Some(Rest { cluster, intent, .. }) = &rest {
            cluster.carry_out(intent, lock).await?;
        }

        let revision = newest.stored.revision + u64::from(manifests.is_some());
        let last = manifests.as_ref().unwrap_or(&newest.stored.manifests);
        let is_settled = rest.is_some_and(|it| it.cluster.stored.manifests == *last);
        newest.act(&Decision { manifests, ..Decision::default() }, lock).await?;
        let mut after = AppliedState { leaving: None, ..newest.applied().await? };
        if is_settled {
            after.status = ApplyStatus::Settled(revision);
            after.deleted_groups.clear();
            after.min_sizes.clear();
        }
        newest.store.write(lock, &after).await
    }
}

impl<'a> Rest<'a> {
    async fn plan(
        newest: &ClusterHandle<'a>,
        applied: &AppliedState,
        teardown: &Decision,
    ) -> Result<Option<Self>> {
        let Some(revision) = applied.status.revision() else { return Ok(None) };
        let cluster = newest.as_applied(revision, applied, None).await?;
        let only = |shown| Intent::update().only(shown);
        let (mut snapshot, _) = cluster.examine(&only([].into())).await?;
        snapshot.observed.retain(|item| teardown.observed.iter().all(|it| it.id != item.id));
        let keys = snapshot.observed.iter().map(|item| item.key.clone());
        let shared = keys.filter(|key| [Settings::KIND, ServerGroup::KIND].contains(&key.kind));
        let Decision { mut plan, refusals, .. } =
            decide(&snapshot, &only(shared.collect()), newest.operator.now())?;
        Error::all(refusals)?;
        plan.changes.retain(|change| !change.action.is_pending());
        plan.changes.iter_mut().for_each(|change| change.reason = "without that slot".into());
        let intent = only(plan.changes.iter().map(|change| change.key.clone()).collect());
        Ok(Some(Self { cluster, intent, plan }))
    }
}
