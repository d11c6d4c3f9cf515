//! What a port's security groups let through, decided as Neutron decides it.

use std::collections::HashMap;
use std::fmt;

use ipnet::IpNet;

use crate::openstack::neutron::{self, Port, SecurityGroup};
use crate::resources::Traffic;
use crate::spec::{Direction, PROTOCOLS, protocol_number};

const ICMP: u8 = 1;
const TCP: u8 = 6;
/// An ICMP rule holds a type where others hold their lowest port.
const ECHO_REQUEST: u16 = 8;

/// One kind of packet. With no protocol, every kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flow {
    protocol: Option<u8>,
    port: Option<u16>,
}

impl Flow {
    pub const ALL: Self = Self { protocol: None, port: None };

    pub const fn tcp(port: u16) -> Self {
        Self { protocol: Some(TCP), port: Some(port) }
    }

    /// By Octavia's name for the protocol; HTTP and its kin travel over TCP.
    pub fn balanced(protocol: &str, port: u16) -> Self {
        Self { protocol: protocol_number(protocol).or(Some(TCP)), port: Some(port) }
    }

    pub fn all_of(traffic: &Traffic) -> Vec<Self> {
        let whole = |number| vec![Self { protocol: Some(number), port: None }];
        match traffic {
            Traffic::All => vec![Self::ALL],
            Traffic::Tcp(ports) => ports.clone().map(Self::tcp).collect(),
            Traffic::Udp(ports) => ports.clone().map(|port| Self::balanced("udp", port)).collect(),
            Traffic::Icmp => whole(ICMP),
            Traffic::Protocol(number) => whole(*number),
        }
    }
}

impl fmt::Display for Flow {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(number) = self.protocol else { return out.write_str("all traffic") };
        match PROTOCOLS.iter().find(|(_, known)| *known == number) {
            Some((name, _)) => out.write_str(name)?,
            None => write!(out, "protocol {number}")?,
        }
        self.port.map_or(Ok(()), |port| write!(out, " {port}"))
    }
}

/// Neutron takes a bare address for a range, and keeps host bits.
pub fn range(text: &str) -> Option<IpNet> {
    crate::ranges::parse(text).map(|range| range.trunc())
}

#[derive(Debug, PartialEq)]
pub enum Passage {
    Open,
    /// To these parts of the range only.
    Partly(Vec<IpNet>),
    /// Nothing that can be read opens it, but a group or an address group cannot be read.
    Hidden,
    Closed,
}

impl Passage {
    /// Several ranges together may cover what none does alone.
    pub fn of(wanted: IpNet, allowed: Vec<IpNet>) -> Self {
        let mut parts = IpNet::aggregate(&allowed);
        if parts.iter().any(|part| part.contains(&wanted)) {
            return Self::Open;
        }
        parts.retain(|part| wanted.contains(part));
        if parts.is_empty() { Self::Closed } else { Self::Partly(parts) }
    }
}

enum Remote {
    Anywhere,
    Range(IpNet),
    Group(String),
    AddressGroup,
}

struct Rule {
    direction: Direction,
    protocol: Option<u8>,
    ports: (Option<u16>, Option<u16>),
    remote: Remote,
}

impl Rule {
    /// `None` for a rule that matches nothing we ask about.
    fn read(rule: &neutron::Rule) -> Option<Self> {
        let protocol = match rule.protocol.as_deref() {
            // The packet filters take protocol 0 for any.
            None | Some("0" | "ip") => None,
            Some(text) => Some(protocol_number(text)?),
        };
        let remote = match (&rule.remote_group_id, &rule.remote_ip_prefix) {
            _ if rule.remote_address_group_id.is_some() => Remote::AddressGroup,
            (Some(id), _) => Remote::Group(id.clone()),
            (None, Some(prefix)) => Remote::Range(range(prefix)?),
            (None, None) => Remote::Anywhere,
        };
        let direction =
            if rule.direction == "egress" { Direction::Egress } else { Direction::Ingress };
        let ports = (rule.port_range_min, rule.port_range_max);
        (rule.ethertype == "IPv4").then_some(Self { direction, protocol, ports, remote })
    }

    fn carries(&self, flow: Flow) -> bool {
        let in_range = match (self.ports, flow.port) {
            ((None, _), _) => true,
            ((Some(kind), _), _) if self.protocol == Some(ICMP) => kind == ECHO_REQUEST,
            ((Some(low), high), Some(port)) => (low..=high.unwrap_or(low)).contains(&port),
            (_, None) => false,
        };
        self.protocol.is_none() || (self.protocol == flow.protocol && in_range)
    }
}

/// The project's security groups, by id. Clusters are IPv4, so only those rules count.
pub struct Filters(HashMap<String, (String, Vec<Rule>)>);

impl Filters {
    pub fn new(groups: &[SecurityGroup]) -> Self {
        let read = |group: &SecurityGroup| {
            let rules = group.security_group_rules.iter().filter_map(Rule::read).collect();
            (group.id.clone(), (group.name.clone(), rules))
        };
        Self(groups.iter().map(read).collect())
    }

    /// Whether `port` passes `flow` from or to `peer`, whose own port is in `peer_groups`.
    pub fn passage(
        &self,
        port: &Port,
        direction: Direction,
        flow: Flow,
        peer: IpNet,
        peer_groups: &[String],
    ) -> Passage {
        if port.port_security_enabled == Some(false) {
            return Passage::Open;
        }
        let groups = || port.security_groups.iter().map(|id| self.0.get(id));
        let mut hidden = groups().any(|group| group.is_none());
        let mut ranges = Vec::new();
        let rules = groups().flatten().flat_map(|(_, rules)| rules);
        for rule in rules.filter(|rule| rule.direction == direction && rule.carries(flow)) {
            match &rule.remote {
                Remote::Anywhere => return Passage::Open,
                Remote::Group(id) if peer_groups.contains(id) => return Passage::Open,
                Remote::Group(_) => {}
                Remote::Range(range) => ranges.push(*range),
                Remote::AddressGroup => hidden = true,
            }
        }
        match Passage::of(peer, ranges) {
            Passage::Closed | Passage::Partly(_) if hidden => Passage::Hidden,
            passage => passage,
        }
    }

    pub fn names(&self, port: &Port) -> String {
        let name = |id| self.0.get(id).map_or(id, |(name, _)| name).as_str();
        let mut names: Vec<&str> = port.security_groups.iter().map(name).collect();
        names.sort_unstable();
        if names.is_empty() { "no security group".into() } else { names.join(", ") }
    }
}
