//! A balancer and its parts, put together from the project's listings.

use futures::try_join;

use super::Balancer;
use crate::error::Result;
use crate::openstack::octavia::{self, Link, Listener, Member, Monitor, Pool};
use crate::resources::{Found, Survey};

/// The cloud controller can be told to share a balancer with Services. Their listeners stay.
const SERVICE_TAG: &str = "kube_service_";

pub struct Tree {
    pub balancer: octavia::Balancer,
    pub listener: Option<Listener>,
    pub pool: Option<Pool>,
    pub members: Vec<Member>,
    pub monitor: Option<Monitor>,
    pub stray_listeners: Vec<Listener>,
    pub stray_pools: Vec<Pool>,
}

pub fn links_to(links: &[Link], id: &str) -> bool {
    links.iter().any(|link| link.id == id)
}

pub async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Tree>>> {
    let (balancers, listeners, pools, monitors) = try_join!(
        survey.marked(|it: &octavia::Balancer| Some((&it.id, &it.description))),
        survey.listings.all::<Listener>(),
        survey.listings.all::<Pool>(),
        survey.listings.all::<Monitor>(),
    )?;
    let mut trees = Vec::new();
    for Found { name, id, details: balancer, .. } in balancers {
        let listeners = listeners.iter().filter(|it| links_to(&it.loadbalancers, &id)).cloned();
        let (of_services, mut stray_listeners): (Vec<_>, Vec<_>) =
            listeners.partition(|it| it.tags.iter().any(|tag| tag.starts_with(SERVICE_TAG)));
        let serves_api =
            |it: &mut Listener| it.protocol == "TCP" && it.protocol_port == Balancer::PORT;
        let listener = stray_listeners.extract_if(.., serves_api).next();

        let is_default = |pool: &Pool, of: &Listener| of.default_pool_id.as_ref() == Some(&pool.id);
        let mut stray_pools: Vec<Pool> =
            pools.iter().filter(|it| links_to(&it.loadbalancers, &id)).cloned().collect();
        stray_pools.retain(|pool| !of_services.iter().any(|of| is_default(pool, of)));
        let default =
            stray_pools.iter().position(|it| listener.iter().any(|of| is_default(it, of)));
        let named = || stray_pools.iter().position(|pool| pool.name == balancer.name);
        let pool = default.or_else(named).map(|at| stray_pools.remove(at));

        let (members, monitor) = match &pool {
            Some(pool) => (
                octavia::members(&survey.listings.cloud, &pool.id).await?,
                monitors.iter().find(|it| links_to(&it.pools, &pool.id)).cloned(),
            ),
            None => (Vec::new(), None),
        };
        let subnets = members.iter().filter_map(|member| member.subnet_id.as_ref());
        let uses =
            subnets.chain([&balancer.vip_port_id, &balancer.vip_subnet_id]).cloned().collect();
        let tree =
            Tree { balancer, listener, pool, members, monitor, stray_listeners, stray_pools };
        let loss = Some("the API is no longer reached through its balancer".into());
        trees.push(Found { uses, loss, ..Found::new(&name, &id, tree) });
    }
    Ok(trees)
}
