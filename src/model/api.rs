//! How the Kubernetes API is reached: through a balancer, or at the control planes themselves.

use ipnet::IpNet;
use nodeup_bundle::API_PORT;

use super::network::Layout;
use super::slots::Slot;
use super::{Inputs, Model, dns};
use crate::error::Error;
use crate::openstack::octavia;
use crate::resources::{Address, Balancer, Port, Serves};
use crate::spec::{Cluster, LoadBalancerType, Role, SubnetType};

/// The name of the balancer's port and floating IP.
pub const API: &str = "api";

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

/// `haproxy` is what kops writes for Neutron's retired balancers; Octavia has no such provider.
fn provider(cluster: &Cluster) -> Option<&str> {
    let named = cluster.openstack().loadbalancer.as_ref()?.provider.as_deref();
    named.filter(|name| *name != "haproxy").map(octavia::provider)
}

pub fn is_ovn(cluster: &Cluster) -> bool {
    provider(cluster) == Some("ovn")
}

/// The listener's allow list. The cluster's own ranges are on it, so the nodes are never locked
/// out, and so it is never empty, which would let everyone in.
fn allowed(cluster: &Cluster, layout: &Layout) -> Vec<IpNet> {
    let clients = cluster.kubernetes_api_access.iter().filter(|range| range.addr().is_ipv4());
    let mut ranges: Vec<IpNet> = clients.chain(&layout.inside).copied().collect();
    ranges.sort();
    ranges.dedup_by(|later, earlier| earlier.contains(&*later));
    ranges
}

pub fn build(
    inputs: &Inputs<'_>,
    layout: &Layout,
    slots: &[Slot<'_>],
    model: &mut Model,
) -> Endpoints {
    let cluster = &inputs.spec.cluster;
    let servers = || slots.iter().filter(|slot| slot.group.role == Role::ControlPlane);
    let control_planes: Vec<Address> =
        servers().map(|slot| Address::Fixed(slot.port.clone())).collect();
    let private = layout.subnets.iter().find(|part| part.kind == SubnetType::Private);
    let (Some(wanted), Some(subnet)) =
        (&cluster.api.load_balancer, private.or(layout.subnets.first()))
    else {
        let floating = servers().filter_map(|slot| slot.floating_ip.clone()).map(Address::Floating);
        let floating: Vec<Address> = floating.collect();
        let public = if floating.is_empty() { control_planes.clone() } else { floating };
        return Endpoints { balancer: Vec::new(), control_planes, public };
    };
    if !inputs.offerings.has_octavia {
        model.problems.push(
            Error::new("the spec asks for a load balancer, but this cloud has no Octavia")
                .hint("remove spec.api.loadBalancer and cloudConfig.openstack.loadbalancer"),
        );
    }

    let subnets = layout.subnets.iter().map(|part| part.subnet.clone()).collect();
    let vip = Port {
        name: API.into(),
        label: format!("vip-api.{}", cluster.name),
        network: layout.network.clone(),
        subnet: subnet.subnet.clone(),
        former_address: None,
        serves: Serves::Balancer { subnets, in_service: inputs.pins.in_service },
    };
    let vip = model.add_stable_port(inputs, subnet, vip);
    let mut balancer = vec![Address::Fixed(vip.clone())];
    if wanted.kind == LoadBalancerType::Public {
        let ip = layout.floating_ip(&vip, model).map(Address::Floating);
        if ip.is_none() && model.problems.is_empty() {
            model.problems.push(
                Error::new("a Public balancer needs an external network")
                    .hint("set cloudConfig.openstack.router.externalNetwork, or make it Internal"),
            );
        }
        balancer.extend(ip);
    }

    let settings = cluster.openstack().loadbalancer.clone().unwrap_or_default();
    let ovn = is_ovn(cluster);
    let method = settings.method.unwrap_or_else(|| "ROUND_ROBIN".into());
    model.blueprint.add(Balancer {
        label: dns::public_name(cluster),
        vip,
        provider: provider(cluster).map(str::to_owned),
        flavor_id: settings.flavor_id,
        algorithm: if ovn && method != "SOURCE_IP" { "SOURCE_IP_PORT".into() } else { method },
        allowed: if ovn { Vec::new() } else { allowed(cluster, layout) },
        members: servers().map(|slot| slot.port.clone()).collect(),
        member_port: API_PORT,
        subnets: layout.subnets.iter().map(|part| (part.cidr, part.subnet.clone())).collect(),
    });
    Endpoints { public: balancer.last().cloned().into_iter().collect(), balancer, control_planes }
}
