//! The Node that a new worker would be, in Kubernetes' protobuf. It errs on the small side: with too
//! large a one, the autoscaler adds workers that the pending pod then does not fit.

use std::collections::BTreeMap;

use nodeup_bundle::quantity;
use nodeup_bundle::workers::{CINDER_ZONE_LABEL, NodeTemplate};
use prost::Message;
use serde_json::Value;

use crate::render::{self, Capacity};

/// The shares of a flavor's memory and disk that a kubelet finds, in percent.
const FOUND_MEMORY: u64 = 95;
const FOUND_DISK: u64 = 85;
/// What the kernel keeps on even the smallest server.
const KERNEL_MIB: u64 = 64;
const MIB: u64 = 1 << 20;

#[derive(Message)]
pub struct Node {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
    #[prost(message, required, tag = "2")]
    spec: Spec,
    #[prost(message, required, tag = "3")]
    status: Status,
}

#[derive(Message)]
struct Metadata {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: BTreeMap<String, String>,
}

#[derive(Message)]
struct Spec {
    #[prost(message, repeated, tag = "5")]
    taints: Vec<Taint>,
}

#[derive(Message)]
struct Taint {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
    #[prost(string, tag = "3")]
    effect: String,
}

#[derive(Message)]
struct Status {
    #[prost(btree_map = "string, message", tag = "1")]
    capacity: BTreeMap<String, Quantity>,
    #[prost(btree_map = "string, message", tag = "2")]
    allocatable: BTreeMap<String, Quantity>,
    #[prost(message, repeated, tag = "4")]
    conditions: Vec<Condition>,
}

#[derive(PartialEq, Message)]
struct Quantity {
    #[prost(string, tag = "1")]
    text: String,
}

#[derive(Message)]
struct Condition {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    status: String,
}

/// `kubelet` is the KubeletConfiguration that the spec gives.
pub fn template(
    group: &str,
    zone: &str,
    restricted_labels: &BTreeMap<String, String>,
    node: &NodeTemplate,
    kubelet: &Value,
) -> Node {
    let name = format!("{}-template", nodeup_bundle::stem(group));
    let mut labels = node.labels.clone();
    labels.extend(restricted_labels.clone());
    labels.insert("kubernetes.io/hostname".into(), name.clone());
    if !zone.is_empty() {
        for key in ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"] {
            labels.insert(key.into(), label_value(zone));
        }
        labels.insert(CINDER_ZONE_LABEL.into(), zone.into());
    }
    let taints = node.taints.iter().map(|taint| {
        let text = |key| taint[key].as_str().unwrap_or_default().to_owned();
        Taint { key: text("key"), value: text("value"), effect: text("effect") }
    });
    let spec = Spec { taints: taints.collect() };
    Node { metadata: Metadata { name, labels }, spec, status: status(node, kubelet) }
}

/// As the cloud controller writes a zone's name.
fn label_value(zone: &str) -> String {
    let parts = zone.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let joined = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("-");
    format!("{:.63}", joined.trim_matches(['-', '_', '.']))
}

fn status(node: &NodeTemplate, given: &Value) -> Status {
    let cores = u64::from(node.vcpus);
    // These grow with the memory, so those of the whole flavor are not too small.
    let config = render::reservations(Capacity { cores, memory_mib: node.memory_mib }, given);
    let memory = (node.memory_mib * FOUND_MEMORY / 100).saturating_sub(KERNEL_MIB) * MIB;
    let disk = node.disk_gib * 1024 * FOUND_DISK / 100 * MIB;
    let resources = [
        ("cpu", cores * 1000, "m", ""),
        ("memory", memory, "", "memory.available"),
        ("ephemeral-storage", disk, "", "nodefs.available"),
        ("pods", render::max_pods(&config["maxPods"]), "", ""),
    ];
    let ready = Condition { kind: "Ready".into(), status: "True".into() };
    let mut status = Status { conditions: vec![ready], ..Status::default() };
    for (name, total, unit, signal) in resources {
        let scale = if unit == "m" { 1000.0 } else { 1.0 };
        let amount = |value: &Value| match value.as_str()?.strip_suffix('%') {
            Some(percent) => Some(percent.parse::<f64>().ok()? * total as f64 / 100.0),
            None => Some(quantity(value.as_str()?)? * scale),
        };
        let kept = [
            &config["kubeReserved"][name],
            &config["systemReserved"][name],
            &config["evictionHard"][signal],
        ];
        let kept = kept.into_iter().filter_map(amount).sum::<f64>().round() as u64;
        let text = |count: u64| Quantity { text: format!("{count}{unit}") };
        status.capacity.insert(name.into(), text(total));
        status.allocatable.insert(name.into(), text(total.saturating_sub(kept)));
    }
    status
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Thousandths of a core, MiB of memory and of disk, and pods.
    fn allocatable(vcpus: u32, memory_mib: u64, kubelet: Value) -> [u64; 4] {
        let node = NodeTemplate { vcpus, memory_mib, disk_gib: 40, ..NodeTemplate::default() };
        let left = status(&node, &kubelet).allocatable;
        let of = |name: &str| left[name].text.trim_end_matches('m').parse::<u64>().unwrap();
        [of("cpu"), of("memory") / MIB, of("ephemeral-storage") / MIB, of("pods")]
    }

    #[test]
    fn what_is_allocatable_leaves_out_all_that_the_kubelet_keeps() {
        // 3827 MiB are found; 1024 are reserved, and 122 are the threshold of eviction.
        assert_eq!(allocatable(2, 4096, json!({})), [1930, 2681, 31_334, 110]);
        let given = json!({
            "kubeReserved": {"cpu": "0.5", "ephemeral-storage": "1Gi"},
            "systemReserved": {"cpu": "100m", "memory": "1Gi"},
            "evictionHard": {"memory.available": "10%"},
            "maxPods": 30,
        });
        assert_eq!(allocatable(2, 4096, given), [1400, 2420, 33_792, 30]);
        let greedy = json!({"kubeReserved": {"cpu": "9", "memory": "1Ti"}});
        assert_eq!(allocatable(1, 32, greedy)[..2], [0, 0]);
    }

    #[test]
    fn a_zone_is_labelled_as_the_cloud_controller_would() {
        assert_eq!(label_value("eu-west.1_a"), "eu-west.1_a");
        assert_eq!(label_value("(Hall  2) ö-"), "Hall-2");
    }
}
