//! The balancers of Services, with their floating IPs and security groups.

use futures::try_join;

use super::{Aliases, Footprint, Leftover};
use crate::engine::{Found, Owner, Survey};
use crate::error::Result;
use crate::openstack::{neutron, octavia};
use crate::resources::port::CLOUD_CONTROLLER_GROUPS;
use crate::resources::router_interface;

/// `NAMESPACE/NAME`, from a description in one of the cloud controller's fixed forms.
fn service_in<'a>(
    description: &'a str,
    before: &str,
    after: &str,
    cluster: &str,
) -> Option<&'a str> {
    description.strip_prefix(before)?.strip_suffix(cluster)?.strip_suffix(after)
}

/// The Service for which this cluster's cloud controller made the balancer, if it did.
pub fn service_of<'a>(balancer: &'a octavia::Balancer, cluster: &str) -> Option<&'a str> {
    service_in(&balancer.description, "Kubernetes external service ", " from cluster ", cluster)
        .filter(|_| balancer.name.starts_with("kube_service_"))
}

/// The `clusterName` of the cloud controller that made the balancer, if one did.
pub fn alias_of(balancer: &octavia::Balancer) -> Option<&str> {
    let (_, alias) = balancer.description.split_once(" from cluster ")?;
    service_of(balancer, alias).map(|_| alias)
}

pub async fn list(
    survey: &Survey<'_>,
    aliases: &Aliases,
    footprint: &Footprint,
) -> Result<Vec<Found<Leftover>>> {
    let listings = &survey.listings;
    let (balancers, ips, groups) = try_join!(
        listings.all::<octavia::Balancer>(),
        listings.all::<neutron::FloatingIp>(),
        listings.all::<neutron::SecurityGroup>(),
    )?;
    let (cluster, by_name) = (aliases.controller.as_str(), aliases.proves(&aliases.controller));
    let subnets = || footprint.subnets.iter().map(|subnet| subnet.id.clone());
    let mut found = Vec::new();

    let mut own: Vec<&str> = footprint.subnets.iter().map(|subnet| subnet.id.as_str()).collect();
    if aliases.is_shared {
        // On a subnet that another cluster has borrowed, a balancer may be that cluster's.
        let ports = listings.all::<neutron::Port>().await?;
        let is_guest = |it: &&neutron::Port| {
            Owner::of(&it.description).is_some_and(|it| it.id != survey.owner.id)
        };
        let guests = Vec::from_iter(ports.iter().filter(is_guest).flat_map(|it| &it.fixed_ips));
        own.retain(|subnet| guests.iter().all(|ip| ip.subnet_id != *subnet));
    }
    for balancer in balancers.iter() {
        let Some(service) = aliases.service(balancer, &own) else { continue };
        // Its members may be on any subnet. A floating IP that stays is unbound only when it goes.
        let interfaces = subnets().map(|id| router_interface::id_on(&id));
        let uses = subnets().chain(interfaces).collect();
        found.push(Found {
            uses,
            ..Found::new(service, &balancer.id, Leftover::Balancer(balancer.clone()))
        });

        let before = "Floating IP for Kubernetes external service ";
        for ip in ips.iter().filter(|ip| ip.port_id.as_ref() == Some(&balancer.vip_port_id)) {
            if let Some(service) = service_in(&ip.description, before, " from cluster ", cluster) {
                let leftover = Found::new(service, &ip.id, Leftover::FloatingIp(ip.clone()));
                found.push(Found { uses: vec![balancer.id.clone()], ..leftover });
            }
        }
    }

    for group in groups.iter().filter(|group| group.name.starts_with(CLOUD_CONTROLLER_GROUPS)) {
        let after = " Service LoadBalancer in cluster ";
        let service = service_in(&group.description, "Security Group for ", after, cluster);
        let is_ours =
            by_name || footprint.ports.iter().any(|it| it.security_groups.contains(&group.id));
        if let Some(service) = service.filter(|_| is_ours) {
            found.push(Found::new(service, &group.id, Leftover::SecurityGroup(group.id.clone())));
        }
    }
    Ok(found)
}
