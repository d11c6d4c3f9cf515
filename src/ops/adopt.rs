//! Making this store the cluster's own. It is the one operation that a copy does not refuse.

use super::ClusterHandle;
use super::home::{Purpose, Standing};
use super::observe::home::{in_cloud, in_store};
use crate::decide::Adoption;
use crate::error::Result;
use crate::guards::home::{InCloud, InStore};
use crate::resources::CredentialRecord;
use crate::store::Lock;

async fn observe(cluster: &ClusterHandle<'_>) -> Result<(InStore, InCloud)> {
    let store = in_store(cluster, cluster.store.home_unless_damaged().await?, None).await?;
    let cloud = in_cloud(cluster, cluster.login().await?, store.home.as_ref(), true).await?;
    Ok((store, cloud))
}

pub async fn plan(cluster: &ClusterHandle<'_>) -> Result<Option<Adoption>> {
    let (store, cloud) = observe(cluster).await?;
    Adoption::decide(&store, &cloud)
}

/// The cloud is told last, so that the old store is refused only once the new one is ready.
pub async fn adopt(cluster: &ClusterHandle<'_>) -> Result<Option<Adoption>> {
    let work = async |lock: &Lock| {
        let cluster = &cluster.operator.reopen(&cluster.store).await?;
        let (mut found, cloud) = observe(cluster).await?;
        let adoption = Adoption::decide(&found, &cloud)?;
        let Some(Adoption { home, moves_from, withdraws_settings, lost_revision, .. }) = &adoption
        else {
            // An earlier run may have been killed before it told the cloud.
            return cluster.at_home(Purpose::Use, lock, async { Ok(None) }).await;
        };
        let ClusterHandle { store, stored, .. } = cluster;
        if moves_from.is_some() {
            store.require_servable()?;
        }
        lock.open_ledger(home.documents.clone()).await;
        if moves_from.is_some()
            && let Some(mut record) = store.read::<CredentialRecord>().await?
        {
            record.follow_move(home.generation);
            store.write(lock, &record).await?;
        }
        if *withdraws_settings {
            store.unpublish(lock).await?;
        }
        if let Some(newest) = lost_revision {
            store.save_after(lock, Some(stored), &stored.manifests, *newest).await?;
        }
        store.write_home(lock, home, true).await?;
        found.home = Some(home.clone());
        *cluster.standing.lock().await = Some(Standing::adopted(found, cloud));
        cluster.record(lock, false).await?;
        // Only a stamp that was taken makes the old store refuse.
        cluster.require_home(Purpose::Use, Some(lock)).await.map(|()| adoption)
    };
    cluster.operator.locked(&cluster.store, "toolbox adopt", work).await
}
