//! A floating IP on one of the cluster's ports.

use std::collections::HashMap;
use std::net::IpAddr;

use futures::try_join;
use serde_json::{Value, json};

use super::{Network, PoolMark, Port, RouterInterface, Subnet, router_interface};
use crate::engine::{
    Context, Demand, Diff, Differences, Effect, Found, Key, Known, Observed, Outputs, Ref,
    Resource, Sharing, Survey, TagApi,
};
use crate::error::Result;
use crate::openstack::neutron::{self, Collection};
use crate::openstack::{Cloud, OrMissing, Service};
use crate::spec::ReclaimPolicy;

pub struct FloatingIp {
    pub network: Ref<Network>,
    pub subnet: Option<Ref<Subnet>>,
    pub port: Ref<Port>,
    /// Neutron binds it only once a router joins the port's subnet to its network.
    pub route: Vec<Ref<RouterInterface>>,
    pub source: AddressSource,
    pub pool: Option<PoolMark>,
}

pub enum AddressSource {
    /// Any address will do; it is allocated if the port has none.
    New,
    /// This one, which its pool keeps between uses.
    Retained(neutron::FloatingIp),
    /// This one of the user's. It is bound and unbound, and never marked or released.
    Borrowed(neutron::FloatingIp),
}

pub struct Details {
    pub ip: neutron::FloatingIp,
    /// It lacks our mark: only its binding to our port is ours.
    pub borrowed: bool,
    pool: Option<PoolMark>,
}

impl Details {
    fn retaining_pool(&self) -> Option<&str> {
        self.pool.as_ref().filter(|it| it.policy == ReclaimPolicy::Retain).map(|it| &*it.pool)
    }

    /// Why the address stays in the project when its port no longer needs it, if it does.
    pub fn why_kept(&self) -> Option<String> {
        let address = self.ip.floating_ip_address;
        match self.retaining_pool() {
            Some(pool) => Some(format!(
                "the public address {address} is unbound, and retained for pool {pool}"
            )),
            None => self
                .borrowed
                .then(|| format!("the public address {address} is unbound, and stays yours")),
        }
    }
}

impl FloatingIp {
    /// The address of a user's floating IP that is bound to one of the cluster's ports.
    pub fn borrowed(found: &Observed) -> Option<IpAddr> {
        found.address.filter(|_| found.details::<Self>().is_some_and(|it| it.borrowed))
    }

    /// Where policy forbids that, the address is left to the project, unbound and without a mark.
    /// So it holds nothing back.
    pub(super) async fn release(ip: &neutron::FloatingIp, cloud: &Cloud) -> Result<()> {
        let refusal = match neutron::delete::<neutron::FloatingIp>(cloud, &ip.id).await {
            Err(error) if error.status() == Some(403) => error,
            outcome => return Ok(outcome?),
        };
        let given_up = json!({ "port_id": null, "description": "" });
        let outcome = neutron::update::<neutron::FloatingIp>(cloud, &ip.id, &given_up).await;
        outcome.map_err(|_| refusal)?;
        tracing::warn!(
            "this cloud does not let you release floating IPs, so {} stays in the project, unbound",
            ip.floating_ip_address
        );
        Ok(())
    }

    fn chosen(&self) -> Option<&neutron::FloatingIp> {
        match &self.source {
            AddressSource::New => None,
            AddressSource::Retained(ip) | AddressSource::Borrowed(ip) => Some(ip),
        }
    }

    fn binding(&self, context: &Context<'_>) -> Result<Value> {
        let mut fields = json!({ "port_id": context.id(&self.port)? });
        if !matches!(self.source, AddressSource::Borrowed(_)) {
            let pool = self.pool.as_ref().map(|pool| format!(" {pool}")).unwrap_or_default();
            fields["description"] = json!(context.owner.mark(self.name()) + &pool);
        }
        Ok(fields)
    }

    /// Returns whether it takes another address.
    fn compare_source(&self, found: &Details, diff: &mut Diff<'_>) -> bool {
        let address = found.ip.floating_ip_address.to_string();
        let (had, wanted) = (found.pool.as_ref(), self.pool.as_ref());
        let leaves_pool = had.is_some_and(|had| wanted.is_none_or(|it| it.pool != had.pool));
        let other = match self.chosen() {
            Some(ip) => (ip.id != found.ip.id).then(|| ip.floating_ip_address.to_string()),
            None => (found.borrowed || leaves_pool).then(|| "a new one".into()),
        };
        if let Some(other) = other {
            diff.report(Effect::Replace, "address", &address, &other);
            return true;
        }
        if !found.borrowed {
            let pool = |it: Option<&PoolMark>| it.map(|it| format!("{} ({})", it.pool, it.policy));
            let (had, wanted) = (pool(had).unwrap_or_default(), pool(wanted).unwrap_or_default());
            diff.value(Effect::InPlace, "floatingIPPool", had, wanted);
        }
        false
    }
}

/// An address that exists before anything answers on it.
#[derive(Clone)]
pub enum Address {
    Fixed(Ref<Port>),
    Floating(Ref<FloatingIp>),
}

impl Address {
    pub fn key(&self) -> Option<Key> {
        match self {
            Self::Fixed(port) => port.key(),
            Self::Floating(ip) => ip.key(),
        }
    }

    pub fn shown(&self, known: &Known) -> String {
        match self {
            Self::Fixed(port) => known.show_address(port),
            Self::Floating(ip) => known.show_address(ip),
        }
    }

    pub fn value(&self, context: &Context<'_>) -> Result<IpAddr> {
        match self {
            Self::Fixed(port) => context.address(port),
            Self::Floating(ip) => context.address(ip),
        }
    }
}

