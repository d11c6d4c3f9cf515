//! The flags that describe a new cluster.

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::spec::generate::{ClusterOptions, FOREIGN_NETWORKS, NETWORKS, ServerOptions};
use crate::spec::{DnsType, LoadBalancerType};
use crate::text::distinct;

#[derive(clap::Args)]
#[command(next_help_heading = "Servers")]
pub struct Servers {
    /// Availability zones; each gets a subnet and a group of workers
    #[arg(long, value_delimiter = ',')]
    zones: Vec<String>,
    /// Glance image of all servers
    #[arg(long)]
    image: Option<String>,
    /// Public key that servers accept [default: ~/.ssh/id_ed25519.pub, ~/.ssh/id_rsa.pub]
    #[arg(long, value_name = "FILE")]
    pub ssh_public_key: Option<String>,
    /// Metadata of all servers
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',')]
    cloud_labels: Vec<String>,
    /// Zones of the control planes
    #[arg(long, alias = "master-zones", value_name = "ZONES", value_delimiter = ',')]
    control_plane_zones: Vec<String>,
    /// Number of control planes [default: one per --control-plane-zones, or 1]
    #[arg(long, alias = "master-count", value_name = "N")]
    control_plane_count: Option<u32>,
    /// Flavor of the control planes
    #[arg(long, alias = "master-size", value_name = "FLAVOR")]
    control_plane_size: Option<String>,
    /// Image of the control planes
    #[arg(long, alias = "master-image", value_name = "IMAGE")]
    control_plane_image: Option<String>,
    /// Further security groups of the control planes
    #[arg(long, alias = "master-security-groups", value_name = "NAMES", value_delimiter = ',')]
    control_plane_security_groups: Vec<String>,
    /// Boot control planes from a volume of this size
    #[arg(long, alias = "master-volume-size", value_name = "GB")]
    control_plane_volume_size: Option<u32>,
    /// Boot control planes from a volume of this type
    #[arg(long, alias = "master-volume-type", value_name = "TYPE")]
    control_plane_volume_type: Option<String>,
    /// Number of workers [default: one per zone]
    #[arg(long, value_name = "N")]
    node_count: Option<u32>,
    /// Flavor of the workers
    #[arg(long, value_name = "FLAVOR")]
    node_size: Option<String>,
    /// Image of the workers
    #[arg(long, value_name = "IMAGE")]
    node_image: Option<String>,
    /// Further security groups of the workers
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    node_security_groups: Vec<String>,
    /// Boot workers from a volume of this size
    #[arg(long, value_name = "GB")]
    node_volume_size: Option<u32>,
    /// Boot workers from a volume of this type
    #[arg(long, value_name = "TYPE")]
    node_volume_type: Option<String>,
    /// Add a bastion; needs --topology private
    #[arg(long)]
    bastion: bool,
    /// Image of the bastion
    #[arg(long, value_name = "IMAGE")]
    bastion_image: Option<String>,
    /// Give floating IPs to servers on public subnets [default: true]
    #[arg(long)]
    associate_public_ip: Option<bool>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Network")]
