//! `spec.networking`: the pod network.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::{Quantity, apply, block};

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("refused" = "kubenet kuberouter kindnet kopeio weave canal romana classic external"))]
#[schemars(extend("foreign" = "amazonvpc gce lyftvpc"))]
pub enum Networking {
    /// Calico, from its published manifest.
    Calico(Box<Calico>),
    /// Cilium, from its chart.
    Cilium(Box<Cilium>),
    /// Flannel, from its published manifest.
    Flannel(Flannel),
    /// Your own, brought through `addons`.
    #[default]
    Cni(OwnCni),
}

impl Networking {
    /// The key under `spec.networking`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Calico(_) => "calico",
            Self::Cilium(_) => "cilium",
            Self::Flannel(_) => "flannel",
            Self::Cni(_) => "cni",
        }
    }

    /// The version that the spec pins, and the hash of its download.
    pub fn pin(&self) -> (Option<&str>, Option<&str>) {
        match self {
            Self::Calico(it) => (it.version.as_deref(), it.hash.as_deref()),
            Self::Cilium(it) => (it.version.as_deref(), it.hash.as_deref()),
            Self::Flannel(it) => (it.version.as_deref(), it.hash.as_deref()),
            Self::Cni(_) => (None, None),
        }
    }
}

#[apply(block)]
#[schemars(extend("foreign" = "usesSecondaryIP"))]
pub struct OwnCni {}

