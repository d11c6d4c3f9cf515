//! Asks the cloud how it routes and balances. What only some specs need is fetched only for those.

use std::rc::Rc;

use futures::try_join;

use crate::error::Result;
use crate::model::{Pins, Topology, find, name_servers, providers};
use crate::openstack::octavia::{self, Api};
use crate::openstack::{Listings, Service, neutron};
use crate::spec::Cluster;

pub async fn fetch(listings: &Listings, cluster: &Cluster, pins: &Pins) -> Result<Topology> {
    let cloud = &listings.cloud;
    let balancer_api = balancer_api(listings, cluster).await?;
    let wanted = cluster.api.load_balancer.clone().unwrap_or_default();
    let choices = async |what, needed: bool| -> Result<_> {
        match needed && balancer_api == Some(Api::Octavia) && !listings.is_shared {
            true => Ok(octavia::choices(cloud, what).await?),
            false => Ok(Vec::new()),
        }
    };
    let are_open = providers::are_open(cluster, pins) && cloud.has(Service::LoadBalancer);
    let balancer_providers = match are_open {
        // Where they cannot be listed, the choice is left to the cloud.
        true => listings.all().await.unwrap_or_default(),
        false => Rc::default(),
    };
    let (balancer_flavors, balancer_zones) = try_join!(
        choices("flavors", wanted.flavor.is_some()),
        choices("availability_zones", wanted.availability_zone.is_some()),
    )?;
    let (routers, supplied_ports, old, new, is_ovn) = try_join!(
        listings.all(),
        supplied_ports(listings, cluster),
        Api::Neutron.all(listings),
        Api::Octavia.all(listings),
        shows_ovn(listings, cluster, pins),
    )?;
    Ok(Topology {
        project_id: cloud.project_id().into(),
        has_designate: cloud.has(Service::Dns),
        routers,
        supplied_ports,
        balancer_api,
        balancers: [old, new].concat(),
        is_ovn,
        balancer_providers,
        balancer_flavors,
        balancer_zones,
    })
}

/// It matters only to new nodes that are given no name servers.
async fn shows_ovn(listings: &Listings, cluster: &Cluster, pins: &Pins) -> Result<bool> {
    if pins.in_service || !name_servers(cluster).is_empty() {
        return Ok(false);
    }
    let extensions = listings.all::<neutron::Extension>().await.unwrap_or_default();
    Ok(neutron::shows_ovn(&extensions, &listings.all().await?))
}

async fn balancer_api(listings: &Listings, cluster: &Cluster) -> Result<Option<Api>> {
    let settings =
        cluster.api.load_balancer.as_ref().and(cluster.openstack().loadbalancer.as_ref());
    let preference: &[Api] = match settings.map(|it| it.use_octavia) {
        None => &[],
        Some(Some(true)) => &[Api::Octavia],
        Some(Some(false)) => &[Api::Neutron, Api::Octavia],
        Some(None) => &[Api::Octavia, Api::Neutron],
    };
    for &api in preference {
        if api.is_offered(listings).await? {
            return Ok(Some(api));
        }
    }
    Ok(None)
}

async fn supplied_ports(listings: &Listings, cluster: &Cluster) -> Result<Vec<neutron::Port>> {
    let has_supplied_subnets = cluster.subnets.iter().any(|subnet| subnet.id.is_some());
    let wanted = cluster.network_id.as_ref().filter(|_| !listings.is_shared);
    let Some(wanted) = wanted.filter(|_| has_supplied_subnets) else {
        return Ok(Vec::new());
    };
    let networks = listings.all::<neutron::Network>().await?;
    match find("network", wanted, networks.iter(), |it| (&it.id, &it.name)) {
        Ok(network) => Ok(neutron::ports_on(&listings.cloud, &network.id).await?),
        // The model says so, along with whatever else is wrong.
        Err(_) => Ok(Vec::new()),
    }
}
