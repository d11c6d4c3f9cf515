//! Ports and volumes that a deleted server still holds. Nova lets go of them some seconds after
//! the server is gone, and at times never.

use std::time::Duration;

use futures::future::try_join_all;
use futures::try_join;
use serde_json::json;
use tokio::time::Instant;

use crate::error::{Context, Error, Result};
use crate::openstack::{ApiError, Cloud, cinder, neutron, nova};
use crate::wait::Wait;

const WAIT: Wait = Wait {
    timeout: Duration::from_secs(120),
    pauses: (Duration::from_millis(500), Duration::from_secs(5)),
};
/// Nova's own late unbinding would hit the next server, so it gets this long to come first.
const GRACE: Duration = Duration::from_secs(10);

/// What holds a port or a volume, from the lightest to the firmest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Nothing,
    Gone,
    Going,
    Staying,
}

async fn holder(server: &str, cloud: &Cloud) -> Result<Holder> {
    Ok(match nova::show_server::<nova::Server>(cloud, server).await? {
        None => Holder::Gone,
        Some(server) if server.task_state.as_deref() == Some("deleting") => Holder::Going,
        Some(_) => Holder::Staying,
    })
}

async fn free_port(id: &str, since: Instant, cloud: &Cloud) -> Result<Holder> {
    let port: neutron::Port = neutron::show(cloud, id).await?;
    let holder = match port.device_owner.starts_with("compute:") {
        _ if port.device_id.is_empty() => Holder::Nothing,
        true => holder(&port.device_id, cloud).await?,
        false => Holder::Staying,
    };
    if holder == Holder::Gone && since.elapsed() > GRACE {
        tracing::warn!("unbinding port {id} from server {}, which is gone", port.device_id);
        let unbound = json!({ "device_id": "", "device_owner": "" });
        neutron::update::<neutron::Port>(cloud, id, &unbound).await?;
    }
    Ok(holder)
}

async fn free_volume(id: &str, since: Instant, cloud: &Cloud) -> Result<Holder> {
    let status = cinder::show_volume(cloud, id).await?.map(|it| it.status).unwrap_or_default();
    if !matches!(&*status, "in-use" | "reserved" | "attaching" | "detaching") {
        return Ok(Holder::Nothing);
    }
    let mut firmest = Holder::Going;
    for cinder::Attachment { id: attachment, instance } in cinder::attachments(cloud, id).await? {
        let Some(server) = instance else { continue };
        let holder = holder(&server, cloud).await?;
        if holder == Holder::Gone && since.elapsed() > GRACE {
            tracing::warn!("detaching volume {id} from server {server}, which is gone");
            let detached = cinder::delete_attachment(cloud, &attachment).await;
            detached.context(|| format!("volume {id} is attached to a server that is gone"))?;
        }
        // A server that stays may be letting go of it.
        firmest = firmest.max(if status == "detaching" { Holder::Going } else { holder });
    }
    Ok(firmest)
}

/// Nova may say so a moment after Neutron and Cinder have let go.
fn says_in_use(error: &ApiError) -> bool {
    let words = error.to_string().to_lowercase();
    let is_of_volume = ["status", "attached"].iter().any(|it| words.contains(it));
    words.contains("in use") || words.contains("volume") && is_of_volume
}

/// Repeats a request to Nova for as long as it is refused because of a server that was deleted.
pub async fn when_free<T>(
    (ports, volumes): (&[String], &[String]),
    cloud: &Cloud,
    request: impl AsyncFn() -> Result<T, ApiError>,
) -> Result<T> {
    let since = Instant::now();
    let look = async || {
        let error = match request().await {
            Err(error) if matches!(error.status(), Some(400 | 409)) => error,
            outcome => return Ok(Ok(outcome?)),
        };
        let (ports, volumes) = try_join!(
            try_join_all(ports.iter().map(|id| free_port(id, since, cloud))),
            try_join_all(volumes.iter().map(|id| free_volume(id, since, cloud))),
        )?;
        match ports.into_iter().chain(volumes).max().unwrap_or(Holder::Nothing) {
            Holder::Gone | Holder::Going => Ok(Err(error)),
            Holder::Nothing if says_in_use(&error) => Ok(Err(error)),
            Holder::Nothing | Holder::Staying => Err(error.into()),
        }
    };
    WAIT.until(look, |_, _| {}).await?.map_err(|error| {
        Error::from(error).hint(
            "the cloud has not let go of a deleted server's port or volume: run the command again, \
             or ask the cloud's operator",
        )
    })
}

/// Returns when the volume is free, or when waiting is of no use.
pub async fn wait_for_volume(id: &str, cloud: &Cloud) -> Result<()> {
    let since = Instant::now();
    let look = async || match free_volume(id, since, cloud).await? {
        Holder::Gone | Holder::Going => Ok(Err(())),
        Holder::Nothing | Holder::Staying => Ok(Ok(())),
    };
    WAIT.until(look, |(), _| {}).await?.map_err(|()| {
        Error::new(format!("Cinder still holds volume {id} for a server that was deleted"))
            .hint("run the command again, or ask the cloud's operator to reset its state")
    })
}