impl Resource for FloatingIp {
    const KIND: &str = "floating-ip";
    const SHARING: Sharing = Sharing::Slot;
    const TAGS: Option<TagApi> =
        Some(TagApi::Collection(Service::Network, neutron::FloatingIp::PATH));
    type Details = Details;

    fn tags(found: &Details) -> Option<&Vec<String>> {
        Some(&found.ip.tags)
    }

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Details>>> {
        let own = survey.marked(|it: &neutron::FloatingIp| Some((&it.id, &it.description)));
        let (own, all, ports) = try_join!(
            own,
            survey.listings.all::<neutron::FloatingIp>(),
            survey.listings.all::<neutron::Port>(),
        )?;
        let ports: HashMap<&String, _> = ports.iter().map(|port| (&port.id, port)).collect();
        let port_of = |ip: &neutron::FloatingIp| ports.get(ip.port_id.as_ref()?).copied();
        let describe = |name: &str, ip: &neutron::FloatingIp, borrowed: bool| {
            let address = ip.floating_ip_address;
            let pool = PoolMark::read(&ip.description).filter(|_| !borrowed);
            let details = Details { ip: ip.clone(), borrowed, pool };
            let released = || format!("the public address {address} goes back to the cloud");
            let uses = port_of(ip).into_iter().flat_map(|port| {
                let routes = port.fixed_ips.iter().map(|ip| router_interface::id_on(&ip.subnet_id));
                routes.chain([port.id.clone()])
            });
            Found {
                address: Some(address),
                loss: Some(details.why_kept().unwrap_or_else(released)),
                part_of: ip.port_id.clone(),
                uses: uses.collect(),
                ..Found::new(name, &ip.id, details)
            }
        };
        let unmarked = all.iter().filter(|ip| !survey.owner.owns(&ip.description));
        let borrowed = unmarked.filter_map(|ip| {
            let port = survey.owner.name_in(&port_of(ip)?.description)?;
            Some(describe(port, ip, true))
        });
        Ok(own.iter().map(|it| describe(&it.name, &it.details, false)).chain(borrowed).collect())
    }

    fn name(&self) -> &str {
        self.port.name()
    }

    fn needs(&self) -> Vec<Key> {
        self.route.iter().map(Ref::key).chain([self.port.key()]).flatten().collect()
    }

    fn summary(&self) -> String {
        match (&self.source, &self.pool) {
            (AddressSource::Borrowed(ip), _) => format!("binds your {}", ip.floating_ip_address),
            (AddressSource::Retained(ip), _) => {
                format!("binds the retained {}", ip.floating_ip_address)
            }
            (AddressSource::New, Some(it)) => {
                format!("from {}, for pool {}", self.network.name(), it.pool)
            }
            (AddressSource::New, None) => format!("from {}", self.network.name()),
        }
    }

    fn foreseen_address(&self) -> Option<IpAddr> {
        self.chosen().map(|ip| ip.floating_ip_address)
    }

    fn compare(&self, found: &Details, diff: &mut Diff<'_>) {
        let ip = &found.ip;
        let moves =
            diff.link(Effect::Replace, "network", Some(&ip.floating_network_id), &self.network)
                || self.compare_source(found, diff);
        // It goes with a port that is being replaced, unless the new one has the same address.
        let is_same =
            diff.known.address(&self.port).is_some_and(|it| Some(it) == ip.fixed_ip_address);
        let is_port_new = diff.known.id(&self.port).is_none();
        if is_port_new && is_same {
            diff.lets_go_of(ip.port_id.clone());
        }
        let pins_port = ip.port_id.is_some() && is_port_new && !is_same;
        let effect = if pins_port { Effect::Replace } else { Effect::InPlace };
        diff.link(effect, "port", ip.port_id.as_deref(), &self.port);
        if moves || (pins_port && self.chosen().is_none()) {
            let (name, address) = (self.name(), ip.floating_ip_address);
            diff.disrupts(format!("{name} is no longer reached at {address}"));
        }
    }

    fn demands(&self) -> Vec<Demand> {
        Vec::from_iter(self.chosen().is_none().then(|| Demand::one(Service::Network, "floatingip")))
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let mut fields = self.binding(context)?;
        if let Some(ip) = self.chosen() {
            neutron::update::<neutron::FloatingIp>(context.cloud, &ip.id, &fields).await?;
            return Ok(Outputs::id(&ip.id).at(Some(ip.floating_ip_address)));
        }
        fields["floating_network_id"] = json!(context.id(&self.network)?);
        if let Some(subnet) = &self.subnet {
            fields["subnet_id"] = json!(context.id(subnet)?);
        }
        let ip: neutron::FloatingIp = neutron::create(context.cloud, &fields).await?;
        Ok(Outputs::id(ip.id).at(Some(ip.floating_ip_address)))
    }

    async fn update(&self, found: &Details, _: &Differences, context: &Context<'_>) -> Result<()> {
        let fields = self.binding(context)?;
        Ok(neutron::update::<neutron::FloatingIp>(context.cloud, &found.ip.id, &fields).await?)
    }

    async fn delete(found: &Details, context: &Context<'_>) -> Result<()> {
        let (cloud, id) = (context.cloud, &found.ip.id);
        let unbound = match found.retaining_pool() {
            Some(pool) => json!({ "port_id": null, "description": context.owner.retained(pool) }),
            None if found.borrowed => json!({ "port_id": null }),
            None => return Self::release(&found.ip, cloud).await,
        };
        neutron::update::<neutron::FloatingIp>(cloud, id, &unbound).await.or_missing()?;
        Ok(())
    }
}
