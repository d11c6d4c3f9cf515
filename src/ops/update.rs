//! Bringing the cloud in line with the spec: by an update, a restore, or an update and a roll.

use super::api::{ApiRoute, Kubernetes};
use super::roll::Roll;
use super::{ClusterHandle, Event, RollOptions, backups, surplus};
use crate::decide::{Decision, Filter, Intent, Journal, Selection};
use crate::error::{Context, Result};
use crate::openstack::Cloud;
use crate::spec::Role;
use crate::store::Lock;

/// Is shown a decision before anything is changed, and may refuse it.
pub type Approve<'a> = &'a dyn Fn(&ClusterHandle<'_>, &Cloud, &Decision) -> Result<()>;

/// Without `draining`, surplus servers stay.
pub async fn update(
    cluster: &ClusterHandle<'_>,
    intent: &Intent,
    draining: Option<(&ApiRoute, RollOptions)>,
    approve: Approve<'_>,
) -> Result<Decision> {
    cluster.login().await?;
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let decision = cluster.plan(intent).await?;
        approve(cluster, cluster.cloud().await?, &decision)?;
        cluster.act(&decision, lock).await?;
        if let Some((route, options)) = draining {
            let api = Kubernetes::new(cluster, route);
            let drained =
                surplus::drain_and_delete(&api, lock, (intent, &decision), &options).await;
            drained.context(|| "the changes have been applied, but surplus servers are left")?;
        }
        Ok(decision)
    };
    cluster.locked("update cluster", work).await
}

/// With the lock, the backup is also kept from expiring.
pub async fn plan_restore(
    cluster: &ClusterHandle<'_>,
    id: &str,
    lock: Option<&Lock>,
) -> Result<Decision> {
    let backup = backups::choose(cluster, id).await?;
    let decision = cluster.plan(&Intent::Restore(backup.clone())).await?;
    if let Some(lock) = lock {
        cluster.store.backups().hold(lock, &backup).await?;
    }
    cluster.store.backups().verify(&backup).await.map(|_| decision)
}

pub async fn restore(cluster: &ClusterHandle<'_>, id: &str, approve: Approve<'_>) -> Result<()> {
    cluster.login().await?;
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let decision = plan_restore(cluster, id, Some(lock)).await?;
        approve(cluster, cluster.cloud().await?, &decision)?;
        cluster.act(&decision, lock).await
    };
    cluster.locked("restore cluster", work).await
}

pub async fn cancel_restore(cluster: &ClusterHandle<'_>) -> Result<Decision> {
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        cluster.carry_out(&Intent::CancelRestore, lock).await
    };
    cluster.locked("restore cluster", work).await
}

/// Updates, rolls, and removes what only the old servers needed. Without a `route`, Kubernetes is
/// left out.
pub async fn reconcile(
    cluster: &ClusterHandle<'_>,
    route: Option<&ApiRoute>,
    options: RollOptions,
) -> Result<()> {
    cluster.login().await?;
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let api = route.map(|route| Kubernetes::new(cluster, route));
        let apply = async |intent: &Intent| {
            let (cloud, decision) = (cluster.cloud().await?, cluster.plan(intent).await?);
            (cluster.operator.report)(Event::Updating { cluster, cloud, decision: &decision });
            cluster.act(&decision, lock).await.map(|()| decision)
        };
        let journal: Journal = cluster.store.read().await?.unwrap_or_default();
        // Surplus servers carry pods until the roll is over.
        let first = Intent::UpdateDuringRoll { journal: journal.clone(), cloud_only: false };
        let first = apply(&first).await?;
        if let Some(api) = api.as_ref().filter(|_| touches_control_plane(&first)) {
            api.await_answer(options.gates.timeout).await?;
        }
        let roll = Roll::new(cluster, lock, api.as_ref(), options, journal)?;
        roll.run(&Selection::default(), None).await?;

        let intent = &Intent::Update(Filter { cloud_only: api.is_none(), ..Filter::default() });
        let last = apply(intent).await?;
        let Some(api) = &api else { return Ok(()) };
        surplus::drain_and_delete(api, lock, (intent, &last), &options).await?;
        api.await_health(Default::default, options.gates, options.node_interval).await
    };
    cluster.locked("reconcile cluster", work).await
}

fn touches_control_plane(Decision { plan, target, .. }: &Decision) -> bool {
    let mut machines =
        plan.tasks.iter().filter_map(|task| target.as_ref()?.model.nodes.get(&task.key));
    machines.any(|machine| machine.role == Role::ControlPlane)
}
