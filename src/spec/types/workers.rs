//! What the cluster does to its workers by itself.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{GoDuration, Quantity, apply, block};

#[apply(block)]
#[schemars(extend("foreign" = "awsUseStaticInstanceList"))]
#[schemars(extend("ignored" = "scaleDownUnreadyTime"))]
pub struct ClusterAutoscaler {
    /// Let the groups of workers grow and shrink between their `minSize` and `maxSize`.
    pub enabled: bool,
    /// How it chooses among the groups that a pod would fit. Default: `least-waste`.
    #[schemars(extend("enum" = ["least-waste", "most-pods", "priority", "random"]))]
    #[default("least-waste")]
    pub expander: String,
    /// With `false`, you make the `priority` expander's ConfigMap yourself.
    #[default(true)]
    pub create_priority_expander_config: bool,
    /// In place of the groups' `autoscalePriority`: by priority, regular expressions for
    /// `<group>/<zone>`.
    pub custom_priority_expander_config: BTreeMap<String, Vec<String>>,
    /// Grow alike groups, and the zones of one group, evenly.
    pub balance_similar_node_groups: bool,
    /// How old a pending pod must be to count. Default: `0s`.
    pub new_pod_scale_up_delay: Option<GoDuration>,
    /// How long a new server may take to join before it is removed. Default: `15m`.
    pub max_node_provision_time: Option<GoDuration>,
    /// How long nothing shrinks after a group has grown. Default: `10m`.
    pub scale_down_delay_after_add: Option<GoDuration>,
    /// How long a node must be unneeded before it goes. Default: `10m`.
    pub scale_down_unneeded_time: Option<GoDuration>,
    /// A node may go if its pods request less than this share of it. Default: `"0.5"`.
    pub scale_down_utilization_threshold: Option<String>,
    /// Leave the pods of DaemonSets out of that share.
    pub ignore_daemon_sets_utilization: bool,
    /// Keep nodes with pods whose controller is not one of Kubernetes' own.
    #[default(true)]
    pub skip_nodes_with_custom_controller_pods: bool,
    /// Keep nodes with pods that have an `emptyDir` or a `hostPath`.
    #[default(true)]
    pub skip_nodes_with_local_storage: bool,
    /// Keep nodes with pods of `kube-system` that have no disruption budget.
    #[default(true)]
    pub skip_nodes_with_system_pods: bool,
    /// Cordon a node before draining it.
    #[default(true)]
    pub cordon_node_before_terminating: bool,
    /// Give each group's size and bounds in the metrics.
    pub emit_per_nodegroup_metrics: bool,
    /// In place of the channel's image.
    pub image: Option<String>,
    /// Default: `50m`.
    pub cpu_request: Option<Quantity>,
    /// Default: `128Mi`.
    pub memory_request: Option<Quantity>,
    pub pod_annotations: BTreeMap<String, String>,
}

impl ClusterAutoscaler {
    /// Whether kopstack writes the `priority` expander's ConfigMap.
    pub fn writes_priorities(&self) -> bool {
        self.expander == "priority" && self.create_priority_expander_config
    }
}

#[apply(block)]
pub struct AutoRepair {
    /// Start, reboot and replace the workers that fail.
    pub enabled: bool,
    /// How long a node may be not Ready before it is rebooted, and again before it is replaced.
    /// Default: `5m`.
    #[default(GoDuration(Duration::from_mins(5)))]
    pub not_ready_timeout: GoDuration,
    /// How long a new server may take to join. Default: `15m`.
    #[default(GoDuration(Duration::from_mins(15)))]
    pub join_timeout: GoDuration,
}
