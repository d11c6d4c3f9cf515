//! Writes the manifests behind `create cluster` and `create instancegroup`.
//!
//! The documents are checked like any others, by [`Input::apply`](super::Input::apply).

mod cluster;

use serde_json::{Value, json};

pub use self::cluster::{FOREIGN_NETWORKS, NETWORKS, cluster};
use super::document::CLUSTER_LABEL;
use super::resolve::default_subnets;
use super::{DnsType, Document, LoadBalancerType, Manifests, Role};
use crate::error::Result;

/// The flags of `create cluster`. `None` and an empty list stand for the flag's default.
#[derive(Debug, Clone, Default)]
pub struct ClusterOptions {
    pub name: String,
    /// The state store's URL with the cluster's name.
    pub config_base: Option<String>,
    /// The caller takes the default from the channel.
    pub kubernetes_version: String,
    pub channel: Option<String>,
    pub zones: Vec<String>,
    pub control_plane_zones: Vec<String>,
    pub control_plane: ServerOptions,
    pub nodes: ServerOptions,
    /// For every role that has none of its own.
    pub image: Option<String>,
    pub bastion: bool,
    pub bastion_image: Option<String>,
    /// `--topology private`.
    pub private: bool,
    pub associate_public_ip: Option<bool>,
    pub dns: Option<DnsType>,
    pub dns_zone: Option<String>,
    pub api_public_name: Option<String>,
    pub api_load_balancer: Option<LoadBalancerType>,
    /// The type was given, and empty.
    pub wants_no_balancer: bool,
    pub external_network: Option<String>,
    pub external_subnet: Option<String>,
    pub dns_servers: Option<String>,
    /// Without a type, it also says whether the API has a balancer. By default it has one when any
    /// flag refers to balancers, or when the topology is private.
    pub octavia: Option<bool>,
    pub octavia_provider: Option<String>,
    pub floating_subnet: Option<String>,
    pub ignore_volume_zone: bool,
    pub network_id: Option<String>,
    pub network_cidr: Option<String>,
    /// Ids of existing subnets, in the order of the zones.
    pub subnets: Vec<String>,
    pub utility_subnets: Vec<String>,
    pub networking: Option<String>,
    pub admin_access: Vec<String>,
    pub ssh_access: Vec<String>,
    pub etcd_clusters: Vec<String>,
    pub etcd_storage_type: Option<String>,
    /// `key=value` each.
    pub cloud_labels: Vec<String>,
    /// `Name`, `+Name` or `-Name` each.
    pub feature_gates: Vec<String>,
    pub authorization: Option<String>,
}

/// The `--node-*` or the `--control-plane-*` flags.
#[derive(Debug, Clone, Default)]
pub struct ServerOptions {
    pub count: Option<u32>,
    pub size: Option<String>,
    pub image: Option<String>,
    pub volume_size: Option<u32>,
    pub volume_type: Option<String>,
    pub security_groups: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct GroupOptions {
    pub name: String,
    pub role: Role,
    pub subnets: Vec<String>,
    pub zones: Vec<String>,
}

/// A new group. Its image and flavor are those of a group that the cluster has already.
pub fn group(manifests: &Manifests, options: &GroupOptions) -> Result<Document> {
    let GroupOptions { name, role, subnets, zones } = options;
    let view = manifests.view()?;
    let peer = view.groups.iter().find(|group| group.role == *role);
    let mut subnets = subnets.clone();
    if subnets.is_empty() {
        subnets = default_subnets(&view.cluster, *role, zones);
        if *role == Role::ControlPlane {
            subnets.truncate(1);
        }
    }
    let spec = json!({
        "machineType": peer.and_then(|peer| peer.machine_type.as_ref()),
        "subnets": subnets,
        "zones": zones,
    });
    let image = peer.or(view.groups.last()).map_or("", |group| &group.image);
    let size = if *role == Role::Node { 2 } else { 1 };
    Ok(group_document(manifests.name(), name, *role, size, image, spec))
}

fn group_document(
    cluster: &str,
    name: &str,
    role: Role,
    size: usize,
    image: &str,
    spec: Value,
) -> Document {
    let mut spec = compact(spec);
    spec["role"] = if role == Role::ControlPlane { "Master".into() } else { json!(role) };
    spec["image"] = image.into();
    (spec["minSize"], spec["maxSize"]) = (size.into(), size.into());
    if role != Role::Bastion {
        spec["nodeLabels"] = json!({"kops.k8s.io/instancegroup": name});
    }
    let metadata = json!({"name": name, "labels": {CLUSTER_LABEL: cluster}});
    let mut group = Document::new("InstanceGroup", metadata, spec);
    if role == Role::Node {
        spread(&mut group, None);
    }
    group
}

/// Asks for different hosts as far as there are any: a project cannot tell how many a zone has, and
/// kops's default would stop the group there. Groups with one `shared` name count as one.
fn spread(group: &mut Document, shared: Option<&str>) {
    group.value_mut()["metadata"]["annotations"] = compact(json!({
        "openstack.kops.io/serverGroupAffinity": "soft-anti-affinity",
        "openstack.kops.io/serverGroupName": shared,
    }));
}

/// Drops the nulls and empty lists that stand for flags not given.
fn compact(value: Value) -> Value {
    let given = |value: &Value| !value.is_null() && !value.as_array().is_some_and(Vec::is_empty);
    match value {
        Value::Object(map) => {
            map.into_iter().filter(|(_, v)| given(v)).map(|(k, v)| (k, compact(v))).collect()
        }
        Value::Array(items) => items.into_iter().map(compact).collect(),
        other => other,
    }
}
