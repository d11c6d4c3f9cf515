//! A Nova server group. Servers join one only at boot, so another policy is another group.

use crate::engine::{Context, Found, Outputs, Resource, Sharing, Survey};
use crate::error::Result;
use crate::openstack::{Service, nova};

pub struct ServerGroup {
    name: String,
    policy: String,
}

impl ServerGroup {
    pub fn new(name: &str, policy: &str) -> Self {
        Self { name: format!("{name}/{policy}"), policy: policy.into() }
    }

    fn stem(&self) -> &str {
        self.name.rsplit_once('/').map_or(&self.name, |(stem, _)| stem)
    }
}

impl Resource for ServerGroup {
    const KIND: &str = "server-group";
    const SHARING: Sharing = Sharing::Servers;
    const QUOTA: Option<(Service, &str)> = Some((Service::Compute, "server_groups"));
    type Details = nova::ServerGroup;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<nova::ServerGroup>>> {
        let ours = |group: &nova::ServerGroup| {
            let name =
                Self::new(survey.owner.read_name(&group.name)?, group.policies.first()?).name;
            Some(Found::new(&name, &group.id, group.clone()))
        };
        Ok(survey.listings.all().await?.iter().filter_map(ours).collect())
    }

    fn name(&self) -> &str {
        &self.name
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let name = context.owner.marked_name(self.stem());
        Ok(Outputs::id(nova::create_group(context.cloud, &name, &self.policy).await?))
    }

    async fn delete(found: &nova::ServerGroup, context: &Context<'_>) -> Result<()> {
        Ok(nova::delete_group(context.cloud, &found.id).await?)
    }
}
