//! What an edit does to a live cluster, and how the preview shows it.

mod classes;
mod effects;
mod preview;
mod running;

use serde_json::Value;

use crate::support::{Cluster, World};

const ROLL: &str = "rolling-update cluster --cloudonly --master-interval 0 --node-interval 0";

fn built(world: &World) -> Cluster<'_> {
    let cluster = Cluster::small(world, "edits.k8s.local");
    cluster.apply();
    cluster
}

#[track_caller]
fn plan(cluster: &Cluster) -> Value {
    cluster.kopstack("update cluster -o json").succeeds().json()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn outdated(plan: &Value) -> Vec<&str> {
    let changes = items(&plan["changes"]).iter().filter(|it| it["action"] == "outdated");
    changes.filter_map(|it| it["name"].as_str()).collect()
}
