//! What the kubelet keeps from pods, by the size of the server.

use serde_json::{Map, Value, json};

use super::Capacity;

/// GKE's scale: so many cores, and the share of each in hundredths of a percent.
const CORES: [(u64, u64); 4] = [(1, 600), (1, 100), (2, 50), (u64::MAX, 25)];
/// The same for MiB of memory.
const MEMORY: [(u64, u64); 5] =
    [(4096, 2500), (4096, 2000), (8192, 1000), (114_688, 600), (u64::MAX, 200)];
const DEFAULT_MAX_PODS: u64 = 110;
const CONTROL_PLANE_PODS: u64 = 12;

/// KubeletConfiguration fields to lay under the spec's `given` ones.
pub fn defaults(
    capacity: Capacity,
    is_control_plane: bool,
    given: &Map<String, Value>,
) -> Map<String, Value> {
    let field = |name| given.get(name).unwrap_or(&Value::Null);
    let pods = if is_control_plane { CONTROL_PLANE_PODS } else { max_pods(field("maxPods")) };
    // EKS goes by pods, which asks for less on a big server.
    let memory = (share(capacity.memory_mib, &MEMORY) / 10_000)
        .min(pods.saturating_mul(11).saturating_add(255));
    let cpu = share(capacity.cores, &CORES) / 10;
    // The system pods ask for nearly all of one core. The static policy needs a reservation.
    let spares_cpu =
        capacity.cores > 1 || !is_control_plane || field("cpuManagerPolicy") == "static";
    let amounts = [
        ("kubeReserved", "cpu", spares_cpu.then(|| format!("{cpu}m"))),
        ("kubeReserved", "memory", Some(format!("{memory}Mi"))),
        ("kubeReserved", "pid", Some("1000".into())),
        ("systemReserved", "pid", Some("500".into())),
    ];
    let mut config = Map::new();
    let enforced = field("enforceNodeAllocatable").as_array().into_iter().flatten();
    let enforced = Vec::from_iter(enforced.filter_map(Value::as_str));
    for (name, resource, amount) in amounts {
        let is_given = ["kubeReserved", "systemReserved"]
            .into_iter()
            .any(|name| field(name).get(resource).is_some());
        // An enforced reservation is also a limit, so only the spec may set it.
        let owner = name.trim_end_matches("Reserved");
        let is_enforced = enforced.iter().any(|level| level.starts_with(owner));
        if let Some(amount) = amount.filter(|_| !is_given && !is_enforced) {
            config.entry(name).or_insert(Value::Null)[resource] = amount.into();
        }
    }
    // As with the kubelet's own thresholds, the spec's replace them all.
    if !given.contains_key("evictionHard") {
        let memory = (capacity.memory_mib * 3 / 100).clamp(100, 750);
        let thresholds = json!({
            "memory.available": format!("{memory}Mi"),
            "nodefs.available": "10%",
            "nodefs.inodesFree": "5%",
            "imagefs.available": "10%",
            "imagefs.inodesFree": "5%",
        });
        config.insert("evictionHard".into(), thresholds);
    }
    config
}

pub fn max_pods(given: &Value) -> u64 {
    given.as_u64().filter(|pods| *pods > 0).unwrap_or(DEFAULT_MAX_PODS)
}

/// In ten-thousandths of the unit of `total`.
fn share(mut total: u64, scale: &[(u64, u64)]) -> u64 {
    let steps = scale.iter().map(|(width, rate)| {
        let part = total.min(*width);
        total -= part;
        part * rate
    });
    steps.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(cores: u64, memory_mib: u64, is_control_plane: bool, given: Value) -> Value {
        defaults(Capacity { cores, memory_mib }, is_control_plane, given.as_object().unwrap())
            .into()
    }

    #[test]
    fn reservations_grow_with_the_server() {
        for (cores, memory, is_control_plane, cpu, reserved, eviction) in [
            (1, 1024, false, Some("60m"), "256Mi", "100Mi"),
            (1, 2048, true, None, "387Mi", "100Mi"),
            (2, 4096, true, Some("70m"), "387Mi", "122Mi"),
            (2, 4096, false, Some("70m"), "1024Mi", "122Mi"),
            (4, 16_384, false, Some("80m"), "1465Mi", "491Mi"),
            (64, 262_144, false, Some("230m"), "1465Mi", "750Mi"),
        ] {
            let config = of(cores, memory, is_control_plane, json!({}));
            assert_eq!(config["kubeReserved"]["cpu"].as_str(), cpu);
            assert_eq!(config["kubeReserved"]["memory"], reserved);
            assert_eq!(config["evictionHard"]["memory.available"], eviction);
        }
        assert_eq!(
            of(8, 16_384, false, json!({"maxPods": 250}))["kubeReserved"]["memory"],
            "2662Mi"
        );
    }

    #[test]
    fn what_the_spec_sizes_or_enforces_is_left_to_it() {
        let given = json!({"systemReserved": {"memory": "1Gi"}, "evictionHard": {}});
        assert_eq!(
            of(2, 2048, false, given),
            json!({"kubeReserved": {"cpu": "70m", "pid": "1000"}, "systemReserved": {"pid": "500"}})
        );
        let enforced = of(2, 2048, false, json!({"enforceNodeAllocatable": ["kube-reserved"]}));
        assert_eq!(enforced.get("kubeReserved"), None);
        let pinning = of(1, 2048, true, json!({"cpuManagerPolicy": "static"}));
        assert_eq!(pinning["kubeReserved"]["cpu"], "60m");
    }
}
