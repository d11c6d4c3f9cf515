//! Settings of the bundled add-ons.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use super::{Quantity, apply, block};

#[apply(block)]
pub struct Addon {
    /// The URL of Kubernetes YAML, or of a kops add-on index.
    pub manifest: String,
}

#[apply(block)]
#[schemars(extend("ignored" = "cacheMaxSize cacheMaxConcurrent cpaImage image replicas"))]
pub struct KubeDns {
    /// Only `CoreDNS`.
    #[schemars(extend("enum" = ["CoreDNS"]))]
    pub provider: Option<String>,
    /// `clusterDNSDomain` unless given.
    pub domain: String,
    /// Address 10 of the service range unless given.
    #[serde(rename = "serverIP")]
    #[default(Ipv4Addr::UNSPECIFIED)]
    pub server_ip: Ipv4Addr,
    /// In place of the channel's image.
    #[serde(rename = "coreDNSImage")]
    pub core_dns_image: Option<String>,
    /// A whole Corefile, in place of kopstack's.
    pub external_core_file: Option<String>,
    /// Name servers, by domain.
    pub stub_domains: BTreeMap<String, Vec<String>>,
    /// Name servers for all other domains.
    pub upstream_nameservers: Vec<String>,
    pub cpu_request: Option<Quantity>,
    pub memory_request: Option<Quantity>,
    pub memory_limit: Option<Quantity>,
    pub tolerations: Vec<serde_json::Value>,
    pub affinity: Option<serde_json::Value>,
    pub pod_annotations: BTreeMap<String, String>,
    /// A DNS cache on each node.
    #[serde(rename = "nodeLocalDNS")]
    pub node_local_dns: NodeLocalDns,
}

#[apply(block)]
pub struct NodeLocalDns {
    pub enabled: bool,
    #[serde(rename = "localIP")]
    #[default(Ipv4Addr::new(169, 254, 20, 10))]
    pub local_ip: Ipv4Addr,
    pub image: Option<String>,
    pub external_core_file: Option<String>,
    pub additional_config: Option<String>,
    #[serde(rename = "forwardToKubeDNS")]
    pub forward_to_kube_dns: bool,
    pub cpu_request: Option<Quantity>,
    pub memory_request: Option<Quantity>,
    pub pod_annotations: BTreeMap<String, String>,
}

#[apply(block)]
pub struct MetricsServer {
    pub enabled: bool,
    pub image: Option<String>,
    /// Do not verify the kubelets' certificates.
    pub insecure: bool,
}

#[apply(block)]
#[schemars(extend("foreign" = "hostedZoneIDs"))]
pub struct CertManager {
    pub enabled: bool,
    /// With `false`, you install it yourself.
    #[default(true)]
    pub managed: bool,
    pub image: Option<String>,
    /// The ClusterIssuer for Ingresses that name none.
    pub default_issuer: Option<String>,
    /// The name servers that DNS-01 challenges are checked with.
    pub nameservers: Vec<String>,
    pub feature_gates: BTreeMap<String, bool>,
}

#[apply(block)]
#[schemars(extend("ignored" = "image cpuRequest cpuLimit memoryRequest memoryLimit"))]
pub struct SnapshotController {
    pub enabled: bool,
    /// With `false`, you install the controller and its definitions yourself.
    #[default(true)]
    pub managed: bool,
    /// Add a default VolumeSnapshotClass.
    pub install_default_class: bool,
}

#[apply(block)]
#[schemars(extend("ignored" = "installDefaultClass"))]
pub struct NodeProblemDetector {
    pub enabled: bool,
    /// In place of the channel's image.
    pub image: Option<String>,
    pub cpu_request: Option<Quantity>,
    pub cpu_limit: Option<Quantity>,
    pub memory_request: Option<Quantity>,
    pub memory_limit: Option<Quantity>,
}

/// kopstack writes the API's records itself, so no DNS controller runs.
#[apply(block)]
#[schemars(extend("ignored" = "disable provider watchIngress watchNamespace priorityClassName"))]
pub struct ExternalDns {}
