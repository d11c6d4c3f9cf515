//! A balancer and its parts, put together from the project's listings.

use std::collections::{BTreeMap, BTreeSet};

use futures::try_join;

use crate::engine::{Found, Resource, Survey};
use crate::error::Result;
use crate::openstack::Link;
use crate::openstack::octavia::{self, Api, Listener, MADE_IN_NEUTRON, Member, Monitor, Pool};
use crate::resources::Subnet;

/// The cloud controller can be told to share a balancer with Services. Their listeners stay.
const SERVICE_TAG: &str = "kube_service_";

pub struct Tree {
    pub api: Api,
    pub balancer: octavia::Balancer,
    /// By the TCP port that each listens on.
    pub services: BTreeMap<u16, Service>,
    /// Those of other protocols.
    pub stray_listeners: Vec<Listener>,
    /// Those that no TCP listener leads to. Their members are not listed.
    pub stray_pools: Vec<Backend>,
}

pub struct Service {
    pub listener: Listener,
    pub backend: Option<Backend>,
}

pub struct Backend {
    pub pool: Pool,
    pub members: Vec<Member>,
    pub monitor: Option<Monitor>,
}

impl Tree {
    /// Whether the cloud is still at work on it, or on any of its parts.
    pub(super) fn is_pending(&self) -> bool {
        let (listeners, backends) = self.parts_but(&BTreeSet::new());
        let behind = backends.iter().flat_map(|Backend { pool, members, monitor }| {
            let members = members.iter().map(|it| &it.provisioning_status);
            let monitor = monitor.iter().map(|it| &it.provisioning_status);
            members.chain(monitor).chain([&pool.provisioning_status])
        });
        let parts = listeners.iter().map(|it| &it.provisioning_status).chain(behind);
        parts.chain([&self.balancer.provisioning_status]).any(|it| it.starts_with("PENDING"))
    }

    /// Every listener and pool, but for those on the TCP ports to `keep`.
    pub(super) fn parts_but(&self, keep: &BTreeSet<u16>) -> (Vec<&Listener>, Vec<&Backend>) {
        let others = self.services.values().filter(|it| !keep.contains(&it.listener.protocol_port));
        (
            others.clone().map(|it| &it.listener).chain(&self.stray_listeners).collect(),
            others.filter_map(|it| it.backend.as_ref()).chain(&self.stray_pools).collect(),
        )
    }
}

fn links_to(links: &[Link], id: &str) -> bool {
    links.iter().any(|link| link.id == id)
}

pub async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Tree>>> {
    let (old, new) = try_join!(list_in(Api::Neutron, survey), list_in(Api::Octavia, survey))?;
    Ok(old.into_iter().chain(new).collect())
}

async fn list_in(api: Api, survey: &Survey<'_>) -> Result<Vec<Found<Tree>>> {
    let listings = &survey.listings;
    let made_here = |mark: &str| mark.contains(MADE_IN_NEUTRON) == (api == Api::Neutron);
    let ours = |balancers: &[octavia::Balancer]| {
        survey
            .claim(balancers, |it| made_here(&it.description).then_some((&it.id, &it.description)))
    };
    // Only an update has the store, and only an update is worth listing parts ahead for.
    if survey.store.is_none() {
        let balancers = ours(&api.all(listings).await?);
        if balancers.is_empty() {
            return Ok(Vec::new());
        }
        // Octavia deletes the parts with the balancer. Its members may be in any of the subnets.
        if survey.is_for_delete && api == Api::Octavia {
            let subnets = Subnet::list(survey).await?;
            let mut trees = Vec::from_iter(balancers.into_iter().map(|it| without_parts(api, it)));
            for tree in &mut trees {
                tree.uses.extend(subnets.iter().map(|subnet| subnet.id.clone()));
            }
            return Ok(trees);
        }
    }
    let (_, listeners, ..) = try_join!(
        api.all::<octavia::Balancer>(listings),
        api.all::<Listener>(listings),
        api.all::<Pool>(listings),
        api.all::<Monitor>(listings),
    )?;
    // The parts name each other, so what one listing lacks is asked for by id. A pool whose
    // listener seemed gone would be deleted as a stray.
    let named = listeners.iter().flat_map(|it| &it.loadbalancers).map(|it| &it.id);
    let balancers = ours(&api.including(listings, named).await?);
    let own = || balancers.iter().map(|it| &it.details);
    let named = own().flat_map(|it| &it.listeners).map(|it| &it.id);
    let listeners: Vec<Listener> = api.including(listings, named).await?;
    let named = Vec::from_iter(own().flat_map(|it| &it.pools).map(|it| &it.id));
    let pools: Vec<Pool> = api.including(listings, named.clone()).await?;
    let named =
        pools.iter().filter(|it| named.contains(&&it.id)).flat_map(|it| &it.healthmonitor_id);
    let monitors: Vec<Monitor> = api.including(listings, named).await?;

    let mut trees = Vec::new();
    for balancer in balancers {
        let mut tree = without_parts(api, balancer);
        let Found {
            id, uses, details: Tree { services, stray_listeners, stray_pools, .. }, ..
        } = &mut tree;
        let backend = |pool: &Pool| Backend {
            monitor: monitors.iter().find(|it| links_to(&it.pools, &pool.id)).cloned(),
            members: Vec::new(),
            pool: pool.clone(),
        };
        stray_pools.extend(pools.iter().filter(|it| links_to(&it.loadbalancers, id)).map(backend));

        for listener in listeners.iter().filter(|it| links_to(&it.loadbalancers, id)).cloned() {
            let is_its = |it: &mut Backend| listener.default_pool_id.as_ref() == Some(&it.pool.id);
            if listener.tags.iter().any(|tag| tag.starts_with(SERVICE_TAG)) {
                stray_pools.retain_mut(|it| !is_its(it));
            } else if listener.protocol == "TCP" {
                let mut backend = stray_pools.extract_if(.., is_its).next();
                if let Some(Backend { pool, members, .. }) = &mut backend
                    && !listings.is_shared
                {
                    *members = api.members(&listings.cloud, &pool.id).await?;
                    uses.extend(members.iter().filter_map(|member| member.subnet_id.clone()));
                }
                services.insert(listener.protocol_port, Service { listener, backend });
            } else {
                stray_listeners.push(listener);
            }
        }
        trees.push(tree);
    }
    Ok(trees)
}

fn without_parts(api: Api, found: Found<octavia::Balancer>) -> Found<Tree> {
    let Found { name, id, details: balancer, .. } = found;
    let uses = vec![balancer.vip_port_id.clone(), balancer.vip_subnet_id.clone()];
    let (services, stray_listeners, stray_pools) = Default::default();
    let tree = Tree { api, balancer, services, stray_listeners, stray_pools };
    let loss = Some("the API is no longer reached through its balancer".into());
    Found { uses, loss, ..Found::new(&name, &id, tree) }
}
