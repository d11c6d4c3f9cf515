//! The configuration of cluster-autoscaler's `priority` expander.

use std::collections::BTreeMap;

use serde_json::json;

use crate::spec::Resolved;

/// YAML whose keys are numbers, which JSON cannot have.
pub fn priorities(spec: &Resolved) -> Option<String> {
    let settings = &spec.cluster.cluster_autoscaler;
    if !settings.writes_priorities() {
        return None;
    }
    let mut patterns = BTreeMap::<i64, Vec<String>>::new();
    for (priority, given) in &settings.custom_priority_expander_config {
        patterns.entry(priority.parse().ok()?).or_default().extend(given.iter().cloned());
    }
    if patterns.is_empty() {
        for group in spec.groups.iter().filter(|group| group.is_autoscaled(&spec.cluster)) {
            // The autoscaler knows a group in each of its zones as `<group>/<zone>`.
            let pattern = format!("^{}/", group.name.replace('.', r"\."));
            patterns.entry(group.autoscale_priority.into()).or_default().push(pattern);
        }
    }
    // The expander overlooks priorities below -1, so all are raised until none is negative.
    let lowest = *patterns.keys().next()?.min(&0);
    let lines = patterns.iter().map(|(rank, all)| format!("{}: {}\n", rank - lowest, json!(all)));
    Some(lines.collect())
}
