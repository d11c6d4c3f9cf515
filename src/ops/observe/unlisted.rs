//! Finds what a listing has left out. Whatever is known to have existed, or is named by another
//! resource, counts as gone only once the cloud says so of its id. A healthy cluster's listings
//! lack nothing, so there this costs no request.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;

use crate::engine::{Observed, Resource, ResourceKind, Survey};
use crate::error::Result;
use crate::model::{AppliedState, Inventory};
use crate::openstack::octavia::InNeutron;
use crate::openstack::{Listings, cinder, designate, keystone, neutron, nova, octavia};
use crate::resources::{
    Balancer, Credentials, DnsRecord, FloatingIp, KeyPair, Network, Port, Router, RouterInterface,
    SecurityGroup, Server, ServerGroup, Subnet, Volume,
};

/// The user's own, but a record whose zone seems gone would be deleted.
const DNS_ZONE: &str = "dns-zone";

/// What this run has learnt, and the store does not say.
#[derive(Default)]
pub struct Sightings {
    seen: RefCell<Inventory>,
    deleted: RefCell<BTreeSet<String>>,
}

impl Sightings {
    pub fn note_seen(&self, observed: &[Observed]) {
        observed.iter().for_each(|item| self.seen.borrow_mut().add(item.key.kind, &item.id));
    }

    /// Each of these was seen to go, and a network takes its subnets with it.
    pub fn note_deleted<'a>(&self, items: impl Iterator<Item = &'a Observed>) {
        for item in items {
            let subnets = item.details::<Network>().into_iter().flat_map(|it| &it.subnets);
            let ids = subnets.chain([&item.id]).flat_map(|id| id.split_whitespace());
            self.deleted.borrow_mut().extend(ids.map(String::from));
        }
    }

    /// All that should exist.
    pub fn expected(&self, applied: &AppliedState) -> Inventory {
        let mut all = self.seen.borrow().clone();
        for (kind, ids) in &applied.inventory.ids {
            ids.iter().for_each(|id| all.add(kind, id));
        }
        let members = applied.pins.etcd_members.values().flat_map(BTreeMap::values);
        members.for_each(|id| all.add(Volume::KIND, id));
        let is_left = |id: &str| !self.deleted.borrow().contains(id);
        all.ids.values_mut().for_each(|ids| ids.retain(|id| id.split_whitespace().any(is_left)));
        all
    }
}

/// Lists these kinds, with what their listings have left out.
pub async fn survey(
    survey: &Survey<'_>,
    kinds: &[ResourceKind],
    expected: &Inventory,
) -> Result<Vec<Observed>> {
    loop {
        let observed = survey.all(kinds).await?;
        if !find(survey, &observed, expected).await? {
            return Ok(observed);
        }
    }
}

/// Adds what it finds to the survey's listings. Returns whether that was anything: then all that
/// was made of them is to be made again.
pub async fn find(
    survey: &Survey<'_>,
    observed: &[Observed],
    expected: &Inventory,
) -> Result<bool> {
    let listings = &survey.listings;
    let servers = observed.iter().filter_map(Observed::details::<Server>);
    // No inventory has the ports of a worker that the cluster has made.
    let unplugged = servers.filter(|it| it.lacks_ports() && it.server.status != "BUILD");
    let unplugged =
        unplugged.filter(|it| it.server.status != "ERROR" || it.server.launched_at.is_some());
    let ports = unplugged.map(|it| nova::ports_of(&listings.cloud, &it.server.id));
    let ports = try_join_all(ports).await?.concat();

    let recorded = expected.ids.iter().flat_map(|(kind, ids)| each(kind, ids));
    let named = observed.iter().flat_map(|item| named_by(item, survey));
    let present = BTreeSet::from_iter(observed.iter().map(|item| item.id.as_str()));
    let mut missing: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (kind, id) in recorded.chain(named).chain(each(Port::KIND, &ports)) {
        if !present.contains(id) {
            // The credentials are one resource, whose id holds several.
            missing.entry(kind).or_default().extend(id.split_whitespace());
        }
    }
    let asked = missing.into_iter().map(|(kind, ids)| Box::pin(ask(listings, kind, ids)));
    Ok(try_join_all(asked).await?.contains(&true))
}

