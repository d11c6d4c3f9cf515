//! `spec.cloudConfig`.

use std::net::IpAddr;

use super::{FloatingIpPool, GoDuration, SecurityGroupRules, apply, block};

#[apply(block)]
#[schemars(extend("foreign" = "vSphereUsername vSpherePassword vSphereServer vSphereDatacenter vSphereResourcePool \
    vSphereDatastore vSphereCoreDNSServer \
    multizone nodeTags nodeInstancePrefix nodeIPFamilies gceServiceAccount \
    gceUseStartupScript disableSecurityGroupIngress elbSecurityGroup \
    nlbSecurityGroupMode useIPBasedNodeNames spotinstProduct spotinstOrientation azure \
    awsEBSCSIDriver gcpPDCSIDriver"))]
pub struct CloudConfig {
    /// Another name for `openstack.blockStorage.createStorageClass`.
    pub manage_storage_classes: Option<bool>,
    /// Settings of OpenStack.
    pub openstack: OpenStack,
}

#[apply(block)]
pub struct OpenStack {
    /// Absent: no router and no floating IPs.
    pub router: Option<Router>,
    /// Settings of all balancers. In a new cluster without `api.dns`, it also asks for the API's.
    pub loadbalancer: Option<Octavia>,
    /// The pace of the health monitors that Services' balancers get.
    pub monitor: Option<Monitor>,
    /// Settings of Cinder and its CSI driver.
    pub block_storage: BlockStorage,
    /// The cluster's network, and which addresses the cloud controller gives to nodes.
    pub network: Network,
    /// How servers get their user data.
    pub metadata: ServerMetadata,
    /// Do not check the cloud's certificates.
    pub insecure_skip_verify: bool,
    /// Pools that instance groups take floating IPs from.
    #[serde(rename = "floatingIPPools")]
    pub floating_ip_pools: Vec<FloatingIpPool>,
    /// Firewall rules besides kopstack's own.
    pub security_group_rules: SecurityGroupRules,
    /// Tags for the resources that can carry them.
    pub tags: Vec<String>,
}

#[apply(block)]
pub struct Router {
    /// The id or name of a router that exists, to use in place of making one.
    pub id: Option<String>,
    /// The network of its gateway and of the floating IPs, by name or id.
    pub external_network: Option<String>,
    /// The subnet of its gateway. Most clouds let only an admin choose.
    pub external_subnet: Option<String>,
    /// The subnets' name servers, separated by commas.
    pub dns_servers: Option<String>,
    /// Neutron's zones for the router.
    pub availability_zone_hints: Vec<String>,
}

impl Router {
    pub fn name_servers(&self) -> Vec<IpAddr> {
        let listed = self.dns_servers.iter().flat_map(|list| list.split(','));
        listed.filter_map(|address| address.trim().parse().ok()).collect()
    }
}

#[apply(block)]
#[schemars(extend("ignored" = "subnetID"))]
pub struct Octavia {
    /// `false` prefers Neutron LBaaS v2, and absence Octavia; either takes what the cloud has.
    pub use_octavia: Option<bool>,
    /// An Octavia provider, such as `amphora` or `ovn`. Default: one that the cloud has.
    pub provider: Option<String>,
    /// Default: `ROUND_ROBIN`, or `SOURCE_IP_PORT` for OVN.
    #[schemars(extend("enum" = ["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"]))]
    pub method: Option<String>,
    /// The external network for balancers' floating IPs, by name.
    pub floating_network: Option<String>,
    /// The same, by id.
    #[serde(rename = "floatingNetworkID")]
    pub floating_network_id: Option<String>,
    /// A subnet of that network.
    pub floating_subnet: Option<String>,
    /// An Octavia flavor.
    #[serde(rename = "flavorID")]
    pub flavor_id: Option<String>,
    /// Let the cloud controller open node ports for each Service. Default: only for OVN.
    pub manage_security_groups: Option<bool>,
    /// Give Services a host name in place of an address.
    pub enable_ingress_hostname: bool,
    /// The end of that name.
    pub ingress_hostname_suffix: Option<String>,
}

#[apply(block)]
pub struct Monitor {
    pub delay: Option<GoDuration>,
    pub timeout: Option<GoDuration>,
    pub max_retries: Option<u32>,
}

#[apply(block)]
pub struct BlockStorage {
    /// Cinder has served only v3 since Xena.
    #[serde(rename = "bs-version")]
    #[schemars(extend("enum" = ["v3", "v2", "auto"]))]
    pub bs_version: Option<String>,
    /// Let pods use volumes of any zone.
    #[serde(rename = "ignore-volume-az")]
    pub ignore_volume_az: bool,
    /// For a Cinder that lacks microversions.
    #[serde(rename = "ignore-volume-microversion")]
    pub ignore_volume_microversion: bool,
    /// Cinder's zone for the etcd volumes.
    #[serde(rename = "override-volume-az")]
    pub override_volume_az: Option<String>,
    /// Add a default StorageClass. Default: `true`.
    #[default(true)]
    pub create_storage_class: bool,
    /// In place of the chart's image.
    pub csi_plugin_image: Option<String>,
    /// Make each volume in its pod's zone. Default: if Cinder has all the nodes' zones.
    pub csi_topology_support: Option<bool>,
    /// What the driver marks volumes with. Default: the cluster's name.
    pub cluster_name: Option<String>,
    /// Serve the driver's metrics on port 9809.
    pub metrics_enabled: bool,
}

#[apply(block)]
pub struct Network {
    /// Neutron's zones for the network.
    pub availability_zone_hints: Vec<String>,
    /// Leave IPv6 addresses off the nodes.
    pub ipv6_support_disabled: bool,
    /// Networks whose addresses are a node's external ones.
    pub public_network_names: Vec<String>,
    /// Networks whose addresses are a node's internal ones.
    pub internal_network_names: Vec<String>,
    /// CIDRs, separated by commas, whose addresses come first.
    pub address_sort_order: Option<String>,
    /// The MTU of the network. Default: the cloud's.
    #[schemars(range(min = 576))]
    pub mtu: Option<u16>,
}

#[apply(block)]
pub struct ServerMetadata {
    /// Attach a config drive, for clouds without a metadata service.
    pub config_drive: bool,
}
