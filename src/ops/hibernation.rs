//! Giving back all of a cluster's servers, and making them again in the same slots.

use std::time::Duration;

use super::api::{ApiRoute, Kubernetes};
use super::{ClusterHandle, GateOptions, Operation, RollOptions, backups};
use crate::decide::{Decision, HibernateStep, Intent};
use crate::error::{Context, Error, Result};
use crate::openstack::Cloud;
use crate::spec::Role;
use crate::store::Lock;

/// A drain, a delete and the last look, and the same again for what the cluster made meanwhile.
const MOST_STEPS: usize = 8;
const PAUSE_BETWEEN_PASSES: Duration = Duration::from_secs(5);

/// Is shown a decision before anything is changed.
pub type Show<'a> = &'a dyn Fn(&ClusterHandle<'_>, &Cloud, &Decision);

/// The cluster at the revision of its last whole update, so that later edits stay pending.
async fn as_applied<'a>(cluster: &ClusterHandle<'a>) -> Result<ClusterHandle<'a>> {
    let applied = cluster.applied().await?;
    let revision = applied.status.revision().unwrap_or(cluster.stored.revision);
    cluster.as_applied(revision, &applied, None).await
}

async fn plan_and_show(
    cluster: &ClusterHandle<'_>,
    intent: &Intent,
    show: Show<'_>,
) -> Result<Decision> {
    let decision = cluster.plan(intent).await?;
    show(cluster, cluster.cloud().await?, &decision);
    Ok(decision)
}

pub async fn preview(
    cluster: &ClusterHandle<'_>,
    intent: &Intent,
    show: Show<'_>,
) -> Result<Decision> {
    plan_and_show(&as_applied(cluster).await?, intent, show).await
}

/// Without a `route`, there is neither a backup nor a drain.
pub async fn hibernate(
    cluster: &ClusterHandle<'_>,
    route: Option<&ApiRoute>,
    (options, backup_timeout): (RollOptions, Duration),
    show: Show<'_>,
) -> Result<()> {
    cluster.login().await?;
    let work = async |newest: &ClusterHandle<'_>, lock: &Lock| {
        let cluster = &as_applied(newest).await?;
        let api = route.map(|route| Kubernetes::new(cluster, route));
        let mut step = HibernateStep { cloud_only: api.is_none(), ..HibernateStep::default() };
        let mut decision = plan_and_show(cluster, &Intent::Hibernate(step.clone()), show).await?;
        if let Some(api) = api.as_ref().filter(|_| !decision.plan.undrained.is_empty()) {
            // The control planes of an unfinished wake may still be booting.
            let patience =
                if decision.takes_backup { Duration::ZERO } else { options.gates.timeout };
            api.await_answer(patience).await?;
        }
        if decision.takes_backup {
            let taken =
                backups::take_under(cluster, lock, (backup_timeout, "--backup-timeout")).await;
            let id = taken.map_err(|error| {
                error.detail("the cluster stays awake").hint("--cloudonly goes on without a backup")
            })?;
            cluster.operator.status(format_args!("Created backup {id}"));
            step.backup = Some(id);
            decision = cluster.plan(&Intent::Hibernate(step.clone())).await?;
        }
        for _ in 0..MOST_STEPS {
            cluster.act(&decision, lock).await?;
            if !decision.has_work() {
                return Ok(());
            }
            if let Some(api) = api.as_ref().filter(|_| !decision.plan.undrained.is_empty()) {
                let mut nodes = decision.instances();
                nodes.retain(|it| it.role != Role::Bastion);
                api.stop_pods(&nodes, options.drain).await?;
                step.drained.extend(nodes.into_iter().map(|it| it.id));
            }
            decision = cluster.plan(&Intent::Hibernate(step.clone())).await?;
        }
        Err(Error::new("servers of the cluster keep appearing").hint("run the same command again"))
    };
    cluster.locked(Operation::freezing("hibernate cluster"), work).await
}

/// The cluster is awake once it has its servers. What follows needs no record, and can be repeated.
pub async fn wake(
    cluster: &ClusterHandle<'_>,
    route: Option<&ApiRoute>,
    gates: GateOptions,
    show: Show<'_>,
) -> Result<()> {
    cluster.login().await?;
    let work = async |newest: &ClusterHandle<'_>, lock: &Lock| {
        let cluster = &as_applied(newest).await?;
        let decision = plan_and_show(cluster, &Intent::Wake, show).await?;
        cluster.act(&decision, lock).await?;
        let Some(route) = route else { return Ok(()) };
        let ready = Box::pin(await_ready(&Kubernetes::new(cluster, route), gates)).await;
        ready.context(|| "the cluster has its servers, but is not ready")
    };
    cluster.locked(Operation::freezing("wake cluster"), work).await
}

async fn await_ready(api: &Kubernetes<'_>, gates: GateOptions) -> Result<()> {
    api.await_start(gates.timeout).await?;
    let instances = api.cluster.instances().await?;
    api.resume_nodes(&instances).await?;
    // A slot's Lease holds the former control plane's report until the new one has taken it over.
    for plane in instances.iter().filter(|it| it.role == Role::ControlPlane && gates.must_pass) {
        api.await_report(plane, gates.timeout).await?;
    }
    api.await_health(Default::default, None, gates, PAUSE_BETWEEN_PASSES).await
}
