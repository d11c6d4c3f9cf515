//! The router between the cluster's subnets, and its way out.

use serde_json::{Value, json};

use super::network::compare_zone_hints;
use super::{Network, Subnet};
use crate::engine::{
    Context, Diff, Differences, Effect, Found, Outputs, Phase, Ref, Resource, Survey, TagApi,
};
use crate::error::Result;
use crate::openstack::Service;
use crate::openstack::neutron::{self, Collection};

const GATEWAY_NETWORK: &str = "gateway.network";
const GATEWAY_SUBNET: &str = "gateway.subnet";

pub struct Router {
    pub label: String,
    pub external_network: Option<Ref<Network>>,
    /// Whether an earlier spec named one. If not, a gateway is the cloud's doing, and stays.
    pub had_gateway: bool,
    pub external_subnet: Option<Ref<Subnet>>,
    pub zone_hints: Vec<String>,
}

impl Router {
    fn gateway(&self, context: &Context<'_>) -> Result<Option<Value>> {
        let Some(network) = &self.external_network else { return Ok(None) };
        let mut gateway = json!({ "network_id": context.id(network)? });
        // Most clouds let only an admin choose, so it is sent only when asked for.
        if let Some(subnet) = &self.external_subnet {
            gateway["external_fixed_ips"] = json!([{ "subnet_id": context.id(subnet)? }]);
        }
        Ok(Some(gateway))
    }
}

impl Resource for Router {
    const KIND: &str = "router";
    const PHASE: Phase = Phase::Network;
    const TAGS: Option<TagApi> = Some(TagApi::Collection(Service::Network, neutron::Router::PATH));
    const QUOTA: Option<(Service, &str)> = Some((Service::Network, "router"));
    type Details = neutron::Router;

    fn tags(found: &neutron::Router) -> Option<&Vec<String>> {
        Some(&found.tags)
    }

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<neutron::Router>>> {
        survey.marked(|it: &neutron::Router| Some((&it.id, &it.description))).await
    }

    fn name(&self) -> &str {
        "main"
    }

    fn summary(&self) -> String {
        match &self.external_network {
            Some(network) => format!("gateway on {}", network.name()),
            None => "no gateway".into(),
        }
    }

    fn compare(&self, found: &neutron::Router, diff: &mut Diff<'_>) {
        diff.value(Effect::InPlace, "name", &found.name, &self.label);
        diff.value(Effect::InPlace, "enabled", found.admin_state_up, true);
        compare_zone_hints(&found.availability_zone_hints, &self.zone_hints, diff);

        let gateway = found.external_gateway_info.as_ref();
        let network = gateway.map(|gateway| gateway.network_id.as_str());
        // Floating IPs pin a gateway. Replacing the router puts their removal first.
        let effect = if network.is_some() { Effect::Replace } else { Effect::InPlace };
        let moves = match &self.external_network {
            Some(wanted) => diff.link(effect, GATEWAY_NETWORK, network, wanted),
            None if self.had_gateway => {
                diff.value(effect, GATEWAY_NETWORK, network.unwrap_or_default(), "")
            }
            None => false,
        };
        if moves && network.is_some() {
            diff.disrupts(
                "subnets cannot reach each other or the outside while the router is replaced",
            );
        }
        if let (false, Some(gateway), Some(wanted)) = (moves, gateway, &self.external_subnet) {
            let mut subnets = gateway.external_fixed_ips.iter().map(|ip| ip.subnet_id.as_str());
            let first = subnets.clone().next();
            let found = subnets.find(|id| Some(*id) == diff.known.id(wanted)).or(first);
            diff.link(Effect::InPlace, GATEWAY_SUBNET, found, wanted);
        }
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let mut fields =
            json!({ "name": self.label, "description": context.owner.mark(self.name()) });
        if let Some(gateway) = self.gateway(context)? {
            fields["external_gateway_info"] = gateway;
        }
        if !self.zone_hints.is_empty() {
            fields["availability_zone_hints"] = json!(self.zone_hints);
        }
        Ok(Outputs::id(neutron::create::<neutron::Router>(context.cloud, &fields).await?.id))
    }

    async fn update(
        &self,
        found: &neutron::Router,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        let mut fields = json!({ "name": self.label, "admin_state_up": true });
        if differs.at(GATEWAY_NETWORK) || differs.at(GATEWAY_SUBNET) {
            fields["external_gateway_info"] = json!(self.gateway(context)?);
        }
        Ok(neutron::update::<neutron::Router>(context.cloud, &found.id, &fields).await?)
    }

    async fn delete(found: &neutron::Router, context: &Context<'_>) -> Result<()> {
        Ok(neutron::delete::<neutron::Router>(context.cloud, &found.id).await?)
    }
}
