//! The cluster's certificate authorities and keys. They live in the state store and go with it.

use crate::engine::{
    Context, Diff, Differences, Effect, Found, Outputs, Removal, Resource, Survey,
};
use crate::error::Result;
use crate::pki::{self, Keys};

const NAME: &str = "pki";

pub struct ClusterKeys {
    pub etcd_clusters: Vec<String>,
}

impl Resource for ClusterKeys {
    const KIND: &str = "keys";
    const REMOVAL: Removal = Removal::Implied;
    type Details = Keys;

    async fn list(survey: &Survey<'_>) -> Result<Vec<Found<Keys>>> {
        let Some(store) = survey.store else { return Ok(Vec::new()) };
        Ok(store.read().await?.map(|keys| Found::new(NAME, NAME, keys)).into_iter().collect())
    }

    fn name(&self) -> &str {
        NAME
    }

    fn summary(&self) -> String {
        "certificate authorities and signing keys, in the state store".into()
    }

    fn compare(&self, found: &Keys, diff: &mut Diff<'_>) {
        let wanted = pki::keyset_names(&self.etcd_clusters).into_iter();
        let missing = wanted.filter(|name| found.keyset(name).is_err());
        diff.set(Effect::InPlace, "keysets", None::<String>, missing);
    }

    async fn create(&self, context: &Context<'_>) -> Result<Outputs> {
        let (store, lock) = context.state()?;
        let (cluster, etcd_clusters) = (context.owner.cluster.clone(), self.etcd_clusters.clone());
        let now = context.cloud.now();
        // Finding an RSA key can take seconds, in which the other tasks and the lease must go on.
        let keys =
            tokio::task::spawn_blocking(move || Keys::generate(&cluster, etcd_clusters, now));
        store.write(lock, &keys.await??).await?;
        Ok(Outputs::id(NAME))
    }

    async fn update(&self, found: &Keys, _: &Differences, context: &Context<'_>) -> Result<()> {
        let (store, lock) = context.state()?;
        let (cluster, etcd_clusters) = (context.owner.cluster.clone(), self.etcd_clusters.clone());
        let (mut keys, now) = (found.clone(), context.cloud.now());
        let complete = move || keys.ensure(&cluster, etcd_clusters, now).map(|_| keys);
        store.write(lock, &tokio::task::spawn_blocking(complete).await??).await
    }
}
