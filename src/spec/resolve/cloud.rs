//! `spec.cloudConfig` and `cloudLabels`.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use crate::spec::Cluster;
use crate::spec::findings::Findings;

pub const OPENSTACK: &str = "spec.cloudConfig.openstack";
/// Nova's limit for a metadata key or value, in bytes.
const MAX_METADATA: usize = 255;

pub fn resolve(cluster: &mut Cluster, found: &mut Findings) {
    check_labels(&cluster.cloud_labels, found);

    let config = &mut cluster.cloud_config;
    let path = format!("{OPENSTACK}.blockStorage.createStorageClass");
    if let Some(manage) = config.manage_storage_classes {
        let create = &mut config.openstack.block_storage.create_storage_class;
        if *create != manage {
            found.forbid(&path, "it contradicts spec.cloudConfig.manageStorageClasses");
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

pub fn check_labels(labels: &BTreeMap<String, String>, found: &mut Findings) {
    let reserved_prefixes = ["kubernetes.io/cluster/", "k8s.io/role/", "kops.k8s.io/", "kopstack"];
    for (key, value) in labels {
        let path = format!("spec.cloudLabels.{key}");
        if matches!(key.as_str(), "Name" | "KubernetesCluster")
            || reserved_prefixes.iter().any(|prefix| key.starts_with(prefix))
        {
            found.error(&path, "this key is reserved");
        } else if key.is_empty() || key.len().max(value.len()) > MAX_METADATA {
            let note = format!("expected a key, and at most {MAX_METADATA} bytes in key and value");
            found.error(&path, note);
        }
    }
}
