//! Kubernetes' version skew: control planes move first, by one minor at a time, and never back.

use semver::Version;

use super::Evidence;
use super::hibernation::has_absent_member;
use crate::channel::{Versions, minor};
use crate::engine::Observed;
use crate::error::{Error, Result};
use crate::model::AppliedState;
use crate::resources::Server;
use crate::spec::Role;

/// How many minors a kubelet may be behind the API server.
const KUBELET_LAG: u64 = 3;

fn running(observed: &[Observed], role: Role) -> impl Iterator<Item = Version> {
    // The preview of a roll looks past the servers that it replaces.
    let staying = observed.iter().filter(|item| !item.force_replace);
    let servers = staying.filter_map(Observed::details::<Server>);
    servers.filter(move |it| it.role() == Some(role)).filter_map(|it| it.kubernetes_version())
}

/// Of those that run, and those that a hibernation has given back.
pub fn oldest_control_plane(applied: &AppliedState, observed: &[Observed]) -> Option<Version> {
    let absent = applied.hibernation.iter().filter(|_| has_absent_member(applied, observed));
    running(observed, Role::ControlPlane).chain(absent.filter_map(|it| it.kubernetes.clone())).min()
}

/// What add-ons and new workers must keep to, since nothing may be newer than an API server.
pub fn interim(
    wanted: &Versions,
    applied: &AppliedState,
    observed: &[Observed],
) -> Option<Versions> {
    let lags = running(observed, Role::ControlPlane).any(|it| it != wanted.kubernetes);
    applied
        .running_versions()
        .filter(|settled| lags && settled.kubernetes != wanted.kubernetes)
        .cloned()
}

pub fn supported(Evidence { versions, applied, observed, .. }: &Evidence<'_>) -> Result<()> {
    let wanted = &versions.kubernetes;
    let settled =
        applied.running_versions().filter(|_| applied.pins.in_service).map(|it| &it.kubernetes);
    let oldest = oldest_control_plane(applied, observed);
    // An upgrade that never reached every control plane can be given up.
    let is_given_up = settled.is_some_and(|settled| settled.minor == wanted.minor);
    if let Some(current) = oldest.as_ref().or(settled).filter(|_| !is_given_up) {
        check_step(current, wanted)?;
    }
    match running(observed, Role::Node).min() {
        Some(worker) if worker.minor + KUBELET_LAG < wanted.minor => {
            Err(Error::new(format!("workers with Kubernetes {worker} cannot serve {wanted}"))
                .hint("put the earlier version back, and replace them first:  kopstack rolling-update cluster"))
        }
        _ => Ok(()),
    }
}

/// Whether a control plane may go from one version to the other.
pub fn check_step(from: &Version, to: &Version) -> Result<()> {
    if minor(to) < minor(from) {
        return Err(Error::new(format!("Kubernetes cannot be downgraded from {from} to {to}"))
            .hint("keep the newer version, or restore a backup from before the upgrade"));
    }
    if to.major != from.major || to.minor > from.minor + 1 {
        let next = format!("{}.{}", from.major, from.minor + 1);
        return Err(Error::new(format!(
            "Kubernetes cannot go from {from} to {to}: that skips {next}"
        ))
        .hint(format!(
            "go to {next} first, and finish that with:  kopstack reconcile cluster --yes"
        )));
    }
    Ok(())
}
