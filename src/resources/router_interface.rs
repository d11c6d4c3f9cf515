//! A subnet's attachment to a router. It carries no mark: it is ours when the subnet is, and it
//! is the subnet's gateway or leads to our router.

use futures::try_join;

use super::{Router, Subnet};
use crate::engine::{Context, Diff, Effect, Found, Key, Outputs, Phase, Ref, Resource, Survey};
use crate::error::Result;
use crate::openstack::{Service, neutron};

pub struct RouterInterface {
    pub router: Ref<Router>,
    pub subnet: Ref<Subnet>,
}

pub struct Ends {
    pub router: String,
    subnet: String,
}

/// Known without asking which port Neutron made for it.
pub(super) fn id_on(subnet_id: &str) -> String {
    format!("{subnet_id}/interface")
}

impl Resource for RouterInterface {
    const KIND: &str = "router-interface";
    const PHASE: Phase = Phase::Network;
    const QUOTA: Option<(Service, &str)> = Some((Service::Network, "port"));
    type Details = Ends;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Ends>>> {
        let ports = survey.listings.all::<neutron::Port>();
        let (routers, subnets, ports) =
            try_join!(Router::list(survey), Subnet::list(survey), ports)?;
        let interface = |port: &neutron::Port| {
            let fixed = port.fixed_ip()?;
            let subnet = subnets.iter().find(|subnet| subnet.id == fixed.subnet_id)?;
            let ours = subnet.details.gateway_ip == Some(fixed.ip_address)
                || routers.iter().any(|router| router.id == port.device_id);
            let ends = Ends { router: port.device_id.clone(), subnet: subnet.id.clone() };
            ours.then(|| Found {
                uses: vec![port.device_id.clone(), subnet.id.clone()],
                loss: Some(format!("nothing routes to or from subnet {} any more", subnet.name)),
                part_of: Some(subnet.id.clone()),
                ..Found::new(&subnet.name, &id_on(&subnet.id), ends)
            })
        };
        Ok(ports.iter().filter(|port| port.is_router_interface()).filter_map(interface).collect())
    }

    fn name(&self) -> &str {
        self.subnet.name()
    }

    fn needs(&self) -> Vec<Key> {
        [self.router.key(), self.subnet.key()].into_iter().flatten().collect()
    }

    fn summary(&self) -> String {
        let supplied = self.router.supplied_id().map(|_| self.router.name());
        supplied.map(|name| format!("on your router {name}")).unwrap_or_default()
    }

    fn compare(&self, found: &Ends, diff: &mut Diff<'_>) {
        if diff.link(Effect::Replace, "router", Some(&found.router), &self.router) {
            diff.disrupts("subnets are cut off while they move from one router to the other");
        }
        diff.link(Effect::Replace, "subnet", Some(&found.subnet), &self.subnet);
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let subnet = context.id(&self.subnet)?;
        let added =
            neutron::add_interface(context.cloud, &context.id(&self.router)?, &subnet).await;
        // Neutron answers this when a request whose reply was lost is repeated.
        added.map_err(|error| error.transient_on(&[400, 409]))?;
        Ok(Outputs::id(id_on(&subnet)))
    }

    async fn delete(found: &Ends, context: &Context<'_>) -> Result<()> {
        Ok(neutron::remove_interface(context.cloud, &found.router, &found.subnet).await?)
    }
}
