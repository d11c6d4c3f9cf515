//! A floating IP on one of the cluster's ports.

use std::net::IpAddr;

use futures::try_join;
use serde_json::json;

use super::{
    Demand, Found, Network, Port, Resource, RouterInterface, Subnet, Survey, router_interface,
};
use crate::apply::Context;
use crate::error::Result;
use crate::openstack::{Service, neutron};
use crate::plan::{Diff, Differences, Effect, Facts, Key, Ref};

pub struct FloatingIp {
    pub network: Ref<Network>,
    pub subnet: Option<Ref<Subnet>>,
    pub port: Ref<Port>,
    /// Neutron binds it only once a router joins the port's subnet to its network.
    pub route: Vec<Ref<RouterInterface>>,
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

    pub fn shown(&self, diff: &Diff<'_>) -> String {
        match self {
            Self::Fixed(port) => diff.address(port),
            Self::Floating(ip) => diff.address(ip),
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
    type Details = neutron::FloatingIp;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Self::Details>>> {
        let ips = survey.marked(|it: &Self::Details| Some((&it.id, &it.description)));
        let (mut ips, ports) = try_join!(ips, survey.listings.all::<neutron::Port>())?;
        for found in &mut ips {
            let address = found.details.floating_ip_address;
            found.address = Some(address);
            found.loss = Some(format!("the public address {address} goes back to the cloud"));
            found.part_of = found.details.port_id.clone();
            if let Some(port) = ports.iter().find(|port| Some(&port.id) == found.part_of.as_ref()) {
                let routes = port.fixed_ips.iter().map(|ip| router_interface::id_on(&ip.subnet_id));
                found.uses = routes.chain([port.id.clone()]).collect();
            }
        }
        Ok(ips)
    }

    fn name(&self) -> &str {
        self.port.name()
    }

    fn needs(&self) -> Vec<Key> {
        self.route.iter().map(Ref::key).chain([self.port.key()]).flatten().collect()
    }

    fn summary(&self) -> String {
        format!("from {}", self.network.name())
    }

    fn compare(&self, found: &Self::Details, diff: &mut Diff<'_>) {
        let moves =
            diff.link(Effect::Replace, "network", Some(&found.floating_network_id), &self.network);
        // A port that is being replaced cannot go while the address is bound to it.
        let pins_port = found.port_id.is_some() && diff.known.id(&self.port).is_none();
        let effect = if pins_port { Effect::Replace } else { Effect::InPlace };
        diff.link(effect, "port", found.port_id.as_deref(), &self.port);
        if moves || pins_port {
            diff.disrupts(format!(
                "{} is no longer reached at {}",
                self.name(),
                found.floating_ip_address
            ));
        }
    }

    fn demands(&self) -> Vec<Demand> {
        vec![Demand::one(Service::Network, "floatingip")]
    }

    async fn create(&self, context: &Context<'_>) -> Result<Facts> {
        let mut fields = json!({
            "description": context.owner.mark(self.name()),
            "floating_network_id": context.id(&self.network)?,
            "port_id": context.id(&self.port)?,
        });
        if let Some(subnet) = &self.subnet {
            fields["subnet_id"] = json!(context.id(subnet)?);
        }
        let ip: Self::Details = neutron::create(context.cloud, &fields).await?;
        Ok(Facts::id(ip.id).at(Some(ip.floating_ip_address)))
    }

    async fn update(
        &self,
        found: &Self::Details,
        _: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        let fields = json!({ "port_id": context.id(&self.port)? });
        Ok(neutron::update::<Self::Details>(context.cloud, &found.id, &fields).await?)
    }

    async fn delete(found: &Self::Details, context: &Context<'_>) -> Result<()> {
        Ok(neutron::delete::<Self::Details>(context.cloud, &found.id).await?)
    }
}
