//! The manifest fields that kops lacks, and the faults of groups and names seen in the field.

mod faults;
mod firewall;
mod pools;
mod servers;

use serde_json::{Value, json};

use crate::support::{Cluster, Outcome, World, text};

/// Sets a field below `spec.cloudConfig.openstack` to this YAML, in place of what it was.
#[track_caller]
fn set_cloud(cluster: &Cluster, field: &str, yaml: &str) {
    let path = format!("spec.cloudConfig.openstack.{field}");
    cluster.edit(&format!("cluster --unset {path} --set '{path}={yaml}'"));
}

/// An update that fails and leaves the cloud as it was.
#[track_caller]
fn refused(world: &World, cluster: &Cluster) -> Outcome {
    let before = in_cloud(world);
    let outcome = cluster.kopstack("update cluster --yes").fails();
    assert_eq!(in_cloud(world), before);
    outcome
}

fn in_cloud(world: &World) -> Vec<String> {
    world.holdings().into_iter().filter(|line| !line.starts_with("object")).collect()
}

/// Deletes a slot's server in Nova, so that the next update makes a new one.
fn lose_server(world: &World, cluster: &Cluster, slot: &str) {
    let path = format!("/servers/{}", text(&cluster.server(slot)["id"]));
    world.api.delete("compute", &path);
    world.api.wait_gone("compute", &path);
}

fn security_group(world: &World, name: &str) -> Value {
    world.api.post("network", "/security-groups", json!({"security_group": {"name": name}}))
}

fn sorted(list: &Value) -> Vec<&str> {
    let mut items: Vec<&str> = list.as_array().unwrap().iter().map(text).collect();
    items.sort_unstable();
    items
}
