//! Takes servers out of a live cluster without downtime: small plans, with gates between them.

mod replace;

use futures::future::LocalBoxFuture;

pub(super) use self::replace::Roll;
use super::api::{ApiRoute, Kubernetes};
use super::{ClusterHandle, Event, RollOptions};
use crate::decide::{Decision, Journal, RollPlan, Selection};
use crate::error::Result;
use crate::interrupt::shielded;
use crate::store::Lock;

#[derive(PartialEq)]
pub enum Ending {
    NothingToDo,
    Finished,
    /// The user said no to the next server.
    Declined,
}

/// Asks whether to go on, after the server with this name has been replaced.
pub type Confirm<'a> = &'a dyn Fn(String) -> LocalBoxFuture<'a, Result<bool>>;

/// Reports what a roll would do once `update` has been applied, and says whether that is anything.
pub async fn preview(
    cluster: &ClusterHandle<'_>,
    update: &Decision,
    mut journal: Journal,
    selection: &Selection,
    route: Option<&ApiRoute>,
) -> Result<bool> {
    let (manifests, instances) = (&cluster.stored.manifests, update.instances());
    selection.note_requests(manifests, &instances, &mut journal)?;
    let mut nodes = None;
    if let Some(route) = route.filter(|_| !instances.is_empty()) {
        let reached = shielded(Kubernetes::new(cluster, route).reach()).await?;
        nodes = reached.map_err(|error| cluster.operator.warn(error)).ok();
    }
    let plan =
        &RollPlan::new(&manifests.view()?.groups, update, nodes.as_deref(), &journal, selection)?;
    (cluster.operator.report)(Event::Rolling { plan, with_nodes: nodes.is_some() });
    Ok(plan.due().next().is_some())
}

/// Without a `route`, Kubernetes is left out.
pub async fn roll(
    cluster: &ClusterHandle<'_>,
    selection: &Selection,
    route: Option<&ApiRoute>,
    options: RollOptions,
    confirm: Option<Confirm<'_>>,
) -> Result<Ending> {
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let api = route.map(|route| Kubernetes::new(cluster, route));
        let journal = cluster.store.read().await?.unwrap_or_default();
        Roll::new(cluster, lock, api.as_ref(), options, journal)?.run(selection, confirm).await
    };
    cluster.locked("rolling-update cluster", work).await
}