/// Others' servers show that the cluster's name proves nothing, so a delete must miss none.
pub async fn find_strangers(listings: &Listings) -> Result<()> {
    let ports = listings.all::<neutron::Port>().await?;
    let held = ports.iter().filter(|it| it.device_owner.starts_with("compute:"));
    let ids = held.map(|it| it.device_id.as_str()).filter(|id| !id.is_empty());
    listings.complete::<nova::Server>(ids.collect()).await.map(drop)
}

fn each<'a>(
    kind: &'a str,
    ids: impl IntoIterator<Item = &'a String>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    ids.into_iter().map(move |id| (kind, id.as_str()))
}

/// The kinds and ids of what this resource says exists. A port's server is asked for whenever
/// servers are listed, and a balancer's parts whenever balancers are.
fn named_by<'a>(item: &'a Observed, survey: &Survey<'_>) -> Vec<(&'a str, &'a str)> {
    let mut named = Vec::new();
    if let Some(found) = item.details::<Server>() {
        named.extend(each(Volume::KIND, found.server.volumes.iter().map(|it| &it.id)));
        // It may be another operator's, so only a delete asks, which surveys without the store.
        named
            .extend(each(KeyPair::KIND, &found.server.key_name).filter(|_| survey.store.is_none()));
    } else if let Some(found) = item.details::<Port>() {
        named.extend(each(Network::KIND, [&found.port.network_id]));
        named.extend(each(Subnet::KIND, found.port.fixed_ips.iter().map(|it| &it.subnet_id)));
        // Octavia puts the balancer's port into a group of its own project.
        let groups = each(SecurityGroup::KIND, &found.foreign_groups);
        named.extend(groups.filter(|_| item.key.name != Balancer::NAME));
    } else if let Some(network) = item.details::<Network>() {
        named.extend(each(Subnet::KIND, &network.subnets));
    } else if let Some(subnet) = item.details::<Subnet>() {
        named.extend(each(Network::KIND, [&subnet.network_id]));
    } else if let Some(ends) = item.details::<RouterInterface>() {
        named.extend(each(Router::KIND, [&ends.router]));
    } else if let Some(found) = item.details::<FloatingIp>() {
        named.extend(each(Port::KIND, &found.ip.port_id));
    } else if let Some(tree) = item.details::<Balancer>() {
        named.extend(each(Port::KIND, [&tree.balancer.vip_port_id]));
    } else if let Some(record) = item.details::<DnsRecord>() {
        named.extend(each(DNS_ZONE, [&record.zone_id]));
    }
    named
}

async fn ask(listings: &Listings, kind: &str, ids: BTreeSet<&str>) -> Result<bool> {
    match kind {
        Server::KIND => listings.complete::<nova::Server>(ids).await,
        ServerGroup::KIND => listings.complete::<nova::ServerGroup>(ids).await,
        KeyPair::KIND => listings.complete::<nova::KeyPair>(ids).await,
        Volume::KIND => listings.complete::<cinder::Volume>(ids).await,
        Network::KIND => listings.complete::<neutron::Network>(ids).await,
        Subnet::KIND => listings.complete::<neutron::Subnet>(ids).await,
        Router::KIND => listings.complete::<neutron::Router>(ids).await,
        Port::KIND => listings.complete::<neutron::Port>(ids).await,
        SecurityGroup::KIND => listings.complete::<neutron::SecurityGroup>(ids).await,
        FloatingIp::KIND => listings.complete::<neutron::FloatingIp>(ids).await,
        Balancer::KIND => {
            Ok(listings.complete::<InNeutron<octavia::Balancer>>(ids.clone()).await?
                || listings.complete::<octavia::Balancer>(ids).await?)
        }
        DnsRecord::KIND => listings.complete::<designate::AddressRecord>(ids).await,
        DNS_ZONE => listings.complete::<designate::Zone>(ids).await,
        Credentials::KIND => listings.complete::<keystone::Credential>(ids).await,
        // A router's interface has no id to ask by. Neutron makes no second one, and keeps a
        // router or subnet that has one.
        _ => Ok(false),
    }
}
