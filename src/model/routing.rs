//! Which router a subnet hangs on, and so which floating IPs can reach it.

use ipnet::IpNet;

use super::offerings::find;
use super::{Inputs, Model};
use crate::engine::Ref;
use crate::error::{Error, Result};
use crate::openstack::neutron;
use crate::ranges::overlap;
use crate::resources::{Network, Router};

/// The router of the subnets that are made here.
#[derive(Clone)]
pub struct Route {
    pub router: Ref<Router>,
    pub gateway: Option<Ref<Network>>,
}

impl Route {
    fn through(router: &neutron::Router, inputs: &Inputs<'_>) -> Self {
        let gateway = router.external_gateway_info.as_ref().map(|gateway| {
            let id = &gateway.network_id;
            inputs.offerings.network(id).unwrap_or_else(|_| Ref::supplied(id, id))
        });
        let name = if router.name.is_empty() { &router.id } else { &router.name };
        Self { router: Ref::supplied(name, &router.id), gateway }
    }

    /// The ids of the external networks that it leads to.
    pub fn exits(&self) -> Vec<String> {
        self.gateway.iter().filter_map(Ref::supplied_id).map(String::from).collect()
    }
}

/// The user's router, or else one of the cluster's own unless the subnets are the user's too.
pub fn build(
    inputs: &Inputs<'_>,
    external: Option<&Ref<Network>>,
    model: &mut Model,
) -> Option<Route> {
    let (cluster, offerings) = (&inputs.spec.cluster, inputs.offerings);
    let wanted = cluster.openstack().router.as_ref()?;
    if let Some(id) = &wanted.id {
        let routers = offerings.topology.routers.iter();
        let router = model.check(find("router", id, routers, |it| (&it.id, &it.name)))?;
        if inputs.owner.owns(&router.description) {
            let error = Error::new(format!("router.id names {id}, which is the cluster's own"));
            model.problems.push(error.hint("remove cloudConfig.openstack.router.id"));
        }
        return Some(Route::through(router, inputs));
    }
    if cluster.subnets.iter().any(|subnet| subnet.id.is_some()) {
        return None;
    }
    let subnet = wanted.external_subnet.as_ref();
    let router = Router {
        label: cluster.name.replace('.', "-"),
        external_network: external.cloned(),
        had_gateway: inputs.any_earlier(|spec| {
            spec.cluster.openstack().router.iter().any(|it| it.external_network.is_some())
        }),
        external_subnet: subnet.and_then(|it| model.check(offerings.external_subnet(it))),
        zone_hints: wanted.availability_zone_hints.clone(),
    };
    Some(Route { router: model.blueprint.add(router), gateway: external.cloned() })
}

/// Nodes download all that they run, so what keeps them from it is said before they first boot.
pub fn warn_of_dead_ends(inputs: &Inputs<'_>, route: Option<&Route>, model: &mut Model) {
    let cluster = &inputs.spec.cluster;
    let Some(route) = route.filter(|_| !inputs.pins.in_service && cluster.egress_proxy.is_none())
    else {
        return;
    };
    let is_it = |it: &&neutron::Router| {
        route.router.supplied_id().map_or(inputs.owner.owns(&it.description), |id| it.id == id)
    };
    let found = inputs.offerings.topology.routers.iter().find(is_it);
    let (lack, cure) = match found.and_then(|it| it.external_gateway_info.as_ref()) {
        None if route.gateway.is_none() => {
            ("has no gateway", "set cloudConfig.openstack.router.externalNetwork")
        }
        Some(gateway) if gateway.enable_snat == Some(false) => {
            ("translates no addresses (SNAT is off)", "ask the cloud's operator to turn it on")
        }
        _ => return,
    };
    model.warn(format!(
        "the router {lack}, so nodes may be unable to download Kubernetes: {cure}, or give them \
         spec.egressProxy or mirrors in spec.assets"
    ));
}

fn interfaces<'a>(
    inputs: &Inputs<'a>,
    subnet: &'a neutron::Subnet,
) -> impl Iterator<Item = &'a neutron::Port> {
    let is_on = |port: &neutron::Port| port.fixed_ips.iter().any(|ip| ip.subnet_id == subnet.id);
    inputs.offerings.visible_ports().filter(move |port| port.is_router_interface() && is_on(port))
}

/// `None` for a router of another project.
fn router_of<'a>(inputs: &Inputs<'a>, port: &neutron::Port) -> Option<&'a neutron::Router> {
    inputs.offerings.topology.routers.iter().find(|router| router.id == port.device_id)
}

/// Where the spec has no router, the user may have given the cluster's subnet one. It stays.
pub fn by_hand(inputs: &Inputs<'_>, subnet_name: &str) -> Option<Route> {
    let mark = inputs.owner.mark(subnet_name);
    let subnet = inputs.offerings.subnets.iter().find(|subnet| subnet.description == mark)?;
    let is_gateway =
        |port: &&neutron::Port| port.fixed_ip().map(|ip| ip.ip_address) == subnet.gateway_ip;
    let router = router_of(inputs, interfaces(inputs, subnet).find(is_gateway)?)?;
    (!inputs.owner.owns(&router.description)).then(|| Route::through(router, inputs))
}

/// The external networks that a supplied subnet leads to. `None` if this project cannot tell.
pub fn exits(inputs: &Inputs<'_>, subnet: &neutron::Subnet) -> Option<Vec<String>> {
    if subnet.project_id != inputs.offerings.topology.project_id {
        return None;
    }
    let routers = interfaces(inputs, subnet).map(|port| router_of(inputs, port));
    let routers: Vec<_> = routers.collect::<Option<_>>()?;
    Some(routers.into_iter().flat_map(|it| Route::through(it, inputs).exits()).collect())
}

/// An interface between a supplied subnet and a supplied router could not be recognised as ours.
pub fn check_attached(inputs: &Inputs<'_>, route: &Route, subnet: &neutron::Subnet) -> Result<()> {
    let id = route.router.supplied_id().unwrap_or_default();
    if interfaces(inputs, subnet).any(|port| port.device_id == id) {
        return Ok(());
    }
    let (router, subnet) = (route.router.name(), &subnet.id);
    Err(Error::new(format!("the supplied subnet {subnet} is not attached to router {router}"))
        .hint(format!("attach it:  openstack router add subnet {id} {subnet}")))
}

/// Neutron attaches no subnet to a router that has an overlapping one.
pub fn check_room(inputs: &Inputs<'_>, route: &Route, name: &str, cidr: IpNet) -> Result<()> {
    let Some(id) = route.router.supplied_id() else { return Ok(()) };
    let clash = inputs.offerings.subnets.iter().find(|other| {
        overlap(cidr, other.cidr)
            && !inputs.owner.owns(&other.description)
            && interfaces(inputs, other).any(|port| port.device_id == id)
    });
    let Some(other) = clash else { return Ok(()) };
    let (router, range) = (route.router.name(), other.cidr);
    Err(Error::new(format!("subnet {name} ({cidr}) cannot be attached to router {router}"))
        .detail(format!("it overlaps {range}, which is attached already (subnet {})", other.id))
        .hint("choose another networkCIDR, or another cidr for the subnet"))
}
