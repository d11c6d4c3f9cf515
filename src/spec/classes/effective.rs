//! The values that a server ends up with, whichever fields and defaults they come from.

use ipnet::Ipv4Net;

use crate::spec::{
    Authorization, Cluster, Group, Role, Settings, flag_text, internal_name, public_name,
};

/// The items of a flag, which may be a list or text with commas.
fn items(settings: &Settings, key: &str) -> Vec<String> {
    let text = settings.get(key).map(flag_text).unwrap_or_default();
    text.split(',').map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

fn items_or(settings: &Settings, key: &str, default: Vec<String>) -> Vec<String> {
    Some(items(settings, key)).filter(|given| !given.is_empty()).unwrap_or(default)
}

fn ranges(settings: &Settings, key: &str, default: Ipv4Net) -> Vec<String> {
    let range = |text: String| text.parse().map_or(text, |net: Ipv4Net| net.trunc().to_string());
    items_or(settings, key, vec![default.to_string()]).into_iter().map(range).collect()
}

pub fn service_range(cluster: &Cluster, _: &Group) -> Vec<String> {
    ranges(&cluster.kube_api_server, "serviceClusterIPRange", cluster.service_cluster_ip_range)
}

pub fn pod_range(cluster: &Cluster, _: &Group) -> Vec<String> {
    ranges(&cluster.kube_controller_manager, "clusterCIDR", cluster.pod_cidr)
}

pub fn both_ranges(cluster: &Cluster, group: &Group) -> Vec<String> {
    vec![[service_range(cluster, group), pod_range(cluster, group)].concat().join(" ")]
}

/// What CoreDNS serves, and what pods search.
pub fn dns_domain(cluster: &Cluster, group: &Group) -> Vec<String> {
    let is_control_plane = group.role == Role::ControlPlane;
    let shared = if is_control_plane { &cluster.master_kubelet } else { &cluster.kubelet };
    let served = cluster.cluster_dns_domain.as_str();
    let searched = [&group.kubelet, shared].into_iter().find_map(|it| it.text("clusterDomain"));
    vec![[served, searched.unwrap_or(served)].map(|it| it.trim_end_matches('.')).join(" ")]
}

pub fn dns_cache(cluster: &Cluster, _: &Group) -> Vec<String> {
    let cache = &cluster.kube_dns.node_local_dns;
    Vec::from_iter(cache.enabled.then(|| cache.local_ip.to_string()))
}

/// Those whose tokens the API server accepts.
pub fn issuers(cluster: &Cluster, _: &Group) -> Vec<String> {
    let own = format!("https://{}", internal_name(&cluster.name));
    let first = items_or(&cluster.kube_api_server, "serviceAccountIssuer", vec![own]);
    [first, items(&cluster.kube_api_server, "additionalServiceAccountIssuers")].concat()
}

pub fn audiences(cluster: &Cluster, group: &Group) -> Vec<String> {
    items_or(&cluster.kube_api_server, "apiAudiences", issuers(cluster, group))
}

pub fn oidc_client(cluster: &Cluster, _: &Group) -> Vec<String> {
    ["oidcIssuerURL", "oidcClientID"].map(|key| items(&cluster.kube_api_server, key)).concat()
}

/// The modes that let a request through. `AlwaysAllow` does so for all the others.
pub fn authorizers(cluster: &Cluster, _: &Group) -> Vec<String> {
    let words = |text: &str| Vec::from_iter(text.split(' ').map(String::from));
    let default = match cluster.authorization {
        Authorization::Rbac {} => "Node RBAC",
        Authorization::AlwaysAllow {} => "AlwaysAllow",
    };
    let modes = items_or(&cluster.kube_api_server, "authorizationMode", words(default));
    let is_open = modes.iter().any(|mode| mode == "AlwaysAllow");
    if is_open { words("AlwaysAllow Node RBAC Webhook ABAC") } else { modes }
}

/// The public name counts apart from the certificate's, since it alone has a DNS record.
pub fn api_names(cluster: &Cluster, _: &Group) -> Vec<String> {
    let (name, public) = (&cluster.name, public_name(cluster));
    let own = [format!("record {public}"), public, format!("api.{name}"), internal_name(name)];
    [&own[..], &cluster.additional_sans].concat()
}

pub fn controller_name(cluster: &Cluster, _: &Group) -> Vec<String> {
    items_or(&cluster.cloud_controller_manager, "clusterName", vec![cluster.name.clone()])
}
