//! Moving a spec to the next version of Kubernetes. It touches no server.

use semver::Version;

use super::{ClusterHandle, manifests};
use crate::channel::Channel;
use crate::error::{Error, Result};
use crate::guards::skew;
use crate::spec::{Input, Manifests, Mode};

pub struct Upgrade {
    /// What the spec says.
    pub current: Version,
    pub target: Version,
    /// Whether the servers have yet to get `current`.
    pub is_pending: bool,
}

#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    /// The channel's version of the next minor.
    Next,
    /// The channel's version of the minor that the spec has.
    Patch,
    Version(&'a str),
}

pub async fn propose(
    cluster: &ClusterHandle<'_>,
    channel: &str,
    wanted: Wanted<'_>,
) -> Result<Upgrade> {
    let spec = cluster.stored.manifests.view()?.cluster;
    let channel = Channel::load(channel).await?;
    let written = spec.kubernetes_version.to_string();
    let in_spec = channel.version(&written)?;
    let applied = cluster.applied().await?;
    let running = (applied.hibernation.as_ref().and_then(|it| it.kubernetes.clone()))
        .or_else(|| Some(applied.running_versions()?.kubernetes.clone()));
    let current = match running.clone() {
        // A bare minor stands for the patch that it was pinned to.
        Some(running) if written.parse::<Version>().is_err() && running.minor == in_spec.minor => {
            running
        }
        _ => in_spec,
    };
    // An upgrade that has not reached the servers is not piled upon.
    let base = running.as_ref().unwrap_or(&current);
    let target = match wanted {
        Wanted::Version(wanted) => channel.version(wanted)?,
        Wanted::Next => channel.upgrade_from(base).max(current.clone()),
        Wanted::Patch => channel.patch_of(&current),
    };
    if target < *base {
        return Err(Error::new(format!("Kubernetes {target} would be a downgrade from {base}"))
            .hint("name a newer version, or leave out --kubernetes-version"));
    }
    skew::check_step(base, &target)?;
    Ok(Upgrade { is_pending: *base != current, current, target })
}

/// Sets fields of the Cluster, each given as `PATH=VALUE`, unless it has changed since it was read.
pub async fn store(cluster: &ClusterHandle<'_>, fields: &[String]) -> Result<()> {
    let edit = |newest: &Manifests| {
        if newest.cluster() != cluster.stored.manifests.cluster() {
            return Err(Error::new("someone changed the cluster meanwhile").hint("run it again"));
        }
        let mut document = newest.cluster().clone();
        fields.iter().try_for_each(|field| document.set(field))?;
        Ok(Input::from(vec![document])
            .apply(cluster.name(), Some(newest), Mode::Replace)?
            .manifests)
    };
    manifests::amend(cluster, "upgrade cluster", edit).await.map(drop)
}
