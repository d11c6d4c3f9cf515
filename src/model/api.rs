//! How the Kubernetes API is reached: through a balancer, or at the control planes themselves.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::network::{Layout, SubnetPlan};
use super::pools::Bindings;
use super::slots::Slot;
use super::{Inputs, Model, balancer};
use crate::engine::{Ref, Whose};
use crate::error::{Error, Result};
use crate::openstack::neutron;
use crate::resources::{
    Address, Balancer, FloatingIp, Front, Lent, Port, SecurityGroup, Serves, Vip,
};
use crate::spec::{ApiLoadBalancer, LoadBalancerType, Role, SubnetType};

/// The name of the balancer's port and floating IP.
pub const API: &str = Balancer::NAME;

/// What clients connect to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ApiEndpoint {
    ControlPlanes,
    Vip,
    FloatingIp,
}

pub struct Endpoints {
    /// The balancer's VIP, then its floating IP if it has one. Empty without a balancer.
    pub balancer: Vec<Address>,
    /// Each control plane's fixed address.
    pub control_planes: Vec<Address>,
    /// Where clients outside the cluster connect.
    pub public: Vec<Address>,
}

impl Endpoints {
    /// Where workers connect. Never a floating IP: it need not be reachable from inside.
    pub fn for_workers(&self) -> &[Address] {
        self.balancer.get(..1).unwrap_or(&self.control_planes)
    }
}

/// `vip_group` is there when the balancer is Neutron's.
pub fn build(
    inputs: &Inputs<'_>,
    layout: &Layout,
    slots: &[Slot<'_>],
    vip_group: Option<Ref<SecurityGroup>>,
    model: &mut Model,
) -> Endpoints {
    let cluster = &inputs.spec.cluster;
    let servers = || slots.iter().filter(|slot| slot.group.role == Role::ControlPlane);
    let members: Vec<Ref<Port>> = servers().map(|slot| slot.port.clone()).collect();
    let control_planes: Vec<Address> = members.iter().cloned().map(Address::Fixed).collect();
    let wanted = cluster.api.load_balancer.as_ref();
    let fixed = wanted.and_then(|it| it.fixed_ip).map(IpAddr::V4);
    let Some((wanted, subnet)) = wanted.zip(vip_subnet(inputs, layout, fixed)) else {
        model.pins.api_endpoint = Some(ApiEndpoint::ControlPlanes);
        let floating = servers().filter_map(|slot| slot.floating_ip.clone()).map(Address::Floating);
        let floating: Vec<Address> = floating.collect();
        let public = if floating.is_empty() { control_planes.clone() } else { floating };
        return Endpoints { balancer: Vec::new(), control_planes, public };
    };
    if let Some(address) = fixed {
        model.check(check_vip(inputs, subnet, address));
    }

    // A balancer of another provider has another port, and that must get the same address.
    let own_port =
        inputs.offerings.ports.iter().find(|it| inputs.owner.name_in(&it.description) == Some(API));
    let had = own_port.and_then(|it| Some(it.fixed_ip()?.ip_address));
    let had = inputs.pins.addresses.get(API).copied().or(had).filter(|it| subnet.cidr.contains(it));
    let is_lent = vip_group.is_some() || balancer::is_ovn(inputs);
    let former_address =
        fixed.or(had.filter(|_| is_lent || own_port.is_some_and(|it| it.is_ovn_vip())));
    let add_port = |lent, model: &mut Model| {
        let subnets = layout.subnets.iter().map(|part| part.subnet.clone()).collect();
        let port = Port {
            name: API.into(),
            label: format!("vip-api.{}", cluster.name),
            network: layout.network.clone(),
            subnet: subnet.subnet.clone(),
            former_address,
            serves: Serves::Balancer(Vip {
                subnets,
                fixed,
                in_service: inputs.pins.in_service,
                lent,
            }),
        };
        model.add_stable_port(inputs, subnet, port)
    };
    let vip = if is_lent {
        let front = Front::Subnet(subnet.subnet.clone(), former_address);
        let by = balancer::build(inputs, layout, wanted, front, members, model);
        add_port(Some(Lent { by, group: vip_group }), model)
    } else {
        let port = add_port(None, model);
        balancer::build(inputs, layout, wanted, Front::Port(port.clone()), members, model);
        port
    };

    let floating = floating_ip(inputs, layout, wanted, subnet, &vip, model);
    model.pins.api_endpoint =
        Some(floating.as_ref().map_or(ApiEndpoint::Vip, |_| ApiEndpoint::FloatingIp));
    let balancer: Vec<Address> =
        [Address::Fixed(vip)].into_iter().chain(floating.map(Address::Floating)).collect();
    Endpoints { public: balancer.last().cloned().into_iter().collect(), balancer, control_planes }
}

/// The one with the address that the VIP is to have or has had, else the first private one.
fn vip_subnet<'a>(
    inputs: &Inputs<'_>,
    layout: &'a Layout,
    fixed: Option<IpAddr>,
) -> Option<&'a SubnetPlan> {
    let address = fixed.or(inputs.pins.addresses.get(API).copied());
    let parts = || layout.subnets.iter();
    let holder = parts().find(|part| address.is_some_and(|it| part.cidr.contains(&it)));
    holder.or_else(|| parts().find(|part| part.kind == SubnetType::Private)).or(parts().next())
}

