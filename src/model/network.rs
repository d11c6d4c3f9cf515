//! The network, its subnets and the router, whether made here or supplied.

use ipnet::IpNet;

use super::{Inputs, Model};
use crate::error::{Error, Result};
use crate::plan::Ref;
use crate::resources::{FloatingIp, Network, Port, Router, RouterInterface, Source, Subnet};
use crate::spec::{self, SubnetType};

pub struct Layout {
    pub network: Ref<Network>,
    /// In the spec's order.
    pub subnets: Vec<Part>,
    /// The ranges that the cluster's servers and balancers send from.
    pub inside: Vec<IpNet>,
    pub floating_network: Option<Ref<Network>>,
    pub floating_subnet: Option<Ref<Subnet>>,
}

pub struct Part {
    pub name: String,
    pub zone: String,
    pub kind: SubnetType,
    pub cidr: IpNet,
    pub subnet: Ref<Subnet>,
    pub interface: Option<Ref<RouterInterface>>,
}

impl Layout {
    pub fn subnet(&self, name: &str) -> Option<&Part> {
        self.subnets.iter().find(|part| part.name == name)
    }

    /// `None` where the spec names no external network.
    pub fn floating_ip(&self, port: &Ref<Port>, model: &mut Model) -> Option<Ref<FloatingIp>> {
        Some(model.blueprint.add(FloatingIp {
            network: self.floating_network.clone()?,
            subnet: self.floating_subnet.clone(),
            port: port.clone(),
            route: self.route(),
            source: Source::New,
            pool: None,
        }))
    }

    /// A port stays on the subnet it was made on, which need not be the one wanted now.
    pub fn route(&self) -> Vec<Ref<RouterInterface>> {
        self.subnets.iter().filter_map(|part| part.interface.clone()).collect()
    }
}

/// `None` if the network or a subnet cannot be found; nothing can be placed without them.
pub fn build(inputs: &Inputs<'_>, model: &mut Model) -> Option<Layout> {
    let (cluster, offerings) = (&inputs.spec.cluster, inputs.offerings);
    let openstack = cluster.openstack();
    let (routing, octavia) = (openstack.router.as_ref(), openstack.loadbalancer.as_ref());
    let external_network = routing.and_then(|it| it.external_network.as_deref());
    let external_network =
        external_network.and_then(|it| model.check(offerings.external_network(it)));
    let mut external_subnet = |name: Option<&String>| model.check(offerings.external_subnet(name?));
    let gateway_subnet = external_subnet(routing.and_then(|it| it.external_subnet.as_ref()));
    let floating_subnet = external_subnet(octavia.and_then(|it| it.floating_subnet.as_ref()));

    let first_supplied = cluster.subnets.iter().find_map(|subnet| subnet.id.as_deref());
    let network = match (&cluster.network_id, first_supplied) {
        (Some(id), _) => model.check(offerings.network(id))?,
        (None, Some(subnet)) => model
            .check(offerings.subnet(subnet).and_then(|it| offerings.network(&it.network_id)))?,
        (None, None) => model.blueprint.add(Network {
            label: cluster.name.clone(),
            zone_hints: openstack.network.availability_zone_hints.clone(),
            mtu: openstack.network.mtu,
        }),
    };
    let router = routing.filter(|_| first_supplied.is_none()).map(|routing| {
        model.blueprint.add(Router {
            label: cluster.name.replace('.', "-"),
            external_network: external_network.clone(),
            external_subnet: gateway_subnet,
            zone_hints: routing.availability_zone_hints.clone(),
        })
    });
    if first_supplied.is_some() && routing.is_some_and(|it| !it.name_servers().is_empty()) {
        model.warn("router.dnsServers is not applied: supplied subnets are never changed".into());
    }
    if first_supplied.is_none() && router.is_none() {
        model.warn(
            "without cloudConfig.openstack.router, nothing routes to or from the subnets".into(),
        );
    }

    let parts = cluster.subnets.iter().map(|subnet| {
        let part = place(inputs, subnet, &network, router.as_ref(), model);
        model.check(part)
    });
    let subnets: Vec<Part> = parts.collect::<Vec<_>>().into_iter().collect::<Option<_>>()?;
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
    let floating_network = external_network.or_else(|| {
        let named = for_services.or(octavia?.floating_network.as_ref());
        model.check(offerings.external_network(named.filter(|_| first_supplied.is_some())?))
    });
    Some(Layout { network, subnets, inside, floating_network, floating_subnet })
}

fn place(
    inputs: &Inputs<'_>,
    wanted: &spec::Subnet,
    network: &Ref<Network>,
    router: Option<&Ref<Router>>,
    model: &mut Model,
) -> Result<Part> {
    let cluster = &inputs.spec.cluster;
    let name = wanted.name.clone();
    let (cidr, subnet) = match (&wanted.id, wanted.cidr.map(IpNet::from)) {
        (Some(id), given) => {
            let found = inputs.offerings.subnet(id)?;
            let mismatch = if network.supplied_id() != Some(&found.network_id) {
                Some(format!("is on network {}, not on {}", found.network_id, network.name()))
            } else if found.cidr.addr().is_ipv6() {
                Some("is an IPv6 subnet".into())
            } else {
                given
                    .filter(|given| *given != found.cidr)
                    .map(|it| format!("is {}, not {it}", found.cidr))
            };
            if let Some(mismatch) = mismatch {
                return Err(Error::new(format!("subnet {name} ({id}) {mismatch}")).hint(format!(
                    "correct spec.subnets:  kopstack edit cluster {}",
                    cluster.name
                )));
            }
            (found.cidr, Ref::supplied(&name, &found.id))
        }
        (None, Some(cidr)) => {
            let servers = cluster.openstack().router.iter().flat_map(spec::Router::name_servers);
            let subnet = Subnet {
                name: name.clone(),
                label: format!("{name}.{}", cluster.name),
                network: network.clone(),
                cidr,
                name_servers: servers.map(|address| address.to_string()).collect(),
            };
            (cidr, model.blueprint.add(subnet))
        }
        (None, None) => return Err(Error::new(format!("subnet {name} has neither cidr nor id"))),
    };
    let interface = router.map(|router| {
        model.blueprint.add(RouterInterface { router: router.clone(), subnet: subnet.clone() })
    });
    Ok(Part { name, zone: wanted.zone.clone(), kind: wanted.kind, cidr, subnet, interface })
}
