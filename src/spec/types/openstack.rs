//! `spec.cloudConfig`.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FloatingIpPool, GoDuration, SecurityGroupRules};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "vSphereUsername vSpherePassword vSphereServer vSphereDatacenter vSphereResourcePool \
    vSphereDatastore vSphereCoreDNSServer"))]
#[schemars(extend("refused" = "multizone nodeTags nodeInstancePrefix nodeIPFamilies gceServiceAccount \
    gceUseStartupScript disableSecurityGroupIngress elbSecurityGroup \
    nlbSecurityGroupMode useIPBasedNodeNames spotinstProduct spotinstOrientation azure \
    awsEBSCSIDriver gcpPDCSIDriver"))]
pub struct CloudConfig {
    /// `resolve` folds this into `openstack.blockStorage.createStorageClass`.
    pub manage_storage_classes: Option<bool>,
    pub openstack: OpenStack,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenStack {
    /// Absent: no router and no floating IPs.
    pub router: Option<Router>,
    /// Absent: no balancers, for the API or for Services.
    pub loadbalancer: Option<Octavia>,
    pub monitor: Option<Monitor>,
    pub block_storage: BlockStorage,
    pub network: Network,
    pub metadata: ServerMetadata,
    pub insecure_skip_verify: bool,
    #[serde(rename = "floatingIPPools")]
    pub floating_ip_pools: Vec<FloatingIpPool>,
    pub security_group_rules: SecurityGroupRules,
    pub tags: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Router {
    /// The id or name of a router that exists, to use in place of making one.
    pub id: Option<String>,
    pub external_network: Option<String>,
    pub external_subnet: Option<String>,
    /// Comma-separated; see [`Router::name_servers`].
    pub dns_servers: Option<String>,
    pub availability_zone_hints: Vec<String>,
}

impl Router {
    pub fn name_servers(&self) -> Vec<IpAddr> {
        let listed = self.dns_servers.iter().flat_map(|list| list.split(','));
        listed.filter_map(|address| address.trim().parse().ok()).collect()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "subnetID"))]
pub struct Octavia {
    /// `false` prefers Neutron LBaaS v2, and absence Octavia; either takes what the cloud has.
    pub use_octavia: Option<bool>,
    pub provider: Option<String>,
    #[schemars(extend("enum" = ["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"]))]
    pub method: Option<String>,
    pub floating_network: Option<String>,
    #[serde(rename = "floatingNetworkID")]
    pub floating_network_id: Option<String>,
    pub floating_subnet: Option<String>,
    #[serde(rename = "flavorID")]
    pub flavor_id: Option<String>,
    pub manage_security_groups: Option<bool>,
    pub enable_ingress_hostname: bool,
    pub ingress_hostname_suffix: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Monitor {
    pub delay: Option<GoDuration>,
    pub timeout: Option<GoDuration>,
    pub max_retries: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BlockStorage {
    /// Cinder has served only v3 since Xena.
    #[serde(rename = "bs-version")]
    #[schemars(extend("enum" = ["v3", "v2", "auto"]))]
    pub bs_version: Option<String>,
    #[serde(rename = "ignore-volume-az")]
    pub ignore_volume_az: bool,
    #[serde(rename = "ignore-volume-microversion")]
    pub ignore_volume_microversion: bool,
    #[serde(rename = "override-volume-az")]
    pub override_volume_az: Option<String>,
    pub create_storage_class: bool,
    pub csi_plugin_image: Option<String>,
    pub csi_topology_support: bool,
    pub cluster_name: Option<String>,
    pub metrics_enabled: bool,
}

impl Default for BlockStorage {
    fn default() -> Self {
        Self {
            bs_version: None,
            ignore_volume_az: false,
            ignore_volume_microversion: false,
            override_volume_az: None,
            create_storage_class: true,
            csi_plugin_image: None,
            csi_topology_support: false,
            cluster_name: None,
            metrics_enabled: false,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    pub availability_zone_hints: Vec<String>,
    pub ipv6_support_disabled: bool,
    pub public_network_names: Vec<String>,
    pub internal_network_names: Vec<String>,
    pub address_sort_order: Option<String>,
    /// Absent: the cloud's choice.
    #[schemars(range(min = 576))]
    pub mtu: Option<u16>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerMetadata {
    pub config_drive: bool,
}
