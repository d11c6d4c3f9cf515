//! The network and its subnets, whether made here or supplied.

use std::net::IpAddr;

use ipnet::IpNet;

use super::offerings::find;
use super::routing::{self, Route};
use super::{Inputs, Model};
use crate::engine::Ref;
use crate::error::{Error, Result};
use crate::resources::{AddressSource, FloatingIp, Network, Port, RouterInterface, Subnet};
use crate::spec::{self, SubnetType};

pub struct Layout {
    pub network: Ref<Network>,
    /// In the spec's order.
    pub subnets: Vec<SubnetPlan>,
    /// The ranges that the cluster's servers and balancers send from.
    pub inside: Vec<IpNet>,
    pub floating_network: Option<Ref<Network>>,
    pub floating_subnet: Option<Ref<Subnet>>,
}

pub struct SubnetPlan {
    pub name: String,
    pub zone: String,
    pub kind: SubnetType,
    pub cidr: IpNet,
    pub subnet: Ref<Subnet>,
    pub interface: Option<Ref<RouterInterface>>,
    /// On another project's network, only that project may choose a port's address.
    pub in_project: bool,
    /// The ids of the external networks that its routers lead to, if that can be known.
    exits: Option<Vec<String>>,
}

impl SubnetPlan {
    /// Neutron answers a floating IP that no router can serve with a 404, once all else is built.
    pub fn check_route(&self, external: &Ref<Network>) -> Result<()> {
        let is_it = |id: &String| Some(id.as_str()) == external.supplied_id();
        if self.exits.as_ref().is_none_or(|exits| exits.iter().any(is_it)) {
            return Ok(());
        }
        let (name, external) = (&self.name, external.name());
        Err(Error::new(format!("no floating IP from {external} can reach subnet {name}"))
            .detail(format!("that takes a router on the subnet whose gateway is on {external}"))
            .hint("set cloudConfig.openstack.router.externalNetwork, or give your own router that gateway")
            .hint("or do without: an Internal balancer, Private subnets and no bastion"))
    }
}

impl Layout {
    pub fn subnet(&self, name: &str) -> Option<&SubnetPlan> {
        self.subnets.iter().find(|part| part.name == name)
    }

    /// `None` where the cluster has no external network.
    pub fn floating_ip(
        &self,
        subnet: &SubnetPlan,
        port: &Ref<Port>,
        model: &mut Model,
    ) -> Option<Ref<FloatingIp>> {
        let network = self.floating_network.clone()?;
        model.check(subnet.check_route(&network));
        Some(model.blueprint.add(FloatingIp {
            network,
            subnet: self.floating_subnet.clone(),
            port: port.clone(),
            route: self.route(),
            source: AddressSource::New,
            pool: None,
        }))
    }

    /// A port stays on the subnet it was made on, which need not be the one wanted now.
    pub fn route(&self) -> Vec<Ref<RouterInterface>> {
        self.subnets.iter().filter_map(|part| part.interface.clone()).collect()
    }
}

/// A network or subnet that is not found is reported. A placeholder takes its place, so that other
/// problems show too.
pub fn build(inputs: &Inputs<'_>, model: &mut Model) -> Layout {
    let (cluster, offerings) = (&inputs.spec.cluster, inputs.offerings);
    let openstack = cluster.openstack();
    let (routing, octavia) = (openstack.router.as_ref(), openstack.loadbalancer.as_ref());
    let external = routing.and_then(|it| it.external_network.as_deref());
    let external = external.and_then(|it| model.check(offerings.external_network(it)));
    let floating_subnet = octavia.and_then(|it| it.floating_subnet.as_ref());
    let floating_subnet = floating_subnet.and_then(|it| model.check(offerings.external_subnet(it)));

    let network = match &cluster.network_id {
        Some(id) => model.check(offerings.network(id)).unwrap_or_else(|| Ref::supplied(id, "")),
        None => model.blueprint.add(Network {
            label: cluster.name.clone(),
            zone_hints: openstack.network.availability_zone_hints.clone(),
            mtu: openstack.network.mtu,
        }),
    };
    let route = routing::build(inputs, external.as_ref(), model);
    routing::warn_of_dead_ends(inputs, route.as_ref(), model);
    let supplied = cluster.subnets.iter().any(|subnet| subnet.id.is_some());
    if supplied && routing.is_some_and(|it| !it.name_servers().is_empty()) {
        model.warn("router.dnsServers is not applied: supplied subnets are never changed".into());
    }

    let place = |wanted: &spec::Subnet| {
        let mut part = SubnetPlan {
            name: wanted.name.clone(),
            zone: wanted.zone.clone(),
            kind: wanted.kind,
            cidr: wanted.cidr.map(IpNet::from).unwrap_or_default(),
            subnet: Ref::supplied(&wanted.name, ""),
            interface: None,
            in_project: true,
            exits: None,
        };
        let outcome = match &wanted.id {
            Some(id) => borrow(inputs, wanted, id, &network, route.as_ref(), &mut part),
            None => make(inputs, &network, route.as_ref(), &mut part, model),
        };
        model.check(outcome);
        part
    };
    let subnets: Vec<SubnetPlan> = cluster.subnets.iter().map(place).collect();
    if !supplied && routing.is_none() && subnets.iter().any(|part| part.interface.is_none()) {
        model.warn(
            "without cloudConfig.openstack.router, nothing routes to or from the subnets".into(),
        );
    }
    let inside = match cluster.network_cidr.filter(|_| network.key().is_some()) {
        Some(whole) => vec![whole.into()],
        None => IpNet::aggregate(&subnets.iter().map(|part| part.cidr).collect()),
    };

    let for_services = octavia.and_then(|it| it.floating_network_id.as_ref());
    if let Some(id) = for_services.filter(|id| offerings.external_network(id).is_err()) {
        model.warn(format!(
            "loadbalancer.floatingNetworkID: the cloud has no external network {id}"
        ));
    }
    // Behind the user's own router, floating IPs may come from the network named for Services.
    let floating_network = external.or_else(|| route?.gateway).or_else(|| {
        let named = for_services.or(octavia?.floating_network.as_ref());
        model.check(offerings.external_network(named.filter(|_| supplied)?))
    });
    Layout { network, subnets, inside, floating_network, floating_subnet }
}

