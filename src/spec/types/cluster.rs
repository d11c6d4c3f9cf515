//! The `spec` of a Cluster.

use std::collections::BTreeMap;

use ipnet::{IpNet, Ipv4Net};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::*;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "project additionalPolicies externalPolicies DisableSubnetTags target gossipConfig \
    dnsControllerGossipConfig karpenter serviceAccountIssuerDiscovery masterInternalName \
    configStore keyStore secretStore ntp"))]
#[schemars(extend("refused" = "clusterAutoscaler nodeTerminationHandler awsLoadBalancerController \
    podIdentityWebhook warmPool nodeAuthorization docker additionalNetworkCIDRs \
    isolateMasters"))]
pub struct Cluster {
    /// `metadata.name`.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub name: String,
    #[schemars(extend("enum" = ["openstack"]))]
    pub cloud_provider: Option<String>,
    pub kubernetes_version: KubernetesVersion,
    /// `stable` unless given.
    pub channel: String,
    /// Where kops kept the cluster. The state store in use decides; this is only compared with it.
    pub config_base: Option<String>,
    #[schemars(extend("enum" = ["containerd"]))]
    pub container_runtime: Option<String>,
    pub cloud_config: CloudConfig,
    pub cloud_labels: BTreeMap<String, String>,
    pub iam: Iam,
    #[serde(rename = "networkID")]
    pub network_id: Option<String>,
    /// Absent only when every subnet exists already.
    #[serde(rename = "networkCIDR")]
    #[schemars(with = "Option<Ipv4Cidr>")]
    pub network_cidr: Option<Ipv4Net>,
    pub subnets: Vec<Subnet>,
    pub topology: Topology,
    pub dns_zone: Option<String>,
    pub api: Api,
    /// The API's DNS name for clients, if not `api.<name>`.
    pub master_public_name: Option<String>,
    pub additional_sans: Vec<String>,
    #[schemars(with = "Vec<AccessCidr>")]
    pub kubernetes_api_access: Vec<IpNet>,
    #[schemars(with = "Vec<AccessCidr>")]
    pub ssh_access: Vec<IpNet>,
    #[schemars(with = "Vec<AccessCidr>")]
    pub node_port_access: Vec<IpNet>,
    pub ssh_key_name: Option<String>,
    #[serde(rename = "nonMasqueradeCIDR")]
    #[schemars(with = "Ipv4Cidr")]
    pub non_masquerade_cidr: Ipv4Net,
    #[serde(rename = "podCIDR")]
    #[schemars(with = "Ipv4Cidr")]
    pub pod_cidr: Ipv4Net,
    #[serde(rename = "serviceClusterIPRange")]
    #[schemars(with = "Ipv4Cidr")]
    pub service_cluster_ip_range: Ipv4Net,
    #[serde(rename = "clusterDNSDomain")]
    pub cluster_dns_domain: String,
    pub networking: Networking,
    pub etcd_clusters: Vec<EtcdCluster>,
    pub authentication: Authentication,
    pub authorization: Authorization,
    pub encryption_config: bool,
    #[serde(rename = "kubeAPIServer")]
    #[schemars(schema_with = "components::api_server")]
    pub kube_api_server: Settings,
    #[schemars(schema_with = "components::controller_manager")]
    pub kube_controller_manager: Settings,
    #[schemars(schema_with = "components::scheduler")]
    pub kube_scheduler: Settings,
    #[schemars(schema_with = "components::proxy")]
    pub kube_proxy: Settings,
    #[schemars(schema_with = "components::cloud_controller")]
    pub cloud_controller_manager: Settings,
    #[schemars(schema_with = "components::kubelet")]
    pub kubelet: Settings,
    #[schemars(schema_with = "components::kubelet")]
    pub master_kubelet: Settings,
    pub containerd: Containerd,
    pub assets: Assets,
    pub egress_proxy: Option<EgressProxy>,
    pub file_assets: Vec<FileAsset>,
    pub hooks: Vec<Hook>,
    pub sysctl_parameters: Vec<String>,
    pub packages: Vec<String>,
    pub update_policy: UpdatePolicy,
    pub use_host_certificates: bool,
    pub rolling_update: RollingUpdate,
    pub addons: Vec<Addon>,
    #[serde(rename = "kubeDNS")]
    pub kube_dns: KubeDns,
    pub metrics_server: MetricsServer,
    pub cert_manager: CertManager,
    pub snapshot_controller: Unbundled,
    pub node_problem_detector: Unbundled,
    pub external_dns: ExternalDns,
}

impl Cluster {
    pub fn openstack(&self) -> &OpenStack {
        &self.cloud_config.openstack
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "allowContainerRegistry permissionsBoundary useServiceAccountExternalPermissions \
    serviceAccountExternalPermissions"))]
#[schemars(extend("refused" = "legacy"))]
pub struct Iam {}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "aws"))]
#[schemars(extend("refused" = "kopeio"))]
pub struct Authentication {}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Authorization {
    Rbac {},
    AlwaysAllow {},
}

impl Default for Authorization {
    fn default() -> Self {
        Self::Rbac {}
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "region ipv6CIDR egress publicIP additionalRoutes"))]
pub struct Subnet {
    pub name: String,
    /// Unless given, the name without `utility-`, which is where kops puts the servers.
    pub zone: String,
    /// Given, or cut from `networkCIDR`. Absent only when the subnet has an `id`.
    #[schemars(with = "Option<Ipv4Cidr>")]
    pub cidr: Option<Ipv4Net>,
    /// An existing Neutron subnet.
    pub id: Option<String>,
    #[serde(rename = "type")]
    pub kind: SubnetType,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SubnetType {
    #[default]
    Public,
    Private,
    Utility,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "masters nodes"))]
pub struct Topology {
    pub dns: Dns,
    pub bastion: Bastion,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Dns {
    #[serde(rename = "type")]
    pub kind: DnsType,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DnsType {
    #[default]
    Public,
    Private,
    None,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "bastionPublicName idleTimeoutSeconds loadBalancer"))]
pub struct Bastion {}

/// Unset fields of a group are taken from the cluster by `resolve`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RollingUpdate {
    pub drain_and_terminate: Option<bool>,
    pub max_unavailable: Option<Amount>,
    pub max_surge: Option<Amount>,
}
