//! Each slot's ports, and its floating IP.

use super::firewall::SecurityGroups;
use super::network::{Layout, SubnetPlan};
use super::{Inputs, Model, additional_networks, pod_network, pools};
use crate::engine::Ref;
use crate::resources::{FloatingIp, Port, Serves};
use crate::spec::{AddressPair, Group, Role, SlotId, SubnetType};

pub struct Slot<'a> {
    pub id: SlotId,
    pub group: &'a Group,
    pub subnet: &'a SubnetPlan,
    pub zone: String,
    pub port: Ref<Port>,
    pub floating_ip: Option<Ref<FloatingIp>>,
    /// Its ports on the group's `additionalNetworks`, each with a description of its subnet.
    pub additional: Vec<(String, Ref<Port>)>,
}

pub fn build<'a>(
    inputs: &Inputs<'a>,
    layout: &'a Layout,
    firewall: &SecurityGroups,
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
        let subnets: Vec<&SubnetPlan> =
            group.subnets.iter().filter_map(|it| layout.subnet(it)).collect();
        for id in inputs.members.in_group(&group.name) {
            let Some(&subnet) = id.pick(&subnets) else { continue };
            let name = id.to_string();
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
            let additional = networks
                .iter()
                .map(|network| (network.describe(), model.blueprint.add(network.port(&id, &port))));
            let additional = additional.collect();
            let port = match group.role {
                Role::ControlPlane => model.add_stable_port(inputs, subnet, port),
                Role::Node | Role::Bastion => model.blueprint.add(port),
            };
            let floating_ip = match group.floating_ip_pool {
                Some(_) => None,
                None => floating_ip(group, subnet, &port, layout, model),
            };
            let zone = id.pick(&group.zones).unwrap_or(&subnet.zone).clone();
            slots.push(Slot { id, group, subnet, zone, port, floating_ip, additional });
        }
    }
    pools::assign(inputs, layout, &mut slots, model);
    for Slot { id, port, floating_ip, additional, .. } in &slots {
        let ports = additional.iter().map(|(_, port)| port).chain([port]);
        ports.for_each(|port| model.blueprint.assign(port, id));
        floating_ip.iter().for_each(|ip| model.blueprint.assign(ip, id));
    }
    slots
}

fn floating_ip(
    group: &Group,
    subnet: &SubnetPlan,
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
