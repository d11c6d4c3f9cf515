//! The SSH key in Nova. It belongs to a user, so each operator who creates servers has a copy.

use crate::engine::{Context, Found, Outputs, Resource, Sharing, Survey};
use crate::error::Result;
use crate::openstack::{Service, nova};

#[derive(Clone)]
pub struct KeyPair {
    /// From the key's fingerprint, so that another key is another resource.
    pub name: String,
    pub public_key: String,
}

impl Resource for KeyPair {
    const KIND: &str = "key-pair";
    const SHARING: Sharing = Sharing::Servers;
    const ON_DEMAND: bool = true;
    const QUOTA: Option<(Service, &str)> = Some((Service::Compute, "key_pairs"));
    type Details = nova::KeyPair;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<nova::KeyPair>>> {
        let ours = |pair: &nova::KeyPair| {
            Some(Found::new(survey.owner.read_name(&pair.name)?, &pair.name, pair.clone()))
        };
        Ok(survey.listings.all().await?.iter().filter_map(ours).collect())
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn summary(&self) -> String {
        "the stored SSH key".into()
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let name = context.owner.marked_name(&self.name);
        match nova::import_key_pair(context.cloud, &name, &self.public_key).await {
            // A conflict means that it is there though not listed: its name holds the fingerprint.
            Err(error) if error.status() != Some(409) => Err(error.into()),
            _ => Ok(Outputs::id(name)),
        }
    }

    async fn delete(found: &nova::KeyPair, context: &Context<'_>) -> Result<()> {
        Ok(nova::delete_key_pair(context.cloud, &found.name).await?)
    }
}
