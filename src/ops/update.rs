//! Bringing the cloud in line with the spec: by an update or a restore.

use super::api::{ApiRoute, Kubernetes};
use super::backups::Wanted;
use super::{ClusterHandle, Operation, RollOptions, backups, surplus};
use crate::decide::{Decision, Intent};
use crate::error::{Context, Result};
use crate::openstack::Cloud;
use crate::store::Lock;

/// Is shown a decision before anything is changed, and may refuse it.
pub type Approve<'a> = &'a dyn Fn(&ClusterHandle<'_>, &Cloud, &Decision) -> Result<()>;

/// Without `draining`, surplus servers stay.
pub async fn update(
    cluster: &ClusterHandle<'_>,
    intent: &Intent,
    draining: Option<(&ApiRoute, RollOptions)>,
    approve: Approve<'_>,
) -> Result<Decision> {
    cluster.login().await?;
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let decision = cluster.plan(intent).await?;
        approve(cluster, cluster.cloud().await?, &decision)?;
        cluster.act(&decision, lock).await?;
        if let Some((route, options)) = draining {
            let api = Kubernetes::new(cluster, route);
            let drained =
                surplus::drain_and_delete(&api, lock, (intent, &decision), &options).await;
            drained.context(|| "the changes have been applied, but surplus servers are left")?;
        }
        Ok(decision)
    };
    cluster.locked("update cluster", work).await
}

/// With the lock, the backup is also kept from expiring.
pub async fn plan_restore(
    cluster: &ClusterHandle<'_>,
    wanted: Wanted<'_>,
    lock: Option<&Lock>,
) -> Result<Decision> {
    let store = &cluster.store;
    store.require_whole_key()?;
    let backup = &Box::pin(backups::choose(cluster, wanted)).await?;
    if let Some(url) = backup.place.as_ref().filter(|it| !it.starts_with("s3://")) {
        let reach = store.check_backup_store(url, None);
        reach.context(|| format!("control planes could not read the backup in {url}"))?;
    }
    let place = &store.at(backup.place.as_deref()).await?;
    let decision = cluster.plan(&Intent::Restore(backup.clone())).await?;
    Box::pin(backups::require_trust(store, place, (backup, wanted))).await?;
    if let Some(lock) = lock {
        place.backups().hold(lock, backup).await?;
    }
    Box::pin(place.backups().verify(backup)).await?;
    if let Some(lock) = lock {
        Box::pin(place.backups().hand_keys_to(store, lock, backup)).await?;
    }
    Ok(decision)
}

pub async fn restore(
    cluster: &ClusterHandle<'_>,
    wanted: Wanted<'_>,
    approve: Approve<'_>,
) -> Result<()> {
    cluster.login().await?;
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let decision = plan_restore(cluster, wanted, Some(lock)).await?;
        approve(cluster, cluster.cloud().await?, &decision)?;
        cluster.act(&decision, lock).await
    };
    cluster.locked(Operation::freezing("restore cluster"), work).await
}
