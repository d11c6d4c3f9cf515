//! Fields that kops lacks on OpenStack: address pools, firewall rules, more networks and disks.

use std::net::Ipv4Addr;

use derive_more::Display;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AccessCidr, Role, TextOrNumber, apply, block};

#[apply(block)]
pub struct FloatingIpPool {
    /// At most 24 characters.
    pub name: String,
    /// Absent: the network that the cluster's other floating IPs come from.
    #[serde(rename = "floatingIPNetwork")]
    pub network: Option<String>,
    /// Addresses that the project holds. They are bound, and never released.
    #[serde(rename = "preAllocatedFloatingIPs")]
    pub pre_allocated: Vec<Ipv4Addr>,
    /// The most addresses in use at once.
    #[serde(rename = "maxIPs")]
    pub max_ips: Option<u32>,
    /// What happens to an address that is no longer used. Default: `Delete`.
    pub reclaim_policy: ReclaimPolicy,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Display, Serialize, Deserialize, JsonSchema)]
pub enum ReclaimPolicy {
    #[default]
    Delete,
    Retain,
}

#[apply(block)]
pub struct SecurityGroupRules {
    /// Control planes and workers.
    pub all_nodes: Vec<SecurityGroupRule>,
    /// Control planes only.
    pub control_plane: Vec<SecurityGroupRule>,
    /// Workers only.
    pub workers: Vec<SecurityGroupRule>,
    /// Bastions only.
    pub bastion: Vec<SecurityGroupRule>,
}

impl SecurityGroupRules {
    pub fn of(&self, role: Role) -> impl Iterator<Item = &SecurityGroupRule> {
        let (shared, own) = match role {
            Role::ControlPlane => (&self.all_nodes[..], &self.control_plane),
            Role::Node => (&self.all_nodes[..], &self.workers),
            Role::Bastion => (&[][..], &self.bastion),
        };
        shared.iter().chain(own)
    }
}

#[apply(block)]
pub struct SecurityGroupRule {
    /// Default: `ingress`.
    pub direction: Direction,
    /// Absent: that of `remoteIPPrefix`, else IPv4.
    pub ether_type: Option<EtherType>,
    /// Absent: every protocol.
    pub protocol: Option<TextOrNumber>,
    /// The first port. For ICMP, the type.
    pub port_range_min: Option<u16>,
    /// The last port. For ICMP, the code.
    pub port_range_max: Option<u16>,
    /// The peers' addresses.
    #[serde(rename = "remoteIPPrefix")]
    #[schemars(with = "Option<AccessCidr>")]
    pub remote_ip_prefix: Option<IpNet>,
    /// A security group's name or id.
    pub remote_group: Option<String>,
    /// The cluster's own security groups, as peers.
    pub remote_managed_groups: Vec<ManagedGroup>,
}

impl SecurityGroupRule {
    pub fn is_ipv6(&self) -> bool {
        let of_prefix = self.remote_ip_prefix.is_some_and(|range| range.addr().is_ipv6());
        self.ether_type.map_or(of_prefix, |given| given == EtherType::IPv6)
    }

    pub fn protocol_number(&self) -> Option<u8> {
        protocol_number(&self.protocol.as_ref()?.to_string())
    }
}

/// IP protocols by Neutron's names.
pub const PROTOCOLS: [(&str, u8); 14] = [
    ("icmp", 1),
    ("igmp", 2),
    ("ipip", 4),
    ("tcp", 6),
    ("udp", 17),
    ("dccp", 33),
    ("gre", 47),
    ("esp", 50),
    ("ah", 51),
    ("ipv6-icmp", 58),
    ("ospf", 89),
    ("vrrp", 112),
    ("sctp", 132),
    ("udplite", 136),
];

pub fn protocol_number(text: &str) -> Option<u8> {
    let named = PROTOCOLS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    named.map(|(_, number)| *number).or_else(|| text.parse().ok().filter(|number| *number > 0))
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Direction {
    #[default]
    Ingress,
    Egress,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum EtherType {
    IPv4,
    IPv6,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ManagedGroup {
    ControlPlane,
    Workers,
    Bastion,
}

impl ManagedGroup {
    pub fn role(self) -> Role {
        match self {
            Self::ControlPlane => Role::ControlPlane,
            Self::Workers => Role::Node,
            Self::Bastion => Role::Bastion,
        }
    }
}

#[apply(block)]
pub struct AdditionalNetwork {
    /// By name or id.
    pub network: String,
    /// Absent: the network's only IPv4 subnet.
    pub subnet: Option<String>,
    /// Empty: those of the server's first port.
    pub security_groups: Vec<String>,
}

/// A blank disk that comes and goes with its server.
#[apply(block)]
#[schemars(extend("foreign" = "iops throughput encrypted key"))]
pub struct ExtraVolume {
    /// The device's tag in the server's metadata.
    pub name: Option<String>,
    /// Another name for it in `volumeMounts`. Nova chooses the real device.
    pub device: Option<String>,
    /// GiB.
    #[schemars(range(min = 1))]
    pub size: u32,
    /// A Cinder volume type.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// It is always deleted with its server.
    pub delete_on_termination: Option<bool>,
}