pub struct Network {
    /// Whether servers have floating IPs
    #[arg(short, long, ignore_case = true, default_value = "public")]
    topology: Topology,
    /// Range of the network [default: 10.0.0.0/16]
    #[arg(long, value_name = "CIDR", value_parser = range)]
    network_cidr: Option<String>,
    /// Use this existing network
    #[arg(long, visible_alias = "os-network", alias = "vpc", value_name = "ID")]
    network_id: Option<String>,
    /// Use these existing subnets, one per zone
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    subnets: Vec<String>,
    /// Use these existing subnets for the bastion, one per zone
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    utility_subnets: Vec<String>,
    /// External network of the router and the floating IPs; "" for none [default: the only one]
    #[arg(long, value_name = "NAME")]
    os_ext_net: Option<String>,
    /// External subnet of the router
    #[arg(long, value_name = "NAME")]
    os_ext_subnet: Option<String>,
    /// Name servers of the subnets, separated by commas
    #[arg(long, value_name = "ADDRESSES")]
    os_dns_servers: Option<String>,
    /// Who may reach the API [default: everyone]
    #[arg(long, value_name = "CIDRS", value_delimiter = ',', value_parser = range)]
    admin_access: Vec<String>,
    /// Who may reach SSH [default: as --admin-access]
    #[arg(long, value_name = "CIDRS", value_delimiter = ',', value_parser = range)]
    ssh_access: Vec<String>,
    /// Put the API behind a load balancer; "" for none
    #[arg(long, ignore_case = true, value_name = "TYPE")]
    api_loadbalancer_type: Option<Balancer>,
    /// Use Octavia; false prefers Neutron LBaaS [default: when a flag or a private topology calls for a balancer]
    #[arg(long)]
    os_octavia: Option<bool>,
    /// Octavia's provider, such as amphora or ovn
    #[arg(long, value_name = "NAME")]
    os_octavia_provider: Option<String>,
    /// External subnet of the balancer's floating IP
    #[arg(long, value_name = "NAME")]
    os_lb_floating_subnet: Option<String>,
    /// DNS records for the API [default: public with --dns-zone, else none]
    #[arg(long, ignore_case = true, value_name = "TYPE")]
    dns: Option<Dns>,
    /// Designate zone of those records
    #[arg(long, value_name = "ZONE")]
    dns_zone: Option<String>,
    /// DNS name of the API
    #[arg(long, alias = "master-public-name", value_name = "NAME")]
    api_public_name: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct Kubernetes {
    /// Version to run [default: the channel's]
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<String>,
    /// Source of recommended versions: stable, or a URL
    #[arg(long, default_value = "stable")]
    channel: String,
    /// The pod network; cni to bring your own [default: cilium]
    #[arg(long, value_name = "CNI", value_parser = networks())]
    networking: Option<String>,
    /// Gates to turn on (+Name) or off (-Name)
    #[arg(long, value_name = "GATES", value_delimiter = ',', allow_hyphen_values = true)]
    kubernetes_feature_gates: Vec<String>,
    /// Who may do what [default: RBAC]
    #[arg(long, value_name = "MODE", ignore_case = true, value_parser = ["RBAC", "AlwaysAllow"])]
    authorization: Option<String>,
    /// etcd clusters to run [default: main,events]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    etcd_clusters: Vec<String>,
    /// Cinder volume type of etcd
    #[arg(long, value_name = "TYPE")]
    etcd_storage_type: Option<String>,
    /// Let volumes attach across availability zones
    #[arg(long)]
    os_kubelet_ignore_az: bool,
}

#[derive(Clone, PartialEq, ValueEnum)]
enum Topology {
    Public,
    Private,
}

#[derive(Clone, ValueEnum)]
enum Balancer {
    Public,
    Internal,
    #[value(name = "", hide = true)]
    None,
}

#[derive(Clone, ValueEnum)]
enum Dns {
    Public,
    Private,
    None,
}

pub fn range(text: &str) -> Result<String, &'static str> {
    crate::ranges::parse(text.trim())
        .map(|it| it.to_string())
        .ok_or("expected a range such as 192.0.2.0/24")
}

pub fn options(name: String, servers: Servers, net: Network, kube: Kubernetes) -> ClusterOptions {
    ClusterOptions {
        name,
        config_base: None,
        kubernetes_version: kube.kubernetes_version.unwrap_or_default(),
        channel: Some(kube.channel),
        zones: distinct(servers.zones),
        control_plane_zones: servers.control_plane_zones,
        control_plane: ServerOptions {
            count: servers.control_plane_count,
            size: servers.control_plane_size,
            image: servers.control_plane_image,
            volume_size: servers.control_plane_volume_size,
            volume_type: servers.control_plane_volume_type,
            security_groups: servers.control_plane_security_groups,
        },
        nodes: ServerOptions {
            count: servers.node_count,
            size: servers.node_size,
            image: servers.node_image,
            volume_size: servers.node_volume_size,
            volume_type: servers.node_volume_type,
            security_groups: servers.node_security_groups,
        },
        image: servers.image,
        bastion: servers.bastion,
        bastion_image: servers.bastion_image,
        associate_public_ip: servers.associate_public_ip,
        cloud_labels: servers.cloud_labels,
        private: net.topology == Topology::Private,
        dns: net.dns.map(|dns| match dns {
            Dns::Public => DnsType::Public,
            Dns::Private => DnsType::Private,
            Dns::None => DnsType::None,
        }),
        dns_zone: net.dns_zone,
        api_public_name: net.api_public_name,
        wants_no_balancer: matches!(net.api_loadbalancer_type, Some(Balancer::None)),
        api_load_balancer: net.api_loadbalancer_type.and_then(|balancer| match balancer {
            Balancer::Public => Some(LoadBalancerType::Public),
            Balancer::Internal => Some(LoadBalancerType::Internal),
            Balancer::None => None,
        }),
        external_network: net.os_ext_net,
        external_subnet: net.os_ext_subnet,
        dns_servers: net.os_dns_servers,
        octavia: net.os_octavia,
        octavia_provider: net.os_octavia_provider,
        floating_subnet: net.os_lb_floating_subnet,
        network_id: net.network_id,
        network_cidr: net.network_cidr,
        subnets: net.subnets,
        utility_subnets: net.utility_subnets,
        admin_access: net.admin_access,
        ssh_access: net.ssh_access,
        ignore_volume_zone: kube.os_kubelet_ignore_az,
        networking: kube.networking,
        etcd_clusters: kube.etcd_clusters,
        etcd_storage_type: kube.etcd_storage_type,
        feature_gates: kube.kubernetes_feature_gates,
        authorization: kube.authorization,
    }
}

/// Other clouds' pod networks are taken with a warning, and not offered.
fn networks() -> PossibleValuesParser {
    let foreign = FOREIGN_NETWORKS.map(|name| PossibleValue::new(name).hide(true));
    PossibleValuesParser::new(NETWORKS.map(PossibleValue::new).into_iter().chain(foreign))
}