/// Fills in `part` from the user's subnet.
fn borrow(
    inputs: &Inputs<'_>,
    wanted: &spec::Subnet,
    id: &str,
    network: &Ref<Network>,
    route: Option<&Route>,
    part: &mut SubnetPlan,
) -> Result<()> {
    let (offerings, name) = (inputs.offerings, &wanted.name);
    let network_id = network.supplied_id().unwrap_or_default();
    // Its name need be unique only on its network.
    let neighbours = offerings.subnets.iter().filter(|it| it.network_id == network_id);
    let found = find("subnet", id, neighbours, |it| (&it.id, &it.name));
    let found = found.or_else(|_| offerings.subnet(id))?;
    let mismatch = if !network_id.is_empty() && found.network_id != network_id {
        Some(format!("is on network {}, not on {}", found.network_id, network.name()))
    } else if found.cidr.addr().is_ipv6() {
        Some("is an IPv6 subnet".into())
    } else {
        let other = wanted.cidr.filter(|given| IpNet::from(*given) != found.cidr);
        other.map(|given| format!("is {}, not {given}", found.cidr))
    };
    if let Some(mismatch) = mismatch {
        let cluster = &inputs.spec.cluster.name;
        return Err(Error::new(format!("subnet {name} ({id}) {mismatch}"))
            .hint(format!("correct spec.subnets:  kopstack edit cluster {cluster}")));
    }
    part.cidr = found.cidr;
    part.subnet = Ref::supplied(name, &found.id);
    part.in_project = found.project_id == offerings.topology.project_id;
    route.map_or(Ok(()), |route| routing::check_attached(inputs, route, found))?;
    part.exits = routing::exits(inputs, found);
    Ok(())
}

pub fn name_servers(cluster: &spec::Cluster) -> Vec<String> {
    let servers = cluster.openstack().router.iter().flat_map(spec::Router::name_servers);
    servers.map(|address| address.to_string()).collect()
}

/// Fills in `part` with a subnet of the cluster's own.
fn make(
    inputs: &Inputs<'_>,
    network: &Ref<Network>,
    route: Option<&Route>,
    part: &mut SubnetPlan,
    model: &mut Model,
) -> Result<()> {
    let cluster = &inputs.spec.cluster;
    let routing = cluster.openstack().router.as_ref();
    let servers = name_servers(cluster);
    let had_servers = inputs.any_earlier(|it| !name_servers(&it.cluster).is_empty());
    if servers.is_empty() && inputs.offerings.topology.is_ovn {
        model.warn(
            "without cloudConfig.openstack.router.dnsServers, Neutron with OVN may hand out its \
             own host's name servers, which nodes cannot reach: set it, or --os-dns-servers, \
             unless the cloud's operator has chosen some"
                .into(),
        );
    }
    let vip = cluster.api.load_balancer.as_ref().and_then(|it| it.fixed_ip).map(IpAddr::V4);
    part.subnet = model.blueprint.add(Subnet {
        name: part.name.clone(),
        label: format!("{}.{}", part.name, cluster.name),
        network: network.clone(),
        cidr: part.cidr,
        name_servers: (had_servers || !servers.is_empty()).then_some(servers),
        reserved: vip.filter(|vip| part.cidr.contains(vip)),
    });
    let mut networks = inputs.offerings.networks.iter();
    let supplied = networks.find(|it| Some(it.id.as_str()) == network.supplied_id());
    part.in_project =
        supplied.is_none_or(|it| it.project_id == inputs.offerings.topology.project_id);

    let by_hand = routing::by_hand(inputs, &part.name).filter(|_| routing.is_none());
    let Some(route) = route.or(by_hand.as_ref()) else {
        // A router that the spec names and the cloud lacks is reported already.
        part.exits = routing.is_none().then(Vec::new);
        return Ok(());
    };
    let interface = RouterInterface { router: route.router.clone(), subnet: part.subnet.clone() };
    part.interface = Some(model.blueprint.add(interface));
    part.exits = Some(route.exits());
    routing::check_room(inputs, route, &part.name, part.cidr)
}
