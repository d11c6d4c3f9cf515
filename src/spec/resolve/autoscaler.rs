//! What cluster-autoscaler would not start with, or would do harm with.

use std::time::Duration;

use crate::spec::findings::Findings;
use crate::spec::{Cluster, GoDuration, Group, Quantity, names};

const BLOCK: &str = "spec.clusterAutoscaler";
/// Go counts nanoseconds in 63 bits.
const LONGEST: GoDuration = GoDuration(Duration::from_nanos(i64::MAX as u64));
const QUICKEST_JOIN: GoDuration = GoDuration(Duration::from_mins(1));

pub fn check_cluster(cluster: &Cluster, found: &mut Findings) {
    let settings = &cluster.cluster_autoscaler;
    let mut refuse = |field: &str, note: &str| found.error(&format!("{BLOCK}.{field}"), note);
    for (field, time) in [
        ("maxNodeProvisionTime", settings.max_node_provision_time),
        ("newPodScaleUpDelay", settings.new_pod_scale_up_delay),
        ("scaleDownDelayAfterAdd", settings.scale_down_delay_after_add),
        ("scaleDownUnneededTime", settings.scale_down_unneeded_time),
    ] {
        if time > Some(LONGEST) {
            refuse(field, "expected at most 292 years");
        }
    }
    if settings.max_node_provision_time.is_some_and(|time| time < QUICKEST_JOIN) {
        refuse("maxNodeProvisionTime", "expected at least 1m, or servers go before they can join");
    }
    let is_share = |text: &String| text.parse().is_ok_and(|it: f64| (0.0..=1.0).contains(&it));
    if !settings.scale_down_utilization_threshold.iter().all(is_share) {
        refuse("scaleDownUtilizationThreshold", "expected a number from 0 to 1, such as \"0.5\"");
    }
    for (field, request) in
        [("cpuRequest", &settings.cpu_request), ("memoryRequest", &settings.memory_request)]
    {
        if request.as_ref().is_some_and(|it| Quantity::amount(&it.0).is_none()) {
            refuse(field, "expected an exponent or a unit, not both");
        }
    }
    if settings.image.as_ref().is_some_and(|it| it.is_empty() || it.contains(char::is_whitespace)) {
        refuse("image", "expected an image's name, without spaces");
    }
    let custom = &settings.custom_priority_expander_config;
    if let Some(key) = custom.keys().find(|key| key.parse::<i32>().is_err()) {
        refuse("customPriorityExpanderConfig", &format!("{key:?} is not a whole number"));
    }
    for key in settings.pod_annotations.keys() {
        found.check(&format!("{BLOCK}.podAnnotations"), names::label(&key.to_lowercase(), ""));
    }
    if settings.enabled && !custom.is_empty() && !settings.writes_priorities() {
        found.warn(format!(
            "{BLOCK}.customPriorityExpanderConfig has no effect without `expander: priority` and \
             createPriorityExpanderConfig"
        ));
    }
}

pub fn check_group(group: &Group, cluster: &Cluster, found: &mut Findings) {
    let settings = &cluster.cluster_autoscaler;
    if group.autoscale_priority == 0 || !group.is_autoscaled(cluster) {
        return;
    }
    if !settings.writes_priorities() {
        found.warn(format!(
            "spec.autoscalePriority has no effect without `expander: priority` and \
             createPriorityExpanderConfig in {BLOCK}"
        ));
    } else if !settings.custom_priority_expander_config.is_empty() {
        found.warn("spec.autoscalePriority has no effect beside customPriorityExpanderConfig");
    }
}
