//! Deleting a server for good. With `reclaim_instance_interval`, Nova only hides a deleted server
//! from the listings, and it keeps its ports and volumes.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

use crate::engine::{Context, Found, Readiness, Survey, mark};
use crate::error::{Context as _, ErrorKind, Result};
use crate::openstack::{neutron, nova};
use crate::wait::Wait;

pub const SOFT_DELETED: &str = "SOFT_DELETED";
/// Nova shows a server as deleted some seconds before it stops counting it against the quota.
const QUOTA_LAG: Duration = Duration::from_secs(20);
const PAUSES: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(3));

/// When this run last saw a server go.
#[derive(Default)]
struct LastGone(Cell<Option<Instant>>);

/// The cluster's servers. Those that Nova does not list are found by the ports that they hold.
pub async fn list(survey: &Survey<'_>) -> Result<Vec<Found<nova::Server>>> {
    let listings = &survey.listings;
    let (_, ports) =
        futures::try_join!(listings.all::<nova::Server>(), listings.all::<neutron::Port>())?;
    let is_held = |port: &&neutron::Port| {
        port.device_owner.starts_with("compute:")
            && !port.device_id.is_empty()
            && survey.owner.owns(&port.description)
    };
    let holders = ports.iter().filter(is_held).map(|port| port.device_id.as_str());
    let servers = listings.including::<nova::Server>(holders.collect()).await?;
    Ok(survey.claim(&servers, |it| Some((&it.id, it.metadata.get(mark::METADATA_KEY)?))))
}

pub async fn delete(server: &nova::Server, context: &Context<'_>) -> Result<()> {
    delete_for_good(server, context).await?;
    context.shared::<LastGone>().0.set(Some(Instant::now()));
    Ok(())
}

/// Repeats a create that the quota refuses, for as long as a server of this run may be the reason.
pub async fn when_uncounted<T>(
    context: &Context<'_>,
    create: impl AsyncFn() -> Result<T>,
) -> Result<T> {
    let gone = context.shared::<LastGone>().0.get();
    let timeout = gone.map_or(Duration::ZERO, |gone| QUOTA_LAG.saturating_sub(gone.elapsed()));
    let look = async || match create().await {
        Err(error) if error.kind() == ErrorKind::Quota => Ok(Err(error)),
        outcome => outcome.map(Ok),
    };
    Wait { timeout, pauses: PAUSES }.until(look, |_, _| ()).await?
}

async fn delete_for_good(server: &nova::Server, context: &Context<'_>) -> Result<()> {
    let (cloud, id) = (context.cloud, &server.id);
    if server.status != SOFT_DELETED {
        nova::delete_server(cloud, id).await?;
        let was_broken = server.status == "ERROR";
        let judge = |now: Option<&nova::ServerState>| {
            let Some(now) = now else { return Ok(Readiness::Done) };
            match now.status.as_str() {
                SOFT_DELETED => Ok(Readiness::Done),
                "ERROR" if !was_broken && now.task_state.is_none() => Err(now.failure()),
                status => Ok(Readiness::Still(status.into())),
            }
        };
        let hidden = context.wait(id, "gone", &judge).await?;
        if hidden.is_none() {
            return Ok(());
        }
    }
    let forced = nova::force_delete_server(cloud, id).await;
    forced
        .context(|| format!("it is soft-deleted, and keeps its ports and volumes (server {id})"))?;
    context.wait_until_gone(id, |now: &nova::ServerState| Ok(now.status.clone())).await
}
