//! The `spec` of a Cluster.

use std::collections::BTreeMap;

use ipnet::{IpNet, Ipv4Net};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::*;

#[apply(block)]
#[schemars(extend("foreign" = "project additionalPolicies externalPolicies DisableSubnetTags karpenter \
    nodeTerminationHandler awsLoadBalancerController podIdentityWebhook warmPool"))]
#[schemars(extend("ignored" = "target gossipConfig dnsControllerGossipConfig serviceAccountIssuerDiscovery \
    masterInternalName configStore keyStore secretStore additionalNetworkCIDRs"))]
#[schemars(extend("refused" = "nodeAuthorization docker isolateMasters"))]
pub struct Cluster {
    /// `metadata.name`.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub name: String,
    /// Only `openstack`.
    #[schemars(extend("enum" = ["openstack"]))]
    pub cloud_provider: Option<String>,
    /// Required; 1.30 or later. Without a patch number, the channel picks one.
    pub kubernetes_version: KubernetesVersion,
    /// Where versions come from: `stable` (the default), or a URL.
    pub channel: String,
    /// Where kops kept the cluster. The state store in use decides; this is only compared with it.
    pub config_base: Option<String>,
    /// Refuse `delete cluster` and `restore cluster`. It holds as soon as it is stored.
    pub deletion_protection: bool,
    /// Only `containerd`.
    #[schemars(extend("enum" = ["containerd"]))]
    pub container_runtime: Option<String>,
    /// The router, balancers, volumes and other settings of OpenStack.
    pub cloud_config: CloudConfig,
    /// Metadata for servers and etcd volumes.
    pub cloud_labels: BTreeMap<String, String>,
    /// Made for AWS.
    pub iam: Iam,
    /// An existing network, to use in place of making one.
    #[serde(rename = "networkID")]
    pub network_id: Option<String>,
    /// The range that subnets lie in. Absent only when every subnet exists already.
    #[serde(rename = "networkCIDR")]
    #[schemars(with = "Option<Ipv4Cidr>")]
    pub network_cidr: Option<Ipv4Net>,
    /// The subnets to make, or to use.
    pub subnets: Vec<Subnet>,
    /// Whether the API gets DNS records.
    pub topology: Topology,
    /// The Designate zone for the API's records. Default: the longest that contains their name.
    pub dns_zone: Option<String>,
    /// How the Kubernetes API is reached.
    pub api: Api,
    /// The API's DNS name for clients, if not `api.<name>`.
    pub master_public_name: Option<String>,
    /// Further names and addresses for the API's certificate.
    pub additional_sans: Vec<String>,
    /// Who may reach the Kubernetes API.
    #[schemars(with = "Vec<AccessCidr>")]
    pub kubernetes_api_access: Vec<IpNet>,
    /// Who may reach port 22 of the bastion, or of all servers without one.
    #[schemars(with = "Vec<AccessCidr>")]
    pub ssh_access: Vec<IpNet>,
    /// Who may reach the node ports.
    #[schemars(with = "Vec<AccessCidr>")]
    pub node_port_access: Vec<IpNet>,
    /// A key pair of yours, to use in place of the stored SSH key. With `""`, none needs to be stored.
    pub ssh_key_name: Option<String>,
    /// `sshKeyName` is empty.
    #[serde(skip)]
    pub needs_no_ssh_key: bool,
    /// The range that the default pod and Service ranges are cut from. Default: `100.64.0.0/10`.
    #[serde(rename = "nonMasqueradeCIDR")]
    #[schemars(with = "Ipv4Cidr")]
    pub non_masquerade_cidr: Ipv4Net,
    /// The pods' addresses. Default: the upper half of `nonMasqueradeCIDR`.
    #[serde(rename = "podCIDR")]
    #[schemars(with = "Ipv4Cidr")]
    pub pod_cidr: Ipv4Net,
    /// The Services' addresses. Default: the first eighth of `nonMasqueradeCIDR`.
    #[serde(rename = "serviceClusterIPRange")]
    #[schemars(with = "Ipv4Cidr")]
    pub service_cluster_ip_range: Ipv4Net,
    /// Default: `cluster.local`.
    #[serde(rename = "clusterDNSDomain")]
    pub cluster_dns_domain: String,
    /// The pod network. A live cluster cannot change it.
    pub networking: Networking,
    /// `main`, and optionally `events`.
    pub etcd_clusters: Vec<EtcdCluster>,
    /// kops's authenticators. For OIDC or a webhook, use `kubeAPIServer`.
    pub authentication: Authentication,
    /// Default: `rbac`.
    pub authorization: Authorization,
    /// Use the secret `encryptionconfig`. Secrets are encrypted either way.
    pub encryption_config: bool,
    /// The API server's flags, by kops's names.
    #[serde(rename = "kubeAPIServer")]
    #[schemars(schema_with = "components::api_server")]
    pub kube_api_server: Settings,
    /// The controller manager's flags.
    #[schemars(schema_with = "components::controller_manager")]
    pub kube_controller_manager: Settings,
    /// The scheduler's flags.
    #[schemars(schema_with = "components::scheduler")]
    pub kube_scheduler: Settings,
    /// The `KubeSchedulerConfiguration` that is stored with the cluster.
    #[serde(skip)]
    pub scheduler_configuration: Option<serde_json::Value>,
    /// Settings of kube-proxy.
    #[schemars(schema_with = "components::proxy")]
    pub kube_proxy: Settings,
    /// Settings of the OpenStack cloud controller.
    #[schemars(schema_with = "components::cloud_controller")]
    pub cloud_controller_manager: Settings,
    /// The workers' kubelet. Control planes take only `taints` from it.
    #[schemars(schema_with = "components::kubelet")]
    pub kubelet: Settings,
    /// The control planes' kubelet.
    #[schemars(schema_with = "components::kubelet")]
    pub master_kubelet: Settings,
    /// Settings of containerd, for every group.
    pub containerd: Containerd,
    /// Mirrors for programs and images.
    pub assets: Assets,
    /// An HTTP proxy for the servers.
    pub egress_proxy: Option<EgressProxy>,
    /// Files to write on the servers.
    pub file_assets: Vec<FileAsset>,
    /// systemd units, started with the kubelet at every boot.
    pub hooks: Vec<Hook>,
    /// `key=value` lines, applied after kopstack's own.
    pub sysctl_parameters: Vec<String>,
    /// Packages for cloud-init to install.
    pub packages: Vec<String>,
    /// How the servers keep time.
    pub ntp: Ntp,
    /// `external` turns off the image's automatic updates.
    pub update_policy: UpdatePolicy,
    /// Let the cloud controller and the CSI driver trust the server's CA certificates.
    pub use_host_certificates: bool,
    /// How servers are replaced, unless their group says otherwise.
    pub rolling_update: RollingUpdate,
    /// Kubernetes' cluster-autoscaler, which sizes the groups of workers by their pods.
    pub cluster_autoscaler: ClusterAutoscaler,
    /// The repair of workers that are deleted, stopped or not Ready.
    pub auto_repair: AutoRepair,
    /// Add-ons of your own.
    pub addons: Vec<Addon>,
    /// Settings of CoreDNS.
    #[serde(rename = "kubeDNS")]
    pub kube_dns: KubeDns,
    /// The metrics-server add-on.
    pub metrics_server: MetricsServer,
    /// The cert-manager add-on.
    pub cert_manager: CertManager,
    /// Snapshots of persistent volumes.
    pub snapshot_controller: SnapshotController,
    /// The node-problem-detector add-on.
    pub node_problem_detector: NodeProblemDetector,
    /// Not needed: kopstack writes the API's records itself.
    pub external_dns: ExternalDns,
}

