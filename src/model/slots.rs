//! A slot is one server's place in its group: a port, and perhaps a floating IP, that outlive it.

use super::firewall::Firewall;
use super::network::{Layout, Part};
use super::{Inputs, Model, additional_networks, pod_network, pools};
use crate::plan::{Key, Ref};
use crate::resources::{FloatingIp, Port, Resource, Server, Serves};
use crate::spec::{AddressPair, Group, Role, SubnetType};

pub struct Slot<'a> {
    pub group: &'a Group,
    pub subnet: &'a Part,
    pub zone: String,
    pub port: Ref<Port>,
    pub floating_ip: Option<Ref<FloatingIp>>,
    /// Its ports on the group's `additionalNetworks`, each with a description of its subnet.
    pub additional: Vec<(String, Ref<Port>)>,
}

pub fn slot_name(group: &str, number: u32) -> String {
    format!("{group}-{number}")
}

/// The group and the number in the name of a slot's resource.
fn name_parts(key: &Key) -> Option<(&str, &str)> {
    let in_slot = [Server::KIND, Port::KIND, FloatingIp::KIND].contains(&key.kind);
    let (stem, number) = key.name.rsplit_once('-').filter(|_| in_slot)?;
    // A further port is `<group>/<subnet>-<number>`.
    Some((stem.split('/').next()?, number))
}

impl Key {
    /// The group and the number of the slot that this resource is part of, if it is part of one.
    pub fn slot(&self) -> Option<(&str, u32)> {
        let (group, number) = name_parts(self)?;
        Some((group, number.parse().ok()?))
    }
}

/// The group whose slot this resource is part of, if it is part of one.
pub fn group_of(key: &Key) -> Option<&str> {
    name_parts(key).map(|(group, _)| group)
}

/// The name of the slot that this resource is part of, if it is part of one.
pub fn slot_of(key: &Key) -> Option<String> {
    key.slot().map(|(group, number)| slot_name(group, number))
}

pub fn build<'a>(
    inputs: &Inputs<'a>,
    layout: &'a Layout,
    firewall: &Firewall,
    model: &mut Model,
) -> Vec<Slot<'a>> {
    let cluster = &inputs.spec.cluster;
    let mut slots = Vec::new();
    for group in &inputs.spec.groups {
        let supplied = group.additional_security_groups.iter();
        let supplied =
            supplied.filter_map(|name| model.check(inputs.offerings.security_group(name)));
        let security_groups: Vec<_> =
            firewall.group(group.role).cloned().into_iter().chain(supplied).collect();
        let mut address_pairs = group.allowed_address_pairs.clone();
        let pods = AddressPair { address: cluster.pod_cidr.into(), mac: None };
        let sends_pods =
            group.role != Role::Bastion && pod_network::sends_pod_addresses(&cluster.networking);
        if sends_pods && !address_pairs.contains(&pods) {
            address_pairs.push(pods);
        }

        let networks = additional_networks::of(inputs, layout, group, &security_groups, model);
        let subnets: Vec<&Part> = group.subnets.iter().filter_map(|it| layout.subnet(it)).collect();
        let mut zones = group.zones.iter().cycle();
        for (number, &subnet) in (1..=group.min_size).zip(subnets.iter().cycle()) {
            let name = slot_name(&group.name, number);
            let port = Port {
                label: format!("port-{name}-{}", cluster.name.replace('.', "-")),
                name,
                network: layout.network.clone(),
                subnet: subnet.subnet.clone(),
                former_address: None,
                serves: Serves::Server {
                    security_groups: security_groups.clone(),
                    address_pairs: address_pairs.clone(),
                },
            };
            let additional = networks.iter().map(|network| {
                (network.describe(), model.blueprint.add(network.port(&group.name, number, &port)))
            });
            let additional = additional.collect();
            let port = match group.role {
                Role::ControlPlane => model.add_stable_port(inputs, subnet, port),
                Role::Node | Role::Bastion => model.blueprint.add(port),
            };
            let floating_ip = match group.floating_ip_pool {
                Some(_) => None,
                None => floating_ip(group, subnet, &port, layout, model),
            };
            let zone = zones.next().unwrap_or(&subnet.zone).clone();
            slots.push(Slot { group, subnet, zone, port, floating_ip, additional });
        }
    }
    pools::assign(inputs, layout, &mut slots, model);
    slots
}

fn floating_ip(
    group: &Group,
    subnet: &Part,
    port: &Ref<Port>,
    layout: &Layout,
    model: &mut Model,
) -> Option<Ref<FloatingIp>> {
    let exposed = subnet.kind != SubnetType::Private || group.role == Role::Bastion;
    let wanted = exposed && group.associate_public_ip != Some(false);
    let ip = if wanted { layout.floating_ip(subnet, port, model) } else { None };
    if ip.is_none() && group.associate_public_ip == Some(true) {
        let cause = match exposed {
            true => "without cloudConfig.openstack.router.externalNetwork",
            false => "on a Private subnet",
        };
        model.warn(format!(
            "instance group {}: associatePublicIp has no effect {cause}",
            group.name
        ));
    }
    ip
}
