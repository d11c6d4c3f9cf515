//! Takes servers out of a live cluster without downtime: small plans, with gates between them.

mod ahead;
mod instance;
mod replace;
mod shrink;
mod steps;
mod surge;
mod timing;

use futures::future::LocalBoxFuture;

pub use self::instance::{Fate, Replace};
pub(super) use self::replace::Roll;
use super::api::{ApiRoute, Kubernetes};
use super::{ClusterHandle, Event, RollOptions};
use crate::decide::{
    Decision, Intent, Journal, Outline, RollRequest, Selection, Snapshot, require_applied,
};
use crate::error::{Error, Result};
use crate::interrupt::shielded;
use crate::kubernetes::objects::Node;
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

/// Plans an update that leaves the roll where it is, to learn which servers are outdated. The
/// journal gains what the selection asks for.
async fn survey(
    cluster: &ClusterHandle<'_>,
    journal: &mut Journal,
    selection: &Selection,
) -> Result<(Snapshot, Decision)> {
    selection.note_slot(journal);
    let (snapshot, update) = cluster.examine(&Intent::update_during(journal.clone())).await?;
    // One server can be replaced even where the rest of the cluster cannot be mended.
    if selection.instance.is_none() {
        Error::all(update.refusals.clone())?;
    }
    require_applied(update.applied, cluster.stored.revision)?;
    selection.note_requests(&cluster.stored.manifests, &update.instances(), journal)?;
    Ok((snapshot, update))
}

/// A preview goes on without them if the API cannot be reached.
pub(super) async fn nodes_for_preview(
    cluster: &ClusterHandle<'_>,
    update: &Decision,
    route: Option<&ApiRoute>,
) -> Result<Option<Vec<Node>>> {
    let Some(route) = route.filter(|_| !update.instances().is_empty()) else { return Ok(None) };
    let reached = shielded(Kubernetes::new(cluster, route).reach()).await?;
    Ok(reached.map_err(|error| cluster.operator.warn(error)).ok())
}

/// Reports what a roll would do, and says whether that is anything.
pub async fn preview(
    cluster: &ClusterHandle<'_>,
    selection: &Selection,
    route: Option<&ApiRoute>,
) -> Result<bool> {
    let mut journal: Journal = cluster.store.read().await?.unwrap_or_default();
    let is_resumed = journal != Journal::default();
    let (snapshot, update) = survey(cluster, &mut journal, selection).await?;
    let nodes = nodes_for_preview(cluster, &update, route).await?;
    let (journal, nodes, cloud_only) = (&journal, nodes.as_deref(), route.is_none());
    let request = RollRequest { selection, journal, nodes, cloud_only, shown: None };
    let outline =
        Outline::of_roll(snapshot, &update, (request, is_resumed), cluster.operator.now())?;
    (cluster.operator.report)(Event::Rolling(&outline));
    Ok(outline.has_work())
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
        under_lock(cluster, lock, selection, route, options, confirm).await
    };
    cluster.locked("rolling-update cluster", work).await
}

async fn under_lock(
    cluster: &ClusterHandle<'_>,
    lock: &Lock,
    selection: &Selection,
    route: Option<&ApiRoute>,
    options: RollOptions,
    confirm: Option<Confirm<'_>>,
) -> Result<Ending> {
    let api = route.map(|route| Kubernetes::new(cluster, route));
    let journal = cluster.store.read().await?.unwrap_or_default();
    let roll = Roll::new(cluster, lock, api.as_ref(), options, journal)?;
    Box::pin(roll.run(selection, None, confirm)).await
}
