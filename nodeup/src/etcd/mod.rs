//! This server's etcd members: how they enter their clusters, their maintenance and their backups.

mod alarm;
mod backup;
mod backup_folder;
mod backup_id;
mod client;
mod decision;
#[cfg(test)]
mod lab;
mod maintenance;
mod membership;
mod monitor;
mod pods;
mod quota;
mod restore;
mod retention;
mod snapshot;
mod tasks;

use std::thread;

use anyhow::Result;
use nodeup_bundle::{Bundle, ControlPlane};

pub use self::alarm::AlarmReporter;
pub use self::backup::Backups;
pub use self::client::Client;
pub use self::maintenance::Maintenance;
use self::membership::Membership;
pub use self::monitor::Monitor;
pub use self::pods::Pods;
use crate::{configure, paths, render};

/// Starts the members, and then Kubernetes: a balancer must find no API server that lacks etcd.
pub fn start(bundle: &Bundle, plane: &ControlPlane) -> Result<()> {
    // Side by side, since another server's blank member may be waiting for one of ours.
    thread::scope(|scope| {
        for member in &plane.etcd {
            scope.spawn(move || {
                let membership = Membership {
                    plane,
                    member,
                    volume: paths::etcd_mount(&member.cluster).into(),
                    run: &|start| pods::run(bundle, member, start),
                    seed: &|start| restore::from_seed(bundle, plane, member, start),
                };
                membership.establish();
            });
        }
    });
    // The scheduler follows once the API is ready.
    let mut pods = render::kubernetes_pods(bundle, plane);
    pods.retain(|pod| !pod.is_scheduler());
    configure::write(&pods)
}
