//! The cluster's network.

use serde_json::json;

use crate::engine::{
    Context, Diff, Differences, Effect, Found, Outputs, Phase, Resource, Survey, TagApi,
};
use crate::error::Result;
use crate::openstack::Service;
use crate::openstack::neutron::{self, Collection};

const MTU: &str = "mtu";
const PORT_SECURITY: &str = "portSecurity";

/// Where the spec has none, Neutron fills in the operator's.
pub(super) fn compare_zone_hints(found: &[String], wanted: &[String], diff: &mut Diff<'_>) {
    if !wanted.is_empty() {
        let fixed = Effect::Refuse("Neutron takes zone hints only at creation");
        diff.set(fixed, "availabilityZoneHints", found, wanted);
    }
}

pub struct Network {
    pub label: String,
    pub zone_hints: Vec<String>,
    /// `None` leaves it as it is.
    pub mtu: Option<u16>,
}

impl Resource for Network {
    const KIND: &str = "network";
    const PHASE: Phase = Phase::Network;
    const TAGS: Option<TagApi> = Some(TagApi::Collection(Service::Network, neutron::Network::PATH));
    const QUOTA: Option<(Service, &str)> = Some((Service::Network, "network"));
    type Details = neutron::Network;

    fn tags(found: &neutron::Network) -> Option<&Vec<String>> {
        Some(&found.tags)
    }

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<neutron::Network>>> {
        let ours = |network: &neutron::Network| survey.is_our_project(&network.project_id);
        survey.marked(|it| ours(it).then_some((&it.id, &it.description))).await
    }

    fn name(&self) -> &str {
        "main"
    }

    fn summary(&self) -> String {
        self.label.clone()
    }

    fn compare(&self, found: &neutron::Network, diff: &mut Diff<'_>) {
        diff.value(Effect::InPlace, "name", &found.name, &self.label);
        diff.value(Effect::InPlace, "enabled", found.admin_state_up, true);
        let is_secured = found.port_security_enabled.unwrap_or(true);
        diff.value(Effect::InPlace, PORT_SECURITY, is_secured, true);
        compare_zone_hints(&found.availability_zone_hints, &self.zone_hints, diff);
        if let Some((found, wanted)) = found.mtu.zip(self.mtu)
            && diff.value(Effect::InPlace, MTU, found, wanted.into())
        {
            diff.disrupts("running servers keep their old MTU, and may lose large packets");
        }
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let mut fields =
            json!({ "name": self.label, "description": context.owner.mark(self.name()) });
        if !self.zone_hints.is_empty() {
            fields["availability_zone_hints"] = json!(self.zone_hints);
        }
        if let Some(mtu) = self.mtu {
            fields["mtu"] = json!(mtu);
        }
        let network: neutron::Network =
            neutron::create_with(context.cloud, &fields, "port_security_enabled").await?;
        Ok(Outputs::id(network.id))
    }

    async fn update(
        &self,
        found: &neutron::Network,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        let mut fields = json!({ "name": self.label, "admin_state_up": true });
        if differs.at(MTU) {
            fields["mtu"] = json!(self.mtu);
        }
        if differs.at(PORT_SECURITY) {
            fields["port_security_enabled"] = json!(true);
        }
        Ok(neutron::update::<neutron::Network>(context.cloud, &found.id, &fields).await?)
    }

    async fn delete(found: &neutron::Network, context: &Context<'_>) -> Result<()> {
        Ok(neutron::delete::<neutron::Network>(context.cloud, &found.id).await?)
    }
}
