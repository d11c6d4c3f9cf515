//! cluster-autoscaler, as the spec configures it. nodeup adds how it reaches the API and nodeup.

use nodeup_bundle::Component;
use nodeup_bundle::workers::CINDER_ZONE_LABEL;
use serde_json::{Value, json};

use super::BootConfig;
use crate::channel::Assets;
use crate::error::Result;
use crate::spec::{Cluster, Quantity, flag_text};

/// A Node with one of these is still starting. Otherwise the pods that wait for it get another.
const STARTUP_TAINTS: [&str; 2] =
    ["node.cilium.io/agent-not-ready", "node.cloudprovider.kubernetes.io/uninitialized"];

pub fn autoscaler(config: &BootConfig) -> Result<Option<Component>> {
    component(&config.cluster, &config.assets())
}

pub(super) fn component(cluster: &Cluster, assets: &Assets) -> Result<Option<Component>> {
    let settings = &cluster.cluster_autoscaler;
    if !settings.enabled {
        return Ok(None);
    }
    // Its minors from 1.30 to 1.36 all have these flags.
    let values = json!({
        "balance-similar-node-groups": settings.balance_similar_node_groups,
        // It knows Kubernetes' own zone labels, but would tell zones apart by this one.
        "balancing-ignore-label": CINDER_ZONE_LABEL,
        "cordon-node-before-terminating": settings.cordon_node_before_terminating,
        "emit-per-nodegroup-metrics": settings.emit_per_nodegroup_metrics,
        "expander": match settings.expander.as_str() {
            // Alone, it chooses at random among groups of one priority.
            "priority" => "priority,least-waste",
            other => other,
        },
        "ignore-daemonsets-utilization": settings.ignore_daemon_sets_utilization,
        "max-node-provision-time": settings.max_node_provision_time,
        "new-pod-scale-up-delay": settings.new_pod_scale_up_delay,
        // It would judge an empty group by its last Node for ever, whatever was edited since.
        "node-info-cache-expire-time": "10m",
        "scale-down-delay-after-add": settings.scale_down_delay_after_add,
        "scale-down-unneeded-time": settings.scale_down_unneeded_time,
        "scale-down-utilization-threshold": settings.scale_down_utilization_threshold,
        "skip-nodes-with-custom-controller-pods": settings.skip_nodes_with_custom_controller_pods,
        "skip-nodes-with-local-storage": settings.skip_nodes_with_local_storage,
        "skip-nodes-with-system-pods": settings.skip_nodes_with_system_pods,
        "startup-taint": STARTUP_TAINTS,
        // From this level on it logs why a group does not grow or a node stays.
        "v": 2,
    });
    let flags = values.as_object().into_iter().flatten().filter_map(|(name, value)| match value {
        Value::Null => None,
        Value::Array(each) => Some((name.clone(), each.iter().map(flag_text).collect())),
        one => Some((name.clone(), vec![flag_text(one)])),
    });
    // Small, because the pod evicts others from a control plane that lacks the room.
    let request = |given: &Option<Quantity>, default: &str| {
        given.as_ref().map_or_else(|| default.to_owned(), Quantity::to_string)
    };
    let (cpu, memory) =
        (request(&settings.cpu_request, "50m"), request(&settings.memory_request, "128Mi"));
    Ok(Some(Component {
        image: assets.image_unless(settings.image.as_deref(), "cluster-autoscaler")?,
        flags: flags.collect(),
        env: Vec::new(),
        resources: json!({"requests": {"cpu": cpu, "memory": memory}}),
        annotations: settings.pod_annotations.clone(),
    }))
}
