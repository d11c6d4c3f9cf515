//! Asking the control planes for a backup, and keeping backups usable past the cluster's end.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::record::was_applied;
use crate::bootstrap::{SecretKind, Secrets};
use crate::crypto::random;
use crate::error::{Error, Result};
use crate::pki::Keys;
use crate::store::{ClusterStore, Lock, StoreDocument};
use crate::text::one_line;

/// What a deleted cluster leaves with its backups: without these, their Secrets cannot be read.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptKeys {
    pub keys: Keys,
    pub encryption_config: Option<Value>,
}

impl StoreDocument for KeptKeys {
    const NAME: &str = "keys";
    const FORMAT: u32 = Keys::FORMAT;
}

/// Goes through the store, so it needs no way to the Kubernetes API. Returns the backup's id.
pub async fn take_backup(
    store: &ClusterStore,
    lock: &Lock,
    cluster_id: &str,
    patience: Duration,
) -> Result<String> {
    let name = store.name();
    if !was_applied(store).await? {
        return Err(Error::new(format!("cluster {name} has not been built, so it has no etcd"))
            .hint(format!("kopstack update cluster {name} --yes")));
    }
    let (nonce, start) = (hex::encode(random::<8>()?), Instant::now());
    store.backups().request(lock, cluster_id, &nonce).await?;
    let answer = loop {
        let answer = store.backups().answer(cluster_id).await?.filter(|it| it.nonce == nonce);
        if answer.is_some() || start.elapsed() >= patience {
            break answer;
        }
        sleep((start.elapsed() / 4).clamp(Duration::from_millis(200), Duration::from_secs(5)))
            .await;
    };
    store.backups().withdraw_request(cluster_id).await?;
    let answer = answer.ok_or_else(|| {
        Error::new("no control plane answered before --wait ran out")
            .detail(
                "a backup needs a quorum in etcd, and control planes that can write to the store",
            )
            .hint(format!("one that was begun may still finish:  kopstack get backups {name}"))
            .hint("nodeup says on each control plane's console what is in its way")
    })?;
    answer.outcome.map_err(|why| {
        Error::new("the backup failed").detail(format!("nodeup said: {}", one_line(&why)))
    })
}

/// Comes before the cluster's documents are deleted.
pub async fn leave_keys_with_backups(
    store: &ClusterStore,
    lock: &Lock,
    cluster_id: &str,
) -> Result<()> {
    if store.backups().exist_for(cluster_id).await? {
        let keep = async {
            // Without them, an earlier run got past this point.
            let Some(keys) = store.read::<Keys>().await? else { return Ok(()) };
            let secrets: Secrets = store.read().await?.unwrap_or_default();
            let earlier = store.backups().read::<KeptKeys>(cluster_id).await?;
            let encryption_config = (secrets.get(SecretKind::EncryptionConfig).cloned())
                .or(earlier.and_then(|earlier| earlier.encryption_config));
            store.backups().write(lock, cluster_id, &KeptKeys { keys, encryption_config }).await
        };
        keep.await.map_err(|error| {
            error
                .context("could not keep the keys that the backups need")
                .hint("or pass --delete-backups")
        })?;
    }
    Ok(())
}
