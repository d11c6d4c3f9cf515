//! A subnet's attachment to the router. It carries no mark: it is ours when both its ends are.

use futures::try_join;

use super::{Demand, Found, Resource, Router, Subnet, Survey};
use crate::apply::Context;
use crate::error::{Error, Result};
use crate::openstack::{Service, neutron};
use crate::plan::{Diff, Effect, Facts, Key, Ref};

pub struct RouterInterface {
    pub router: Ref<Router>,
    pub subnet: Ref<Subnet>,
}

pub struct Ends {
    router: String,
    subnet: String,
}

/// Known without asking which port Neutron made for it.
pub(super) fn id_on(subnet_id: &str) -> String {
    format!("{subnet_id}/interface")
}

impl Resource for RouterInterface {
    const KIND: &str = "router-interface";
    type Details = Ends;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Ends>>> {
        let ports = survey.listings.all::<neutron::Port>();
        let (routers, subnets, ports) =
            try_join!(Router::list(survey), Subnet::list(survey), ports)?;
        let interface = |port: &neutron::Port| {
            let router = routers.iter().find(|router| router.id == port.device_id)?;
            let on = &port.fixed_ip()?.subnet_id;
            let subnet = subnets.iter().find(|subnet| subnet.id == *on)?;
            let ends = Ends { router: router.id.clone(), subnet: subnet.id.clone() };
            Some(Found {
                uses: vec![router.id.clone(), subnet.id.clone()],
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

    fn compare(&self, found: &Ends, diff: &mut Diff<'_>) {
        diff.link(Effect::Replace, "router", Some(&found.router), &self.router);
        diff.link(Effect::Replace, "subnet", Some(&found.subnet), &self.subnet);
    }

    fn demands(&self) -> Vec<Demand> {
        vec![Demand::one(Service::Network, "port")]
    }

    async fn create(&self, context: &Context<'_>) -> Result<Facts> {
        let subnet = context.id(&self.subnet)?;
        match neutron::add_interface(context.cloud, &context.id(&self.router)?, &subnet).await {
            Ok(()) => Ok(Facts::id(id_on(&subnet))),
            // So answers the repeat of a request whose reply was lost.
            Err(error) if matches!(error.status(), Some(400 | 409)) => {
                Err(Error::from(error).transient())
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn delete(found: &Ends, context: &Context<'_>) -> Result<()> {
        Ok(neutron::remove_interface(context.cloud, &found.router, &found.subnet).await?)
    }
}