fn check_vip(inputs: &Inputs<'_>, subnet: &SubnetPlan, address: IpAddr) -> Result<()> {
    let error = |why: String| {
        Err(Error::new(format!("api.loadBalancer.fixedIP cannot be {address}")).detail(why))
    };
    let pinned = inputs.pins.addresses.get(API).filter(|_| inputs.pins.in_service);
    if let Some(pinned) = pinned.filter(|pinned| **pinned != address) {
        let why = format!("that would move the API address of a live cluster from {pinned}");
        return error(why).map_err(|error| error.hint(format!("remove it, or make it {pinned}")));
    }
    let Some(id) = subnet.subnet.supplied_id() else { return Ok(()) };
    let holder = inputs.offerings.visible_ports().find(|port| {
        port.fixed_ips.iter().any(|ip| ip.subnet_id == id && ip.ip_address == address)
    });
    let is_vip = |id: &String, mark| {
        let mut balancers = inputs.offerings.topology.balancers.iter();
        inputs.owner.read(mark) == Whose::Ours(API)
            || balancers.any(|it| it.vip_port_id == *id && inputs.owner.owns(&it.description))
    };
    let outcome = match holder {
        Some(port) if is_vip(&port.id, &port.description) => Ok(()),
        Some(port) => error(format!("port {} has that address", port.id)),
        None if subnet.cidr.hosts().any(|host| host == address) => Ok(()),
        None => error("no subnet of the cluster has such a host".into()),
    };
    outcome.map_err(|error| error.hint("choose a free address, outside the allocation pools"))
}

fn floating_ip(
    inputs: &Inputs<'_>,
    layout: &Layout,
    wanted: &ApiLoadBalancer,
    subnet: &SubnetPlan,
    vip: &Ref<Port>,
    model: &mut Model,
) -> Option<Ref<FloatingIp>> {
    if wanted.kind == LoadBalancerType::Internal {
        return None;
    }
    if let Some(address) = wanted.floating_ip {
        let held = model.check(held_ip(inputs, address.into()))?;
        let network = model.check(inputs.offerings.network(&held.floating_network_id))?;
        model.check(subnet.check_route(&network))?;
        let (source, route) = (model.borrow_address(API, held), layout.route());
        let ip = FloatingIp { network, subnet: None, port: vip.clone(), route, source, pool: None };
        return Some(model.blueprint.add(ip));
    }
    let ip = layout.floating_ip(subnet, vip, model);
    if ip.is_none() && model.problems.is_empty() {
        model.problems.push(
            Error::new("a Public balancer needs an external network")
                .hint("set cloudConfig.openstack.router.externalNetwork, or make it Internal"),
        );
    }
    ip
}

fn held_ip<'a>(inputs: &Inputs<'a>, address: IpAddr) -> Result<&'a neutron::FloatingIp> {
    let error = |why: &str| Error::new(format!("api.loadBalancer.floatingIP: {address} {why}"));
    let mut ips = inputs.offerings.floating_ips.iter();
    let ip = ips.find(|ip| ip.floating_ip_address == address).ok_or_else(|| {
        error("is no floating IP of this project")
            .hint("`openstack floating ip list` shows what it holds")
    })?;
    if inputs.owner.owns(&ip.description) {
        return Err(error("is the cluster's own, and would be released with it").hint(format!(
            "make it yours:  openstack floating ip set --description '' {address}"
        )));
    }
    // Neutron would move the address from that port without an error.
    if let Some(port) = &ip.port_id
        && Bindings::of(inputs).port_of(ip) != Some(API)
    {
        return Err(error(&format!("is in use on port {port}"))
            .hint(format!("if it may be taken:  openstack floating ip unset --port {address}")));
    }
    Ok(ip)
}
