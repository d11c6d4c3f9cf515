//! Taking, choosing and deleting backups, and keeping them usable past the cluster's end.

use std::time::Duration;

use super::{ClusterHandle, Operator};
use crate::bootstrap::{SecretKind, Secrets};
use crate::crypto::random;
use crate::decide::{Intent, KeptKeys, Snapshot, decide};
use crate::engine::Owner;
use crate::error::{Error, Result};
use crate::pki::Keys;
use crate::store::{ClusterStore, Lock, StoredBackup};
use crate::text::one_line;
use crate::wait::Wait;

/// Goes through the store, so it needs no way to the Kubernetes API. Returns the backup's id.
pub async fn take(cluster: &ClusterHandle<'_>, timeout: Duration) -> Result<String> {
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        cluster.plan(&Intent::TakeBackup).await?;
        take_under(cluster, lock, (timeout, "--wait")).await
    };
    cluster.locked("create backup", work).await
}

/// The timeout comes with the flag that sets it.
pub(super) async fn take_under(
    ClusterHandle { operator, store, owner, .. }: &ClusterHandle<'_>,
    lock: &Lock,
    (timeout, flag): (Duration, &str),
) -> Result<String> {
    let (Owner { cluster: name, id }, nonce) = (owner, hex::encode(random::<8>()?));
    operator.status("Asking the control planes for a backup");
    store.backups().request(lock, id, &nonce).await?;
    let look =
        async || Ok(store.backups().answer(id).await?.filter(|it| it.nonce == nonce).ok_or(()));
    let pauses = (Duration::from_millis(200), Duration::from_secs(5));
    let answer = Wait { timeout, pauses }.until(look, |(), _| {}).await?;
    store.backups().withdraw_request(id).await?;
    let answer = answer.map_err(|()| {
        Error::new(format!("no control plane answered before {flag} ran out"))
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

/// Finds the backup that `--backup` names.
pub(super) async fn choose(cluster: &ClusterHandle<'_>, id: &str) -> Result<StoredBackup> {
    let (name, store, applied) = (cluster.name(), &cluster.store, cluster.applied().await?);
    let mut candidates = store.backups().all_names(&cluster.owner.id).await?;
    match applied.pins.unfinished_restore() {
        // The cluster that is being restored may have taken a later one already.
        Some(begun) if id == "latest" => {
            candidates = vec![(begun.cluster_id.clone(), begun.backup.clone())];
        }
        _ if id == "latest" => {}
        _ => {
            candidates.retain(|(_, listed)| listed == id);
            // The listing may lag.
            candidates
                .extend(StoredBackup::is_id(id).then(|| (cluster.owner.id.clone(), id.into())));
        }
    }
    for (cluster_id, id) in candidates.iter().rev() {
        if let Some(backup) = store.backups().get(cluster_id, id).await? {
            return Ok(backup);
        }
    }
    Err(Error::new(format!("cluster {name} has no backup {id:?}"))
        .hint(format!("to list them:  kopstack get backups {name}")))
}

/// Deletes those of a cluster that is gone already.
pub async fn delete(operator: &Operator, store: &ClusterStore) -> Result<()> {
    let delete = async |lock: &Lock| {
        let owner = Owner { cluster: store.name().into(), id: String::new() };
        let snapshot = Snapshot { owner, stored: store.load().await?, ..Snapshot::default() };
        decide(&snapshot, &Intent::DeleteBackups, operator.now())?;
        store.backups().delete(lock).await
    };
    operator.locked(store, "delete cluster", delete).await
}

/// Comes before the cluster's documents are deleted.
pub(super) async fn leave_keys(cluster: &ClusterHandle<'_>, lock: &Lock) -> Result<()> {
    let (name, store, cluster_id) = (cluster.name(), &cluster.store, &cluster.owner.id);
    let keys = store.read::<Keys>().await.transpose();
    // Without them the cluster was never built, or an earlier run got past this point.
    let Some(keys) = keys else { return Ok(()) };
    match store.backups().exist_for(lock, cluster_id).await? {
        Some(true) => {}
        Some(false) => return Ok(()),
        None => cluster.operator.warn(format_args!(
            "the listings of {} lag, so the keys are kept in case there are backups; to delete \
             both:  kopstack delete cluster {name} --delete-backups --yes",
            store.backups().url()
        )),
    }
    let keep = async {
        let secrets: Secrets = store.read().await?.unwrap_or_default();
        let earlier = store.backups().read::<KeptKeys>(cluster_id).await?;
        let encryption_config = (secrets.get(SecretKind::EncryptionConfig).cloned())
            .or(earlier.and_then(|earlier| earlier.encryption_config));
        store.backups().write(lock, cluster_id, &KeptKeys { keys: keys?, encryption_config }).await
    };
    keep.await.map_err(|error| {
        error
            .context("could not keep the keys that the backups need")
            .hint("or pass --delete-backups")
    })
}
