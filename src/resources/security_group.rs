//! A security group. Its rules are a resource of their own, because groups name each other.

use serde_json::json;

use crate::engine::{
    Context, Diff, Differences, Effect, Found, Outputs, Phase, Resource, Survey, TagApi,
};
use crate::error::Result;
use crate::openstack::Service;
use crate::openstack::neutron::{self, Collection};

const STATEFUL: &str = "stateful";

pub struct SecurityGroup {
    pub name: String,
    pub label: String,
}

impl Resource for SecurityGroup {
    const KIND: &str = "security-group";
    const PHASE: Phase = Phase::Security;
    const TAGS: Option<TagApi> =
        Some(TagApi::Collection(Service::Network, neutron::SecurityGroup::PATH));
    const QUOTA: Option<(Service, &str)> = Some((Service::Network, "security_group"));
    type Details = neutron::SecurityGroup;

    fn tags(found: &neutron::SecurityGroup) -> Option<&Vec<String>> {
        Some(&found.tags)
    }

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Self::Details>>> {
        survey.marked(|it: &Self::Details| Some((&it.id, &it.description))).await
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn compare(&self, found: &Self::Details, diff: &mut Diff<'_>) {
        diff.value(Effect::InPlace, "name", &found.name, &self.label);
        // The rules let no replies in by themselves.
        diff.value(Effect::InPlace, STATEFUL, found.stateful.unwrap_or(true), true);
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let fields = json!({ "name": self.label, "description": context.owner.mark(&self.name) });
        let group: Self::Details = neutron::create_with(context.cloud, &fields, STATEFUL).await?;
        Ok(Outputs::id(group.id))
    }

    async fn update(
        &self,
        found: &Self::Details,
        differs: &Differences,
        context: &Context<'_>,
    ) -> Result<()> {
        let mut fields = json!({ "name": self.label });
        if differs.at(STATEFUL) {
            fields[STATEFUL] = json!(true);
        }
        Ok(neutron::update::<Self::Details>(context.cloud, &found.id, &fields).await?)
    }

    async fn delete(found: &Self::Details, context: &Context<'_>) -> Result<()> {
        Ok(neutron::delete::<Self::Details>(context.cloud, &found.id).await?)
    }
}
