//! A group's kubelet settings as a KubeletConfiguration and flags, and its Nodes' labels.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use nodeup_bundle::Flags;
use serde_json::{Map, Value, json};

use super::flags;
use crate::error::Result;
use crate::spec::{Cluster, Group, Role, Settings, Taint, flag_text, go_bool};

type Labels = BTreeMap<String, String>;

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// Keys that have no field in the configuration file.
const FLAGS: &[&str] = &[
    "cloudProvider",
    "experimentalAllocatableIgnoreEviction",
    "housekeepingInterval",
    "logLevel",
    "rootDir",
    "runtimeCgroups",
];

/// Keys whose field has another name.
const RENAMED: &[(&str, &str)] = &[
    ("anonymousAuth", "authentication.anonymous.enabled"),
    ("authenticationTokenWebhook", "authentication.webhook.enabled"),
    ("authenticationTokenWebhookCacheTtl", "authentication.webhook.cacheTTL"),
    ("authorizationMode", "authorization.mode"),
    ("clientCaFile", "authentication.x509.clientCAFile"),
    ("crashLoopBackOffMaxContainerRestartPeriod", "crashLoopBackOff.maxContainerRestartPeriod"),
    ("eventQPS", "eventRecordQPS"),
    ("logFormat", "logging.format"),
    ("memorySwapBehavior", "memorySwap.swapBehavior"),
    ("volumePluginDirectory", "volumePluginDir"),
];

/// What the spec says of a group's kubelets, but for labels and taints. As in kops, control planes
/// take `masterKubelet` in place of `kubelet`.
pub fn settings(cluster: &Cluster, group: &Group) -> Map<String, Value> {
    let [shared, own] = layers(cluster, group);
    let merged = shared.under(own).0.into_iter();
    merged.filter(|(key, _)| key != "nodeLabels" && key != "taints").collect()
}

fn layers<'a>(cluster: &'a Cluster, group: &'a Group) -> [&'a Settings; 2] {
    let is_control_plane = group.role == Role::ControlPlane;
    [if is_control_plane { &cluster.master_kubelet } else { &cluster.kubelet }, &group.kubelet]
}

/// The taints that the spec names. Of two with one key and effect, the group's counts.
pub fn taints(cluster: &Cluster, group: &Group) -> Vec<Taint> {
    let blocks = [&cluster.kubelet].into_iter().chain(layers(cluster, group));
    let listed = blocks.flat_map(|block| block.list("taints"));
    let all = listed.filter_map(|taint| taint.parse().ok()).chain(group.taints.clone());
    let unique = all.map(|taint: Taint| ((taint.key.clone(), taint.effect.clone()), taint));
    BTreeMap::from_iter(unique).into_values().collect()
}

pub struct NodeLabels {
    /// Set by the kubelet when it registers.
    pub own: Labels,
    /// Set by the control plane.
    pub restricted: Labels,
}

pub fn labels(cluster: &Cluster, group: &Group) -> NodeLabels {
    let roles: &[&str] = match group.role {
        Role::ControlPlane => {
            &[CONTROL_PLANE, "node.kubernetes.io/exclude-from-external-load-balancers"]
        }
        _ => &["node-role.kubernetes.io/node"],
    };
    let mut all = Labels::from_iter(roles.iter().map(|role| (role.to_string(), String::new())));
    all.insert("kops.k8s.io/instancegroup".into(), group.name.clone());
    for block in layers(cluster, group) {
        let given = block.get("nodeLabels").and_then(Value::as_object).into_iter().flatten();
        all.extend(given.map(|(key, value)| (key.clone(), flag_text(value))));
    }
    all.extend(group.node_labels.clone());
    let (restricted, own) = all.into_iter().partition(|(key, _)| is_restricted(key));
    NodeLabels { own, restricted }
}

/// A kubelet refuses to start with most labels under Kubernetes' own domains.
fn is_restricted(label: &str) -> bool {
    let prefix = label.split_once('/').map_or("", |(prefix, _)| prefix);
    let is_under = |domain: &str| prefix == domain || prefix.ends_with(&format!(".{domain}"));
    is_under("kubernetes.io") || is_under("k8s.io")
}

