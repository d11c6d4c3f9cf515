//! Changing a live cluster, against a stand-in for Kubernetes.

mod control_planes;
mod elastic;
mod etcd;
mod instances;
mod new_balancer;
mod older_servers;
mod parallel;
mod reconcile;
mod restraint;
mod scaling;
mod shrink;
mod sizes;
mod versions;
mod workers;

use std::collections::BTreeMap;

use crate::support::{Cluster, Kubernetes, Run, World, text};

/// One control plane and this many workers.
fn running<'a>(world: &'a World, workers: u32, edits: &str) -> (Cluster<'a>, Kubernetes) {
    let cluster = Cluster::small(world, "day2.k8s.local");
    cluster.edit(&format!("ig workers --set spec.minSize={workers} {edits}"));
    cluster.kopstack("update cluster --yes").succeeds();
    let kubernetes = Kubernetes::start(world, &cluster);
    (cluster, kubernetes)
}

/// Edits and applies.
fn change(cluster: &Cluster, edit: &str) {
    cluster.edit(edit);
    cluster.kopstack("update cluster --yes").succeeds();
}

/// Kills the command at a request, and removes its lock as the expiry would.
fn kill(world: &World, run: Run, request: &str) {
    let killed = run.fault(&format!("kill:{request}")).run();
    assert_ne!(killed.code, 0, "{killed}");
    world.api.delete("object-store", "/kops/day2.k8s.local/lock.json");
}

/// The servers' ids, by slot.
fn servers(world: &World) -> BTreeMap<String, String> {
    let all = world.api.list("compute", "/servers/detail");
    let slot = |name: &str| name.rsplit_once('-').unwrap().0.to_owned();
    let by_slot: BTreeMap<_, _> =
        all.iter().map(|it| (slot(text(&it["name"])), text(&it["id"]).to_owned())).collect();
    assert_eq!(by_slot.len(), all.len(), "two servers in one slot");
    by_slot
}

/// The slots that have another server than before.
fn replaced(world: &World, before: &BTreeMap<String, String>) -> Vec<String> {
    let now = servers(world).into_iter();
    now.filter(|(slot, id)| before.get(slot) != Some(id)).map(|(slot, _)| slot).collect()
}