#[apply(block)]
#[schemars(extend("ignored" = "disableTxChecksumOffloading"))]
pub struct Flannel {
    /// An upstream release. One that the channel does not list needs `hash`.
    pub version: Option<String>,
    /// The SHA-256 of that release's manifest.
    pub hash: Option<String>,
    /// Default: `udp`.
    pub backend: FlannelBackend,
    pub iptables_resync_seconds: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FlannelBackend {
    #[default]
    Udp,
    Vxlan,
}

#[apply(block)]
#[schemars(extend("foreign" = "awsSrcDstCheck"))]
#[schemars(extend("ignored" = "majorVersion ipv6AutoDetectionMethod"))]
pub struct Calico {
    /// An upstream release. One that the channel does not list needs `hash`.
    pub version: Option<String>,
    /// The SHA-256 of that release's manifest.
    pub hash: Option<String>,
    /// The host to pull its images from.
    pub registry: Option<String>,
    /// Default: `ipip`.
    pub encapsulation_mode: Encapsulation,
    /// Default: `Always`.
    #[schemars(extend("enum" = ["Always", "CrossSubnet", "Never"]))]
    pub ipip_mode: Option<String>,
    /// Default: `Always`.
    #[schemars(extend("enum" = ["Always", "CrossSubnet", "Never"]))]
    pub vxlan_mode: Option<String>,
    pub cross_subnet: bool,
    pub mtu: Option<u32>,
    #[serde(rename = "allowIPForwarding")]
    pub allow_ip_forwarding: bool,
    pub bpf_enabled: bool,
    #[schemars(extend("enum" = ["Tunnel", "DSR"]))]
    pub bpf_external_service_mode: Option<String>,
    pub bpf_kube_proxy_iptables_cleanup_enabled: bool,
    #[schemars(extend("enum" = ["Off", "Info", "Debug"]))]
    pub bpf_log_level: Option<String>,
    #[schemars(extend("enum" = ["insert", "append"]))]
    pub chain_insert_mode: Option<String>,
    pub cpu_request: Option<Quantity>,
    /// Default: `kubernetes-internal-ip`.
    pub ipv4_auto_detection_method: Option<String>,
    #[schemars(extend("enum" = ["Auto", "Legacy", "NFT"]))]
    pub iptables_backend: Option<String>,
    pub nftables_mode: Option<String>,
    pub log_severity_screen: Option<String>,
    pub prometheus_metrics_enabled: bool,
    pub prometheus_metrics_port: Option<u16>,
    pub prometheus_go_metrics_enabled: bool,
    pub prometheus_process_metrics_enabled: bool,
    pub typha_replicas: u32,
    pub typha_prometheus_metrics_enabled: bool,
    pub typha_prometheus_metrics_port: Option<u16>,
    pub wireguard_enabled: bool,
}

impl Calico {
    /// Which packets are wrapped. Neutron drops those from pod addresses, so by default all are.
    pub fn mode(&self) -> &str {
        let chosen = match self.encapsulation_mode {
            Encapsulation::Ipip => &self.ipip_mode,
            Encapsulation::Vxlan => &self.vxlan_mode,
        };
        chosen.as_deref().unwrap_or(if self.cross_subnet { "CrossSubnet" } else { "Always" })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encapsulation {
    #[default]
    Ipip,
    Vxlan,
}

#[apply(block)]
#[schemars(extend("ignored" = "accessLog agentLabels allowLocalhost autoIpv6NodeRoutes bpfRoot containerRuntime \
    containerRuntimeEndpoint debugVerbose device disableConntrack disableIpv4 \
    disableK8sServices enableTracing envoyLog ipv4ClusterCidrMaskSize ipv4Node ipv4Range \
    ipv4ServiceRange ipv6ClusterAllocCidr ipv6Node ipv6Range ipv6ServiceRange \
    k8sApiServer k8sKubeconfigPath keepBpfTemplates keepConfig labelPrefixFile labels lb \
    libDir logDriver logOpt logstash logstashAgent logstashProbeTimer nat46Range pprof \
    prefilterDevice prometheusServeAddr restore singleClusterRoute socketPath stateDir \
    tracePayloadlen enableipv6 enableipv4 containerRuntimeLabels removeCbrBridge \
    restartPods reconfigureKubelet nodeInitBootstrapFile cniBinPath \
    sidecarIstioProxyImage toFqdnsEnablePoller enableRemoteNodeIdentity \
    disableCNPStatusUpdates IPTablesRulesNoinstall"))]
#[schemars(extend("refused" = "etcdManaged"))]
pub struct Cilium {
    /// An upstream release. One that the channel does not list needs `hash`.
    pub version: Option<String>,
    /// The SHA-256 of that release's chart.
    pub hash: Option<String>,
    /// The host to pull its images from.
    pub registry: Option<String>,
    pub cpu_request: Option<Quantity>,
    pub memory_request: Option<Quantity>,
    /// Default: `vxlan`.
    pub tunnel: Tunnel,
    #[schemars(extend("enum" = ["kubernetes", "cluster-pool"]))]
    pub ipam: Option<String>,
    /// Cilium replaces kube-proxy.
    pub enable_node_port: bool,
    pub enable_encryption: bool,
    pub encryption_type: EncryptionType,
    pub node_encryption: bool,
    /// Needs cert-manager.
    pub hubble: Hubble,
    pub ingress: CiliumIngress,
    #[serde(rename = "gatewayAPI")]
    pub gateway_api: CiliumGateway,
    pub enable_prometheus_metrics: bool,
    pub agent_prometheus_port: Option<u16>,
    pub metrics: Vec<String>,
    pub debug: bool,
    pub chaining_mode: Option<String>,
    pub cni_exclusive: Option<bool>,
    pub cluster_name: Option<String>,
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<u8>,
    /// Default: `true` with `tunnel: disabled`.
    pub auto_direct_node_routes: Option<bool>,
    #[serde(rename = "disableEndpointCRD")]
    pub disable_endpoint_crd: bool,
    pub disable_masquerade: Option<bool>,
    #[schemars(extend("enum" = ["default", "always", "never"]))]
    pub enable_policy: Option<String>,
    pub enable_l7_proxy: Option<bool>,
    pub enable_local_redirect_policy: Option<bool>,
    #[serde(rename = "enableBPFMasquerade")]
    pub enable_bpf_masquerade: Option<bool>,
    pub enable_endpoint_health_checking: Option<bool>,
    pub enable_host_firewall: Option<bool>,
    pub enable_host_reachable_services: bool,
    pub enable_service_topology: bool,
    pub enable_unreachable_routes: Option<bool>,
    #[schemars(extend("enum" = ["crd"]))]
    pub identity_allocation_mode: Option<String>,
    pub identity_change_grace_period: Option<String>,
    pub monitor_aggregation: Option<String>,
    #[serde(rename = "preallocateBPFMaps")]
    pub preallocate_bpf_maps: bool,
    #[schemars(extend("enum" = ["refused", "nameError"]))]
    pub to_fqdns_dns_reject_response_code: Option<String>,
    #[serde(rename = "bpfCTGlobalTCPMax")]
    #[schemars(range(min = 1024, max = 16_777_216))]
    pub bpf_ct_global_tcp_max: Option<u32>,
    #[serde(rename = "bpfCTGlobalAnyMax")]
    #[schemars(range(min = 1024, max = 16_777_216))]
    pub bpf_ct_global_any_max: Option<u32>,
    #[serde(rename = "bpfLBAlgorithm")]
    #[schemars(extend("enum" = ["random", "maglev"]))]
    pub bpf_lb_algorithm: Option<String>,
    #[serde(rename = "bpfLBMaglevTableSize")]
    #[schemars(extend("enum" = ["251", "509", "1021", "2039", "4093", "8191", "16381", "32749", "65521", "131071"]))]
    pub bpf_lb_maglev_table_size: Option<String>,
    #[serde(rename = "bpfNATGlobalMax")]
    #[schemars(range(min = 1024, max = 16_777_216))]
    pub bpf_nat_global_max: Option<u32>,
    pub bpf_neigh_global_max: Option<u32>,
    pub bpf_policy_map_max: Option<u32>,
    #[serde(rename = "bpfLBMapMax")]
    pub bpf_lb_map_max: Option<u32>,
    #[serde(rename = "bpfLBSock")]
    pub bpf_lb_sock: bool,
    #[serde(rename = "bpfLBSockHostNSOnly")]
    pub bpf_lb_sock_host_ns_only: bool,
    pub agent_pod_annotations: BTreeMap<String, String>,
    pub operator_pod_annotations: BTreeMap<String, String>,
    /// Further entries of Cilium's ConfigMap.
    pub extra_config: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Tunnel {
    #[default]
    Vxlan,
    Geneve,
    Disabled,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EncryptionType {
    #[default]
    Ipsec,
    Wireguard,
}

#[apply(block)]
pub struct Hubble {
    pub enabled: bool,
    pub metrics: Vec<String>,
}

#[apply(block)]
pub struct CiliumIngress {
    pub enabled: bool,
    pub enforce_https: Option<bool>,
    pub enable_secrets_sync: Option<bool>,
    pub load_balancer_annotation_prefixes: Option<String>,
    #[schemars(extend("enum" = ["shared", "dedicated"]))]
    pub default_load_balancer_mode: Option<String>,
    pub shared_load_balancer_service_name: Option<String>,
}

#[apply(block)]
pub struct CiliumGateway {
    pub enabled: bool,
    pub enable_secrets_sync: Option<bool>,
}
