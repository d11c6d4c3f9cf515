//! A rule in the one spelling by which Neutron tells it from others.

use std::fmt;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Declared, Peer, Rule, SecurityGroup, Traffic};
use crate::engine::Ref;
use crate::openstack::neutron;
use crate::ranges;
use crate::spec::{Direction, PROTOCOLS, protocol_number};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Remote {
    #[default]
    Anywhere,
    Range(String),
    /// By id for Neutron, by name for people.
    Group(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    egress: bool,
    protocol: Option<String>,
    ports: (Option<u16>, Option<u16>),
    ipv6: bool,
    remote: Remote,
}

fn range(range: IpNet) -> Remote {
    if range.prefix_len() == 0 {
        Remote::Anywhere
    } else {
        Remote::Range(range.trunc().to_string())
    }
}

impl Identity {
    pub fn wanted(rule: &Rule, name: impl Fn(&Ref<SecurityGroup>) -> String) -> Self {
        let (protocol, ports) = match &rule.traffic {
            Traffic::All => (None, None),
            Traffic::Tcp(ports) => (Some("tcp".into()), Some(ports)),
            Traffic::Udp(ports) => (Some("udp".into()), Some(ports)),
            Traffic::Icmp => (Some("icmp".into()), None),
            Traffic::Protocol(number) => (Some(number.to_string()), None),
        };
        let ports = ports.map(|ports| (*ports.start(), *ports.end())).unzip();
        let (ipv6, remote) = match &rule.from {
            Peer::Range(net) => (net.addr().is_ipv6(), range(*net)),
            Peer::Group(group) => (false, Remote::Group(name(group))),
        };
        Self { egress: false, protocol, ports, ipv6, remote }.normal()
    }

    pub fn declared(
        Declared { rule, remote }: &Declared,
        name: impl Fn(&Ref<SecurityGroup>) -> String,
    ) -> Self {
        let mut identity = Self {
            egress: rule.direction == Direction::Egress,
            protocol: rule.protocol.as_ref().map(ToString::to_string),
            ports: (rule.port_range_min, rule.port_range_max),
            ipv6: rule.is_ipv6(),
            remote: match remote {
                Some(Peer::Range(net)) => range(*net),
                Some(Peer::Group(group)) => Remote::Group(name(group)),
                None => Remote::Anywhere,
            },
        }
        .normal();
        if !identity.is_icmp() {
            identity.ports.1 = identity.ports.1.or(identity.ports.0);
        }
        identity
    }

    pub fn all_egress() -> [Self; 2] {
        [false, true].map(|ipv6| Self { egress: true, ipv6, ..Self::default() })
    }

    pub fn found(rule: &neutron::Rule, name: impl Fn(&str) -> String) -> Self {
        let group = rule.remote_group_id.as_ref().or(rule.remote_address_group_id.as_ref());
        let remote = match (group, &rule.remote_ip_prefix) {
            (Some(id), _) => Remote::Group(name(id)),
            (None, Some(text)) => {
                ranges::parse(text).map_or_else(|| Remote::Range(text.clone()), range)
            }
            (None, None) => Remote::Anywhere,
        };
        Self {
            egress: rule.direction == "egress",
            protocol: rule.protocol.as_deref().map(str::to_ascii_lowercase),
            ports: (rule.port_range_min, rule.port_range_max),
            ipv6: rule.ethertype == "IPv6",
            remote,
        }
        .normal()
    }

    fn normal(mut self) -> Self {
        if let Some(number) = self.protocol.as_deref().and_then(protocol_number) {
            let name = PROTOCOLS.iter().find(|(_, known)| *known == number);
            self.protocol = Some(name.map_or(number.to_string(), |(name, _)| (*name).into()));
        }
        if self.ipv6 && self.is_icmp() {
            self.protocol = Some("ipv6-icmp".into());
        }
        if self.ports == (Some(1), Some(u16::MAX)) {
            self.ports = (None, None);
        }
        self
    }

    /// Then the ports are a type and a code.
    fn is_icmp(&self) -> bool {
        matches!(self.protocol.as_deref(), Some("icmp" | "icmpv6" | "ipv6-icmp"))
    }

    pub fn is_ingress(&self) -> bool {
        !self.egress
    }

    pub fn traffic(&self) -> String {
        let protocol = self.protocol.as_deref().unwrap_or("everything");
        match self.ports {
            (Some(kind), Some(code)) if self.is_icmp() => format!("{protocol} {kind} code {code}"),
            (Some(low), Some(high)) if low != high => format!("{protocol} {low}-{high}"),
            (Some(port), _) | (_, Some(port)) => format!("{protocol} {port}"),
            (None, None) => protocol.into(),
        }
    }

    pub fn peer(&self) -> String {
        match (&self.remote, self.ipv6) {
            (Remote::Anywhere, false) => "0.0.0.0/0".into(),
            (Remote::Anywhere, true) => "::/0".into(),
            (Remote::Range(text), _) | (Remote::Group(text), false) => text.clone(),
            (Remote::Group(name), true) => format!("{name} over IPv6"),
        }
    }

    pub fn fields(&self, group_id: &str, description: &str) -> Value {
        // Older Neutrons know IP-in-IP only by its number.
        let protocol = self.protocol.as_deref().map(|name| if name == "ipip" { "4" } else { name });
        let mut fields = json!({
            "security_group_id": group_id,
            "description": description,
            "direction": if self.egress { "egress" } else { "ingress" },
            "ethertype": if self.ipv6 { "IPv6" } else { "IPv4" },
            "protocol": protocol,
            "port_range_min": self.ports.0,
            "port_range_max": self.ports.1,
        });
        match &self.remote {
            Remote::Group(id) => fields["remote_group_id"] = json!(id),
            _ => fields["remote_ip_prefix"] = json!(self.peer()),
        }
        fields
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.egress { "to" } else { "from" };
        write!(out, "{} {direction} {}", self.traffic(), self.peer())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(protocol: &str, ports: Option<(u16, u16)>, prefix: Option<&str>) -> Identity {
        let (min, max) = ports.unzip();
        let rule = json!({
            "id": "r", "direction": "ingress", "ethertype": "IPv4", "protocol": protocol,
            "port_range_min": min, "port_range_max": max, "remote_ip_prefix": prefix,
        });
        Identity::found(&serde_json::from_value(rule).unwrap(), str::to_owned)
    }

    fn wanted(traffic: Traffic, from: &str) -> Identity {
        let rule = Rule { traffic, from: Peer::Range(from.parse().unwrap()) };
        Identity::wanted(&rule, |group| group.name().into())
    }

    #[test]
    fn spellings_that_neutron_holds_equal_are_equal() {
        assert_eq!(found("6", Some((22, 22)), None), wanted(Traffic::tcp(22), "0.0.0.0/0"));
        assert_eq!(found("TCP", None, None), wanted(Traffic::Tcp(1..=65535), "0.0.0.0/0"));
        assert_eq!(found("icmp", None, Some("10.0.0.1")), wanted(Traffic::Icmp, "10.0.0.1/32"));
        assert_eq!(found("ipip", None, None), wanted(Traffic::Protocol(4), "0.0.0.0/0"));
    }

    #[test]
    fn the_family_follows_the_range() {
        let ssh = wanted(Traffic::tcp(22), "::/0");
        assert_ne!(ssh, found("tcp", Some((22, 22)), None));
        assert_eq!(ssh.fields("g", "")["ethertype"], "IPv6");
    }
}
