//! The hops between the ends: floating IPs and routers.

use ipnet::IpNet;

use super::hosts::{Host, Source};
use super::report::{Check, Path, fault, unknown, worst};
use super::view::View;
use crate::openstack::neutron::{Gateway, Port, Router, Subnet};

/// A router, and the port by which it serves one subnet.
pub struct Uplink<'a> {
    router: &'a Router,
    interface: &'a Port,
}

impl<'a> Uplink<'a> {
    /// Of several routers on a subnet, servers use the one at its gateway address.
    pub fn of(view: &'a View, subnet: &Subnet) -> Check<Self> {
        let is_gateway = |port: &&Port| {
            let mut fixed = port.fixed_ips.iter();
            port.is_router_interface()
                && fixed
                    .any(|it| it.subnet_id == subnet.id && Some(it.ip_address) == subnet.gateway_ip)
        };
        let found = view.ports.iter().find(is_gateway).and_then(|interface| {
            let router = view.routers.iter().find(|router| router.id == interface.device_id)?;
            Some(Self { router, interface })
        });
        let cidr = subnet.cidr;
        let Some(uplink @ Self { router, interface }) = found else {
            let detail = format!("no router of this project is the gateway of {cidr}");
            let is_routed = view.spec.cluster.openstack().router.is_some();
            return Err(match (view.owner.owns(&subnet.description), is_routed) {
                (true, true) => fault(detail, view.update()),
                (true, false) => unknown(detail, route_out(view)),
                (false, _) => unknown(detail, "ask the subnet's owner how it is routed"),
            });
        };
        if !router.admin_state_up {
            let cure = format!("openstack router set --enable {}", router.id);
            Err(fault(format!("{} is disabled", uplink.name()), cure))
        } else if !interface.admin_state_up {
            let cure = format!("openstack port set --enable {}", interface.id);
            Err(fault(format!("the interface of {} on {cidr} is disabled", uplink.name()), cure))
        } else if router.status == "ERROR" {
            Err(fault(format!("{} is in ERROR", uplink.name()), "ask the cloud's operator"))
        } else {
            Ok(uplink)
        }
    }

    /// Only admins see a router's kind, but its interfaces give it away.
    pub fn name(&self) -> String {
        let kind = match self.interface.device_owner.as_str() {
            "network:router_interface_distributed" => "distributed router",
            "network:ha_router_replicated_interface" => "HA router",
            _ => "router",
        };
        format!("{kind} {}", self.router.name)
    }

    pub fn gateway(&self, view: &View) -> Check<&'a Gateway> {
        let router = self.router;
        router.external_gateway_info.as_ref().ok_or_else(|| {
            let detail = format!("{} has no external gateway", self.name());
            let routing = view.spec.cluster.openstack().router.as_ref();
            let wanted = routing.is_some_and(|it| it.external_network.is_some());
            match (view.owner.owns(&router.description), wanted) {
                (true, true) => fault(detail, view.update()),
                (true, false) => unknown(detail, route_out(view)),
                (false, _) => unknown(
                    detail,
                    format!(
                        "for one:  openstack router set --external-gateway NETWORK {}",
                        router.id
                    ),
                ),
            }
        })
    }
}

fn route_out(view: &View) -> String {
    view.edit("for one", "cloudConfig.openstack.router.externalNetwork", "NETWORK")
}

pub fn subnets_of<'a>(hosts: &[Host<'a>]) -> Vec<&'a Subnet> {
    let mut subnets: Vec<&Subnet> = hosts.iter().map(|host| host.subnet).collect();
    subnets.sort_by_key(|subnet| (subnet.cidr, &subnet.id));
    subnets.dedup_by_key(|subnet| subnet.id.clone());
    subnets
}

pub fn between(view: &View, from: &Subnet, to: &Subnet) -> Check {
    if from.id == to.id {
        return Ok(format!("none is needed within {}", to.cidr));
    }
    match (Uplink::of(view, from), Uplink::of(view, to)) {
        (Ok(near), Ok(far)) if near.router.id == far.router.id => {
            Ok(format!("{} joins the subnets", near.name()))
        }
        (Ok(_), Ok(_)) => Err(unknown(
            format!("{} and {} are on different routers", from.cidr, to.cidr),
            "each router needs a route to the other's subnet",
        )),
        (near, far) => worst([near, far]).map(|()| String::new()),
    }
}

/// The `router` hop inside the cluster. Returns the hosts that all of `from` can reach.
pub fn joined<'a>(
    path: &mut Path,
    view: &View,
    from: &[Host<'_>],
    mut hosts: Vec<Host<'a>>,
) -> Option<Vec<Host<'a>>> {
    let from = subnets_of(from);
    let reached = path.each("router", subnets_of(&hosts), |to| {
        worst(from.iter().map(|from| between(view, from, to)))?;
        between(view, from.iter().find(|from| from.id != to.id).unwrap_or(to), to)
    })?;
    hosts.retain(|host| reached.iter().any(|subnet| subnet.id == host.subnet.id));
    Some(hosts)
}

/// The subnet that a client is on, if it shares a network or a router with `near`.
fn home<'a>(view: &'a View, client: IpNet, near: &Subnet) -> Option<&'a Subnet> {
    let mut subnets = view.subnets.iter().filter(|subnet| subnet.cidr.contains(&client));
    subnets.find(|it| it.network_id == near.network_id || between(view, it, near).is_ok())
}

/// The `floating-ip` and `router` hops from clients, wherever they are. `cure` binds a lost address.
pub fn enter<'a>(
    path: &mut Path,
    view: &View,
    clients: &[Source<'_>],
    mut hosts: Vec<Host<'a>>,
    cure: &str,
) -> Option<Vec<Host<'a>>> {
    let is_outside = |host: &Host<'_>| {
        clients.iter().any(|client| home(view, client.range, host.subnet).is_none())
    };
    if hosts.iter().any(is_outside) {
        hosts = path.each("floating-ip", hosts, |host| floating_ip(view, host, cure))?;
    }
    path.each("router", hosts, |host| {
        let route = |client: &Source<'_>| match home(view, client.range, host.subnet) {
            Some(subnet) => between(view, subnet, host.subnet),
            None => from_outside(view, host),
        };
        worst(clients.iter().map(route))?;
        clients.first().map_or_else(|| from_outside(view, host), route)
    })
}

fn floating_ip(view: &View, host: &Host<'_>, cure: &str) -> Check {
    let name = &host.name;
    match view.floating_ip(host.port) {
        Some(ip) if ip.status == "ERROR" => Err(fault(
            format!("{} of {name} is in ERROR", ip.floating_ip_address),
            "unbind it and bind it again, or ask the cloud's operator",
        )),
        Some(ip) => Ok(format!("{} leads to {name}", ip.floating_ip_address)),
        None if host.public => Err(fault(format!("no floating IP is bound to {name}"), cure)),
        None => Err(unknown(
            format!("{name} has only the fixed address {}", host.address),
            "a client outside needs a route of its own to it, such as a VPN or a bastion",
        )),
    }
}

/// Neutron binds a floating IP only behind a router whose gateway is on its network.
fn from_outside(view: &View, host: &Host<'_>) -> Check {
    let uplink = Uplink::of(view, host.subnet)?;
    if view.floating_ip(host.port).is_some() {
        uplink.gateway(view)?;
    }
    Ok(format!("{} serves {}", uplink.name(), host.subnet.cidr))
}