/// The name server that pods are given.
pub fn resolver(cluster: &Cluster) -> Ipv4Addr {
    let dns = &cluster.kube_dns;
    if dns.node_local_dns.enabled { dns.node_local_dns.local_ip } else { dns.server_ip }
}

pub fn configuration(cluster: &Cluster, group: &Group) -> Result<(Map<String, Value>, Flags)> {
    let mut taints = taints(cluster, group);
    if group.role == Role::ControlPlane && taints.iter().all(|taint| taint.key != CONTROL_PLANE) {
        taints.push(Taint {
            key: CONTROL_PLANE.into(),
            value: String::new(),
            effect: "NoSchedule".into(),
        });
    }
    let taint =
        |taint: &Taint| json!({"key": taint.key, "value": taint.value, "effect": taint.effect});
    let mut config = json!({
        "clusterDNS": [resolver(cluster)],
        "clusterDomain": cluster.cluster_dns_domain,
        "registerWithTaints": Vec::from_iter(taints.iter().map(taint)),
        "podPidsLimit": 16_384,
        "shutdownGracePeriod": "30s",
        "shutdownGracePeriodCriticalPods": "10s",
    });
    let settings = settings(cluster, group);
    if let Some(suites) = flags::cipher_suites(settings.get("tlsMinVersion")) {
        config["tlsCipherSuites"] = json!(suites);
    }
    if settings.contains_key("shutdownGracePeriod") {
        // Ours could be longer than the whole period, which the kubelet refuses.
        config["shutdownGracePeriodCriticalPods"] = json!("0s");
    }
    let gate = |name| go_bool(settings.get("featureGates")?.get(name)?.as_str()?);
    if gate("GracefulNodeShutdown").or_else(|| gate("AllBeta")) == Some(false) {
        config["shutdownGracePeriod"] = json!("0s");
        config["shutdownGracePeriodCriticalPods"] = json!("0s");
    }
    if settings.contains_key("systemCgroups") {
        // The kubelet needs this set, although it is the default.
        config["cgroupRoot"] = json!("/");
    }
    let (as_flags, fields): (Vec<_>, Vec<_>) =
        settings.iter().partition(|(key, _)| FLAGS.contains(&key.as_str()));
    for (key, value) in fields.into_iter().filter(|(_, value)| *value != "") {
        let renamed = RENAMED.iter().find(|(known, _)| known == key);
        let path = renamed.map_or(key.as_str(), |(_, path)| path);
        *path.split('.').fold(&mut config, |parent, name| &mut parent[name]) = reshape(key, value);
    }
    for &field in &group.empty_kubelet_fields {
        config[field] = if field == "evictionHard" { Value::Null } else { json!("") };
    }
    let mut flags = flags::from_settings(as_flags);
    let own = labels(cluster, group).own;
    if !own.is_empty() {
        flags.insert("node-labels".into(), vec![flag_text(&json!(own))]);
    }
    Ok((serde_json::from_value(config)?, flags))
}

/// kops keeps some fields in the form that their old flags had.
fn reshape(key: &str, value: &Value) -> Value {
    match (key, value) {
        (
            "evictionHard" | "evictionSoft" | "evictionSoftGracePeriod" | "evictionMinimumReclaim",
            Value::String(text),
        ) => pairs(text),
        ("clusterDNS" | "enforceNodeAllocatable", Value::String(text)) => {
            text.split(',').map(str::trim).collect()
        }
        ("tlsCipherSuites", Value::Array(suites)) if !suites.is_empty() => {
            flag_text(value).split(',').collect()
        }
        ("featureGates", Value::Object(gates)) => {
            gates.iter().map(|(gate, on)| (gate, go_bool(&flag_text(on)) == Some(true))).collect()
        }
        _ => value.clone(),
    }
}

/// `a<1,b<2` or `a=1,b=2`.
fn pairs(text: &str) -> Value {
    let pairs = text.split(',').filter_map(|pair| pair.split_once(['<', '=']));
    pairs.map(|(key, value)| (key.trim(), value.trim())).collect()
}
