//! Deleting a server for good. With `reclaim_instance_interval`, Nova only hides a deleted server
//! from the listings, and it keeps its ports and volumes.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use futures::future::try_join_all;
use tokio::sync::OnceCell;

use crate::engine::{Context, Found, Survey, mark};
use crate::error::{Context as _, Error, Result};
use crate::openstack::{neutron, nova};
use crate::wait::Wait;

pub const SOFT_DELETED: &str = "SOFT_DELETED";
const FORCED_DELETE: Wait = Wait {
    timeout: Duration::from_mins(20),
    pauses: (Duration::from_millis(500), Duration::from_secs(4)),
};

/// Whether this cloud only hides deleted servers. The first deletion of a run finds that out.
#[derive(Default)]
struct Hides(OnceCell<bool>);

/// The cluster's servers, with the hidden ones, which are found by the ports that they still hold.
pub async fn list(survey: &Survey<'_>) -> Result<Vec<Found<nova::Server>>> {
    let listings = &survey.listings;
    let (listed, ports) =
        futures::try_join!(listings.all::<nova::Server>(), listings.all::<neutron::Port>())?;
    let ids: HashSet<&String> = listed.iter().map(|server| &server.id).collect();
    let is_held = |port: &&neutron::Port| {
        port.device_owner.starts_with("compute:")
            && !port.device_id.is_empty()
            && survey.owner.owns(&port.description)
    };
    let holders = ports.iter().filter(is_held).map(|port| &port.device_id);
    let unlisted: BTreeSet<&String> = holders.filter(|id| !ids.contains(id)).collect();
    let shown =
        try_join_all(unlisted.into_iter().map(|id| nova::show_server(&listings.cloud, id))).await?;
    let hidden = Vec::from_iter(shown.into_iter().flatten().filter(|it| it.status == SOFT_DELETED));
    let ours = |servers: &[nova::Server]| {
        survey.claim(servers, |it| Some((&it.id, it.metadata.get(mark::METADATA_KEY)?)))
    };
    Ok(ours(&listed).into_iter().chain(ours(&hidden)).collect())
}

pub async fn delete(server: &nova::Server, context: &Context<'_>) -> Result<()> {
    let (cloud, id) = (context.cloud, &server.id);
    if server.status != SOFT_DELETED {
        nova::delete_server(cloud, id).await?;
        let was_broken = server.status == "ERROR";
        let state = |server: &nova::Server| match server.status.as_str() {
            "ERROR" if !was_broken && server.task_state.is_none() => Err(server.failure()),
            status => Ok(status.to_owned()),
        };
        context.wait_until_gone(id, state).await?;

        let is_hidden = async || -> Result<bool> {
            Ok(nova::show_server(cloud, id).await?.is_some_and(|it| it.status == SOFT_DELETED))
        };
        // Nova may delete a server that is not ACTIVE for real, so such a one says nothing about
        // the others.
        let lingers = match server.status.as_str() {
            "ACTIVE" => *context.shared::<Hides>().0.get_or_try_init(is_hidden).await?,
            _ => is_hidden().await?,
        };
        if !lingers {
            return Ok(());
        }
    }
    let forced = nova::force_delete_server(cloud, id).await;
    forced
        .context(|| format!("it is soft-deleted, and keeps its ports and volumes (server {id})"))?;
    let look = async || Ok(nova::show_server(cloud, id).await?.map_or(Ok(()), |_| Err(())));
    FORCED_DELETE.until(look, |(), _| {}).await?.map_err(|()| {
        Error::new(format!(
            "it was still soft-deleted {} minutes after a forced delete",
            FORCED_DELETE.timeout.as_secs() / 60
        ))
    })
}
