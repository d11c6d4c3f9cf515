//! Address ranges that overlap what the cloud holds, or that are too small.

use std::collections::BTreeMap;

use ipnet::IpNet;

use crate::decide::UpdateInputs;
use crate::engine::{Demand, Plan, Resource, Survey};
use crate::error::Error;
use crate::model::Offerings;
use crate::openstack::neutron;
use crate::ranges::overlap;
use crate::resources::Subnet;
use crate::spec::{self, Group, Resolved, Role};

/// The network and broadcast addresses, the gateway, and one for DHCP or the metadata service.
const NEUTRONS_OWN: u64 = 4;
const NODE_PREFIX: u64 = 24;

pub(super) async fn check(
    demands: &[Demand],
    plan: &Plan,
    UpdateInputs { spec, offerings, .. }: &UpdateInputs,
    survey: &Survey<'_>,
) -> Vec<Error> {
    let mut needs: BTreeMap<&str, u64> = BTreeMap::new();
    for demand in demands {
        if let Demand::Address { subnet } = demand {
            *needs.entry(subnet).or_default() += 1;
        }
    }
    // Both were listed for the survey, so neither costs a call or can fail now.
    let own = Subnet::list(survey).await.unwrap_or_default();
    let ports = survey.listings.all::<neutron::Port>().await.unwrap_or_default();

    let mut errors = Vec::new();
    for wanted in &spec.cluster.subnets {
        let is_new = plan.created().any(|key| key.kind == Subnet::KIND && key.name == wanted.name);
        let existing = match &wanted.id {
            Some(id) => offerings.subnet(id).ok(),
            None => own.iter().find(|it| it.name == wanted.name && !is_new).map(|it| &it.details),
        };
        let Some(cidr) = existing.map(|it| it.cidr).or(wanted.cidr.map(IpNet::from)) else {
            continue;
        };
        let needed = needs.get(wanted.name.as_str()).copied().unwrap_or(0);
        if is_new {
            errors.extend(neighbours_in_the_way(wanted, cidr, spec, survey, offerings));
        }
        if needed == 0 {
            continue;
        }
        if wanted.id.is_some() {
            errors.extend(kubernetes_ranges_in_the_way(wanted, cidr, spec));
        }
        let free = match existing {
            Some(subnet) => {
                let addresses = ports.iter().flat_map(|port| &port.fixed_ips);
                let taken = addresses.filter(|ip| subnet.hands_out(ip)).count();
                subnet.pool_size().saturating_sub(taken as u64)
            }
            None => (1u64 << 32u8.saturating_sub(cidr.prefix_len())).saturating_sub(NEUTRONS_OWN),
        };
        if needed > free {
            errors.push(
                Error::new(format!("subnet {} ({cidr}) is too small", wanted.name))
                    .detail(format!("addresses: {needed} needed, {free} left"))
                    .hint("give it a wider cidr, or spread the servers over more subnets"),
            );
        }
    }
    errors
}

/// Neutron refuses overlapping subnets on one network, and on one router.
fn neighbours_in_the_way(
    wanted: &spec::Subnet,
    cidr: IpNet,
    spec: &Resolved,
    survey: &Survey<'_>,
    offerings: &Offerings,
) -> Vec<Error> {
    let router = spec.cluster.openstack().router.as_ref();
    let networks =
        [spec.cluster.network_id.as_ref(), router.and_then(|it| it.external_network.as_ref())];
    let networks: Vec<_> =
        networks.into_iter().filter_map(|name| offerings.network(name?).ok()).collect();
    let in_the_way = |other: &neutron::Subnet| {
        let network = networks.iter().find(|it| it.supplied_id() == Some(&other.network_id))?;
        (overlap(cidr, other.cidr) && !survey.owner.owns(&other.description)).then(|| {
            let theirs = format!("{} ({}) of network {}", other.name, other.cidr, network.name());
            Error::new(format!("subnet {} ({cidr}) overlaps subnet {theirs}", wanted.name))
                .hint("give it another cidr, or use that subnet by its id")
        })
    };
    offerings.subnets.iter().filter_map(in_the_way).collect()
}

/// The spec's own checks cannot see the range of a subnet that is given only by its id.
fn kubernetes_ranges_in_the_way(wanted: &spec::Subnet, cidr: IpNet, spec: &Resolved) -> Vec<Error> {
    let cluster = &spec.cluster;
    let ranges = [
        ("podCIDR", cluster.pod_cidr),
        ("serviceClusterIPRange", cluster.service_cluster_ip_range),
    ];
    let clashes = ranges.into_iter().filter(|(_, range)| overlap(cidr, *range));
    let error = |(field, range)| {
        Error::new(format!("subnet {} ({cidr}) overlaps {field} ({range})", wanted.name))
            .hint("move nonMasqueradeCIDR, or that range, away from the servers' addresses")
    };
    clashes.map(error).collect()
}

/// The controller manager gives each node a range of its own, and none once they run out.
pub(super) fn too_few_pod_ranges(spec: &Resolved, size: impl Fn(&Group) -> u64) -> Option<Error> {
    let cluster = &spec.cluster;
    let given = cluster.kube_controller_manager.get("nodeCIDRMaskSize");
    let prefix = given.and_then(|size| size.as_u64()).unwrap_or(NODE_PREFIX).min(32);
    let ranges =
        prefix.checked_sub(cluster.pod_cidr.prefix_len().into()).map_or(0, |bits| 1 << bits);
    let nodes = spec.groups.iter().filter(|group| group.role != Role::Bastion);
    let nodes: u64 = nodes.map(size).sum();
    (nodes > ranges).then(|| {
        Error::new(format!("podCIDR ({}) is too small", cluster.pod_cidr))
            .detail(format!(
                "ranges of /{prefix}, one for each node: {nodes} needed, {ranges} there"
            ))
            .hint("widen podCIDR, or raise kubeControllerManager.nodeCIDRMaskSize")
    })
}
