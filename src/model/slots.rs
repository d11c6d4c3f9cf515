//! Each slot's ports, and its floating IP.

use std::collections::BTreeMap;

use nodeup_bundle::workers::SLOT_NUMBER;

use super::additional_networks::Attachment;
use super::firewall::SecurityGroups;
use super::network::{Layout, SubnetPlan};
use super::{Inputs, Model, additional_networks, pod_network, pools, workers};
use crate::engine::Ref;
use crate::resources::{FloatingIp, Placement, Port, SecurityGroup, Serves};
use crate::spec::{AddressPair, Group, Role, SlotId, SubnetType};

pub struct Slot<'a> {
    pub id: SlotId,
    pub group: &'a Group,
    pub subnet: &'a SubnetPlan,
    pub zone: String,
    pub port: Ref<Port>,
    pub floating_ip: Option<Ref<FloatingIp>>,
    /// Its ports on the group's `additionalNetworks`.
    pub additional: Vec<Ref<Port>>,
}

/// What the ports of a group's slots have in common.
struct Wiring<'a> {
    cluster: &'a str,
    group: &'a Group,
    layout: &'a Layout,
    subnets: Vec<&'a SubnetPlan>,
    security_groups: Vec<Ref<SecurityGroup>>,
    address_pairs: Vec<AddressPair>,
    networks: Vec<Attachment<'a>>,
}

impl<'a> Wiring<'a> {
    fn new(
        inputs: &Inputs<'a>,
        group: &'a Group,
        layout: &'a Layout,
        firewall: &SecurityGroups,
        model: &mut Model,
    ) -> Self {
        let cluster = &inputs.spec.cluster;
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
        Self {
            cluster: &cluster.name,
            group,
            layout,
            subnets: group.subnets.iter().filter_map(|it| layout.subnet(it)).collect(),
            networks: additional_networks::of(inputs, layout, group, &security_groups, model),
            security_groups,
            address_pairs,
        }
    }

    fn place(&self, id: &SlotId) -> Option<(&'a SubnetPlan, String)> {
        let subnet = *id.pick(&self.subnets)?;
        Some((subnet, id.pick(&self.group.zones).unwrap_or(&subnet.zone).clone()))
    }

    /// A slot's own port, and its further ones.
    fn ports(&self, number: &str, subnet: &SubnetPlan) -> (Port, Vec<Port>) {
        let name = format!("{}-{number}", self.group.name);
        let port = Port {
            label: format!("port-{name}-{}", self.cluster.replace('.', "-")),
            name,
            network: self.layout.network.clone(),
            subnet: subnet.subnet.clone(),
            former_address: None,
            serves: Serves::Server {
                security_groups: self.security_groups.clone(),
                address_pairs: self.address_pairs.clone(),
            },
        };
        let further = self.networks.iter().map(|it| it.port(&self.group.name, number, &port));
        let further = further.collect();
        (port, further)
    }

    /// One for each slot, until subnets and zones come round together.
    fn placements(&self, model: &mut Model) -> Vec<Placement> {
        let (subnets, zones) = (self.subnets.len().max(1), self.group.zones.len().max(1));
        let turns = (1..=zones).map(|it| it * subnets).find(|it| it % zones == 0).unwrap_or(1);
        let ids = (1..).take(turns).map(|number| SlotId::new(&self.group.name, number));
        let placements = ids.filter_map(|id| self.place(&id)).map(|(subnet, zone)| {
            let (port, mut ports) = self.ports(SLOT_NUMBER, subnet);
            ports.insert(0, port);
            let wanted = self.group.floating_ip_pool.is_none() && is_public(self.group, subnet);
            let network = self.layout.floating_network.clone().filter(|_| wanted);
            network.iter().for_each(|network| _ = model.check(subnet.check_route(network)));
            let floating_ip = network.map(|it| (it, self.layout.floating_subnet.clone()));
            Placement { zone, ports, floating_ip }
        });
        placements.collect()
    }
}

/// A group's further networks, and the places of the slots that the cluster may add to it.
pub struct GroupSlots {
    pub additional_networks: Vec<String>,
    pub placements: Option<Vec<Placement>>,
}

pub fn build<'a>(
    inputs: &Inputs<'a>,
    layout: &'a Layout,
    firewall: &SecurityGroups,
    model: &mut Model,
) -> (Vec<Slot<'a>>, BTreeMap<&'a str, GroupSlots>) {
    let (mut slots, mut groups) = (Vec::new(), BTreeMap::new());
    for group in &inputs.spec.groups {
        let wiring = Wiring::new(inputs, group, layout, firewall, model);
        for id in inputs.members.in_group(&group.name) {
            let Some((subnet, zone)) = wiring.place(&id) else { continue };
            let (port, additional) = wiring.ports(&id.number.to_string(), subnet);
            let additional = additional.into_iter().map(|it| model.blueprint.add(it)).collect();
            let port = match group.role {
                Role::ControlPlane => model.add_stable_port(inputs, subnet, port),
                Role::Node | Role::Bastion => model.blueprint.add(port),
            };
            let floating_ip = match group.floating_ip_pool {
                Some(_) => None,
                None => floating_ip(group, subnet, &port, layout, model),
            };
            slots.push(Slot { id, group, subnet, zone, port, floating_ip, additional });
        }
        let additional_networks = wiring.networks.iter().map(Attachment::describe).collect();
        let placements = workers::has_template(inputs, group).then(|| wiring.placements(model));
        groups.insert(group.name.as_str(), GroupSlots { additional_networks, placements });
    }
    pools::assign(inputs, layout, &mut slots, model);
    for Slot { id, port, floating_ip, additional, .. } in &slots {
        let ports = additional.iter().chain([port]);
        ports.for_each(|port| model.blueprint.assign(port, id));
        floating_ip.iter().for_each(|ip| model.blueprint.assign(ip, id));
    }
    (slots, groups)
}

fn is_exposed(group: &Group, subnet: &SubnetPlan) -> bool {
    subnet.kind != SubnetType::Private || group.role == Role::Bastion
}

fn is_public(group: &Group, subnet: &SubnetPlan) -> bool {
    is_exposed(group, subnet) && group.associate_public_ip != Some(false)
}

fn floating_ip(
    group: &Group,
    subnet: &SubnetPlan,
    port: &Ref<Port>,
    layout: &Layout,
    model: &mut Model,
) -> Option<Ref<FloatingIp>> {
    let ip = if is_public(group, subnet) { layout.floating_ip(subnet, port, model) } else { None };
    if ip.is_none() && group.associate_public_ip == Some(true) {
        let cause = match is_exposed(group, subnet) {
            true => "without cloudConfig.openstack.router.externalNetwork",
            false => "on a Private subnet",
        };
        let name = &group.name;
        model.warn(format!("instance group {name}: associatePublicIp has no effect {cause}"));
    }
    ip
}