impl Cluster {
    pub fn openstack(&self) -> &OpenStack {
        &self.cloud_config.openstack
    }

    pub fn has_kube_proxy(&self) -> bool {
        let is_replaced = matches!(&self.networking, Networking::Cilium(it) if it.enable_node_port);
        self.kube_proxy.flag("enabled").unwrap_or(!is_replaced)
    }

    /// Whether the control planes make and delete workers.
    pub fn manages_workers(&self) -> bool {
        self.cluster_autoscaler.enabled || self.auto_repair.enabled
    }

    /// The first and the last port that Services get on the nodes.
    pub fn node_ports(&self) -> (u16, u16) {
        let given = self.kube_api_server.text("serviceNodePortRange");
        given.and_then(port_range).unwrap_or((30000, 32767))
    }
}

#[apply(block)]
#[schemars(extend("foreign" = "allowContainerRegistry permissionsBoundary useServiceAccountExternalPermissions \
    serviceAccountExternalPermissions legacy"))]
pub struct Iam {}

#[apply(block)]
#[schemars(extend("foreign" = "aws"))]
#[schemars(extend("refused" = "kopeio"))]
pub struct Authentication {}

#[derive(Debug, Clone, Copy, PartialEq, Eq, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Authorization {
    #[default]
    Rbac {},
    AlwaysAllow {},
}

#[apply(block)]
#[schemars(extend("foreign" = "region egress publicIP additionalRoutes"))]
#[schemars(extend("ignored" = "ipv6CIDR"))]
pub struct Subnet {
    /// What instance groups call it.
    pub name: String,
    /// Where its servers run. Default: the name without `utility-`.
    pub zone: String,
    /// Default: cut from `networkCIDR`. Absent only when the subnet has an `id`.
    #[schemars(with = "Option<Ipv4Cidr>")]
    pub cidr: Option<Ipv4Net>,
    /// An existing Neutron subnet.
    pub id: Option<String>,
    /// Servers on `Public` (the default) and `Utility` subnets get floating IPs.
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

#[apply(block)]
#[schemars(extend("ignored" = "masters nodes"))]
pub struct Topology {
    /// The API's records in Designate.
    pub dns: Dns,
    /// A bastion is an instance group with that role.
    pub bastion: Bastion,
}

#[apply(block)]
pub struct Dns {
    /// `None` makes no records. Default: `Public`.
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

#[apply(block)]
#[schemars(extend("ignored" = "bastionPublicName idleTimeoutSeconds loadBalancer"))]
pub struct Bastion {}

/// Unset fields of a group are taken from the cluster by `resolve`.
#[apply(block)]
pub struct RollingUpdate {
    /// With `false`, a rolling update only taints the old nodes.
    pub drain_and_terminate: Option<bool>,
    /// How many workers are replaced at once, besides the surge. Default: 1, or 0 with a surge.
    pub max_unavailable: Option<Amount>,
    /// How many extra workers are ready before the first old one is drained. Default: 0.
    pub max_surge: Option<Amount>,
}
