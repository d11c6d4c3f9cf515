//! The volumes and snapshots that the cluster's CSI driver made.

use std::collections::BTreeMap;

use super::{Aliases, Footprint, Leftover};
use crate::engine::{Context, Found, Survey};
use crate::error::{Error, Result};
use crate::openstack::cinder::{self, Snapshot};

pub const CSI_CLUSTER_KEY: &str = "cinder.csi.openstack.org/cluster";

type Metadata = BTreeMap<String, String>;

pub async fn list(
    survey: &Survey<'_>,
    aliases: &Aliases,
    footprint: &Footprint,
) -> Result<Vec<Found<Leftover>>> {
    let is_ours = |metadata: &Metadata, volume: &String| {
        metadata.get(CSI_CLUSTER_KEY) == Some(&aliases.csi)
            && (aliases.proves(&aliases.csi) || footprint.attached_volumes.contains(volume))
    };
    let volumes = survey.listings.all::<cinder::Volume>().await?;
    let volumes = volumes.iter().filter(|it| is_ours(&it.metadata, &it.id)).map(|volume| {
        let name = name_of("pvc", &volume.metadata, &volume.name);
        let mut found = Found::new(&name, &volume.id, Leftover::Volume(volume.clone()));
        // Ceph keeps a snapshot for as long as a volume that was made from it.
        found.uses.extend(volume.snapshot_id.clone());
        found
    });
    let mut leftovers = Vec::from_iter(volumes);
    if leftovers.is_empty() {
        // A snapshot cannot outlive its volume.
        return Ok(leftovers);
    }
    let snapshots = survey.listings.all::<Snapshot>().await?;
    for snapshot in snapshots.iter().filter(|it| is_ours(&it.metadata, &it.volume_id)) {
        let name = name_of("volumesnapshot", &snapshot.metadata, &snapshot.name);
        let mut found = Found::new(&name, &snapshot.id, Leftover::Snapshot(snapshot.clone()));
        found.uses.push(snapshot.volume_id.clone());
        leftovers.push(found);
    }
    Ok(leftovers)
}

/// What Kubernetes calls it, if the driver noted that.
fn name_of(kind: &str, metadata: &Metadata, in_cinder: &str) -> String {
    let noted = |part| metadata.get(&format!("csi.storage.k8s.io/{kind}/{part}"));
    match (noted("namespace"), noted("name")) {
        (Some(namespace), Some(name)) => format!("{namespace}/{name}"),
        _ => in_cinder.into(),
    }
}

pub async fn delete_snapshot(found: &Snapshot, context: &Context<'_>) -> Result<()> {
    // Cinder answers 400 for one that is being made or deleted, perhaps by an earlier attempt.
    let is_busy = |status: &str| matches!(status, "creating" | "deleting" | "backing-up");
    let busy = |it: &Snapshot| is_busy(&it.status).then(|| it.status.clone());
    context.wait_until_idle(&found.id, busy).await?;
    cinder::delete_snapshot(context.cloud, &found.id).await?;
    let state = |snapshot: &Snapshot| match snapshot.status.as_str() {
        "deleting" => Ok(snapshot.status.clone()),
        status => Err(Error::new(format!("Cinder left snapshot {} in {status}", snapshot.id))
            .hint("delete the volumes that were made from it, or ask the cloud's operator")),
    };
    context.wait_until_gone(&found.id, state).await
}
