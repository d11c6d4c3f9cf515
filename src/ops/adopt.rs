//! Making this store the cluster's own. It is the one operation that a copy does not refuse.

use super::home::{Purpose, Standing};
use super::{ClusterHandle, act};
use crate::decide::{Decision, Intent};
use crate::error::Result;
use crate::store::Lock;

/// The cloud is told last, so that the old store is refused only once the new one is ready.
pub async fn adopt(cluster: &ClusterHandle<'_>) -> Result<Decision> {
    let work = async |lock: &Lock| {
        let cluster = &cluster.operator.reopen(&cluster.store).await?;
        let (snapshot, decision) = cluster.examine(&Intent::Adopt).await?;
        let Some(((mut found, cloud), adoption)) =
            snapshot.whereabouts.zip(decision.adoption.as_ref())
        else {
            // An earlier run may have been killed before it told the cloud.
            return cluster.at_home(Purpose::Use, lock, async { Ok(decision) }).await;
        };
        Box::pin(act::on_cluster(cluster, &decision, lock)).await?;
        found.home = Some(adoption.home.clone());
        *cluster.standing.lock().await = Some(Standing::adopted(found, cloud));
        cluster.record(lock, false).await?;
        // Only a stamp that was taken makes the old store refuse.
        cluster.require_home(Purpose::Use, Some(lock)).await.map(|()| decision)
    };
    cluster.operator.locked(&cluster.store, "toolbox adopt", work).await
}
