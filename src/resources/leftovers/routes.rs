//! Static routes to the cluster's nodes. A router keeps its interface while one goes through it.

use std::collections::HashSet;
use std::net::IpAddr;

use serde_json::json;

use super::{Footprint, Leftover};
use crate::engine::{Found, Survey};
use crate::error::Result;
use crate::openstack::neutron::{self, Route, Router};
use crate::openstack::{Cloud, OrMissing};
use crate::resources::router_interface;

pub struct Routes {
    router: String,
    routes: Vec<Route>,
}

impl Routes {
    /// Leaves the router's other routes, as they are now.
    pub async fn remove(&self, cloud: &Cloud) -> Result<()> {
        let router = neutron::show::<Router>(cloud, &self.router).await.or_missing()?;
        let Some(Router { mut routes, .. }) = router else { return Ok(()) };
        routes.retain(|route| !self.routes.contains(route));
        Ok(neutron::update::<Router>(cloud, &self.router, &json!({ "routes": routes })).await?)
    }
}

pub async fn list(survey: &Survey<'_>, footprint: &Footprint) -> Result<Vec<Found<Leftover>>> {
    let routers = survey.listings.all::<Router>().await?;
    let ports = survey.listings.all::<neutron::Port>().await?;
    let of_router = |router: &Router| {
        let interfaces =
            ports.iter().filter(|it| it.is_router_interface() && it.device_id == router.id);
        let subnets: Vec<&String> =
            interfaces.flat_map(|it| &it.fixed_ips).map(|ip| &ip.subnet_id).collect();
        let own_subnets =
            || footprint.subnets.iter().filter(|subnet| subnets.contains(&&subnet.id));
        // The same address means another machine behind another router.
        let fixed_ips = footprint.ports.iter().flat_map(|port| &port.fixed_ips);
        let behind_it = fixed_ips.filter(|ip| subnets.contains(&&ip.subnet_id));
        let addresses: HashSet<IpAddr> = behind_it.map(|ip| ip.ip_address).collect();
        let leads_to_us = |route: &&Route| {
            addresses.contains(&route.nexthop)
                || survey.owner.owns(&router.description)
                    && own_subnets().any(|subnet| subnet.details.cidr.contains(&route.nexthop))
        };
        let routes: Vec<Route> = router.routes.iter().filter(leads_to_us).cloned().collect();
        // The routes are recognised by our ports' addresses, so the ports are deleted after them.
        let ports = footprint.ports.iter().map(|port| port.id.clone());
        let uses = own_subnets().map(|it| router_interface::id_on(&it.id)).chain(ports).collect();
        let (name, id) =
            (format!("{} on {}", routes.len(), router.name), format!("{}/routes", router.id));
        let leftover = (!routes.is_empty()).then(|| Routes { router: router.id.clone(), routes });
        Some(Found { uses, ..Found::new(&name, &id, Leftover::Routes(leftover?)) })
    };
    Ok(routers.iter().filter_map(of_router).collect())
}
