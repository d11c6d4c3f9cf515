//! What a restore needs, in place of the guards on version skew and on etcd's members; and
//! what an unfinished one forbids.

use std::collections::BTreeSet;

use super::servers::control_planes;
use super::{Evidence, skew};
use crate::bootstrap::Restore;
use crate::engine::Observed;
use crate::error::{Error, Result};
use crate::model::Pins;
use crate::resources::Volume;

fn how_to_finish(cluster: &str, Restore { backup, .. }: &Restore) -> String {
    format!("to finish it:  kopstack restore cluster {cluster} --backup {backup} --yes")
}

/// Only a command whose purpose it is may discard etcd's data.
pub fn none_unfinished(cluster: &str, pins: &Pins) -> Result<()> {
    let Some(restore) = pins.unfinished_restore() else { return Ok(()) };
    Err(Error::new(format!("the restore of backup {} is unfinished", restore.backup))
        .hint(how_to_finish(cluster, restore))
        .hint(format!(
            "to cancel it, while etcd's volumes exist:  kopstack restore cluster {cluster} --cancel --yes"
        )))
}

/// A restore can be cancelled while these `volumes` exist, and no etcd has started from its backup.
pub fn nothing_lost(
    cluster: &str,
    restore: &Restore,
    volumes: &BTreeSet<String>,
    observed: &[Observed],
) -> Result<()> {
    let exists = |id: &String| {
        let mut all = observed.iter().filter_map(Observed::details::<Volume>);
        all.any(|it| it.id == *id && !it.status.ends_with("deleting"))
    };
    let gone = Vec::from_iter(volumes.iter().filter(|id| !exists(id)).cloned()).join(", ");
    let new = control_planes(observed).find(|(_, it)| !restore.discards(&it.server.id));
    let why = match new {
        _ if !gone.is_empty() => format!("these etcd volumes are gone: {gone}"),
        Some((_, new)) => format!("control plane {} has started from the backup", new.server.name),
        None => return Ok(()),
    };
    Err(Error::new(format!("the restore of backup {} can no longer be cancelled", restore.backup))
        .detail(why)
        .hint(how_to_finish(cluster, restore)))
}

pub fn compatible(Evidence { pins, versions, .. }: &Evidence<'_>) -> Result<()> {
    let Some(restore) = pins.unfinished_restore() else { return Ok(()) };
    let Restore { backup, kubernetes_version: taken_with, .. } = restore;
    let version = &versions.kubernetes;
    skew::check_step(taken_with, version).map_err(|_| {
        Error::new(format!("backup {backup} cannot be restored with Kubernetes {version}"))
            .detail(format!("it was taken with {taken_with}, and suits that minor or the next"))
            .hint(format!("kopstack edit cluster --set spec.kubernetesVersion={taken_with}"))
    })
}

pub fn warnings(restore: &Restore) -> Vec<String> {
    let backup = &restore.backup;
    vec![format!("this restores backup {backup}: whatever was written to etcd after it is lost")]
}
