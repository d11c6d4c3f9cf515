//! `spec.cloudConfig`, the API's balancer, and `cloudLabels`.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use crate::spec::findings::Findings;
use crate::spec::{ApiLoadBalancer, Cluster, LoadBalancerType};

pub const OPENSTACK: &str = "spec.cloudConfig.openstack";
/// Nova's limit for a metadata key or value, in bytes.
const MAX_METADATA: usize = 255;

pub fn resolve(cluster: &mut Cluster, found: &mut Findings) {
    resolve_balancer(cluster, found);
    check_labels(&cluster.cloud_labels, found);

    let config = &mut cluster.cloud_config;
    let path = format!("{OPENSTACK}.blockStorage.createStorageClass");
    if let Some(manage) = config.manage_storage_classes {
        let create = &mut config.openstack.block_storage.create_storage_class;
        if found.document.gives(&path) && *create != manage {
            found.error(&path, "it contradicts spec.cloudConfig.manageStorageClasses");
        }
        *create = manage;
    }
    if let Some(servers) = config.openstack.router.as_ref().and_then(|r| r.dns_servers.as_ref())
        && servers.split(',').any(|server| server.trim().parse::<Ipv4Addr>().is_err())
    {
        let path = format!("{OPENSTACK}.router.dnsServers");
        found.error(&path, "expected IPv4 addresses separated by commas");
    }
}

/// As in kops, it is the `loadbalancer` block that says the cloud has balancers to use.
fn resolve_balancer(cluster: &mut Cluster, found: &mut Findings) {
    let (openstack, api) = (&cluster.cloud_config.openstack, &mut cluster.api);
    if api.dns.is_some() && api.load_balancer.is_some() {
        found.error("spec.api", "expected `dns` or `loadBalancer`, not both");
    }
    let Some(octavia) = &openstack.loadbalancer else {
        if api.load_balancer.take().is_some() {
            found.warn(format!(
                "spec.api.loadBalancer has no effect without {OPENSTACK}.loadbalancer"
            ));
        }
        return;
    };
    let has_floating_ips = openstack.router.is_some()
        || octavia.floating_network.is_some()
        || octavia.floating_network_id.is_some();
    if api.dns.is_none() && api.load_balancer.is_none() {
        let kind =
            if has_floating_ips { LoadBalancerType::Public } else { LoadBalancerType::Internal };
        api.load_balancer = Some(ApiLoadBalancer { kind, ..ApiLoadBalancer::default() });
    }
    let public = api.load_balancer.as_ref().is_some_and(|lb| lb.kind == LoadBalancerType::Public);
    if public && !has_floating_ips && found.is_sound(OPENSTACK) {
        found.error(
            "spec.api.loadBalancer.type",
            format!("a Public balancer needs {OPENSTACK}.router.externalNetwork; or use Internal"),
        );
    }
}

pub fn check_labels(labels: &BTreeMap<String, String>, found: &mut Findings) {
    let reserved_prefixes = ["kubernetes.io/cluster/", "k8s.io/role/", "kops.k8s.io/", "kopstack"];
    for (key, value) in labels {
        let path = format!("spec.cloudLabels.{key}");
        if matches!(key.as_str(), "Name" | "KubernetesCluster")
            || reserved_prefixes.iter().any(|prefix| key.starts_with(prefix))
        {
            found.error(&path, "this key is reserved");
        } else if key.is_empty() || key.len().max(value.len()) > MAX_METADATA {
            found.error(
                &path,
                format!("expected a key, and at most {MAX_METADATA} bytes in key and value"),
            );
        }
    }
}
