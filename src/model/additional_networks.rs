//! A group's further networks, on each of which every server gets a port.

use super::network::Layout;
use super::offerings::find;
use super::{Inputs, Model};
use crate::engine::Ref;
use crate::error::{Error, Result};
use crate::openstack::neutron;
use crate::resources::{Port, SecurityGroup, Serves};
use crate::spec::{AdditionalNetwork, Group};

pub struct Attachment<'a> {
    network: &'a neutron::Network,
    subnet: &'a neutron::Subnet,
    security_groups: Vec<Ref<SecurityGroup>>,
}

/// `usual` are the security groups of the servers' first ports.
pub fn of<'a>(
    inputs: &Inputs<'a>,
    layout: &Layout,
    group: &Group,
    usual: &[Ref<SecurityGroup>],
    model: &mut Model,
) -> Vec<Attachment<'a>> {
    let mut attachments: Vec<Attachment> = Vec::new();
    for wanted in &group.additional_networks {
        let outcome = Attachment::find(inputs, wanted, usual).and_then(|new| {
            let (network, name) = (new.network, &wanted.network);
            let is_first = inputs.owner.owns(&network.description)
                || layout.network.supplied_id() == Some(&network.id);
            if is_first || attachments.iter().any(|it| it.subnet.id == new.subnet.id) {
                return Err(Error::new(format!("its servers are on network {name} already")));
            }
            Ok(new)
        });
        let whose = format!("instance group {}: additionalNetworks", group.name);
        attachments.extend(model.check(outcome.map_err(|error| error.context(whose))));
    }
    attachments
}

impl<'a> Attachment<'a> {
    fn find(
        inputs: &Inputs<'a>,
        wanted: &AdditionalNetwork,
        usual: &[Ref<SecurityGroup>],
    ) -> Result<Self> {
        let (offerings, name) = (inputs.offerings, &wanted.network);
        let network = find("network", name, offerings.networks.iter(), |it| (&it.id, &it.name))?;
        let subnets = offerings.subnets.iter();
        let subnets = subnets.filter(|it| it.network_id == network.id && it.cidr.addr().is_ipv4());
        let all = Vec::from_iter(subnets.clone());
        if all.is_empty() {
            return Err(Error::new(format!("network {name} has no IPv4 subnet that you can use")));
        }
        let subnet = match (&wanted.subnet, &all[..]) {
            (Some(subnet), _) => find("IPv4 subnet", subnet, subnets, |it| (&it.id, &it.name))?,
            (None, [only]) => only,
            (None, all) => {
                let all: Vec<String> =
                    all.iter().map(|it| format!("{} ({})", it.id, it.cidr)).collect();
                return Err(Error::new(format!("network {name} has more than one IPv4 subnet"))
                    .hint(format!("set `subnet` to one of: {}", all.join(", "))));
            }
        };
        let named = wanted.security_groups.iter().map(|name| offerings.security_group(name));
        let named: Vec<_> = named.collect::<Result<_>>()?;
        if network.port_security_enabled == Some(false) && !named.is_empty() {
            return Err(Error::new(format!("network {name} has port security off"))
                .hint("remove its securityGroups"));
        }
        let security_groups = if named.is_empty() { usual.to_vec() } else { named };
        Ok(Self { network, subnet, security_groups })
    }

    /// Goes by the subnet's id, which neither a new name nor a new place in the list changes.
    fn tag(&self) -> String {
        self.subnet.id.chars().take(8).collect()
    }

    pub fn describe(&self) -> String {
        format!("{} ({})", self.subnet.cidr, self.tag())
    }

    pub fn port(&self, group: &str, number: &str, first: &Port) -> Port {
        let Self { network, subnet, security_groups } = self;
        Port {
            name: format!("{group}/{}-{number}", self.tag()),
            label: format!("{}-{}", first.label, self.tag()),
            network: Ref::supplied(&network.name, &network.id),
            subnet: Ref::supplied(&format!("{} {}", network.name, subnet.cidr), &subnet.id),
            former_address: None,
            serves: match network.port_security_enabled {
                Some(false) => Serves::Unfiltered,
                _ => Serves::Server {
                    security_groups: security_groups.clone(),
                    address_pairs: Vec::new(),
                },
            },
        }
    }
}
