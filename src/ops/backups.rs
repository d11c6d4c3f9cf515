//! Taking, choosing and deleting backups, and keeping them usable past the cluster's end.

use std::time::Duration;

use super::{ClusterHandle, Operator, backup_store};
use crate::bootstrap::{SecretKind, Secrets};
use crate::crypto::random;
use crate::decide::{Intent, KeptKeys, Snapshot, decide};
use crate::engine::Owner;
use crate::error::{Error, ErrorKind, Result};
use crate::pki::Keys;
use crate::store::{ClusterStore, Lock, StoredBackup};
use crate::text::{joined_lines, one_line};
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

/// The backup that a restore is asked for.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// Or `latest`.
    pub id: &'a str,
    /// A backup store to look in as well.
    pub from: Option<&'a str>,
    /// Whether an encrypted cluster takes one that anybody could have written.
    pub may_be_unsealed: bool,
}

pub(super) async fn choose(
    cluster: &ClusterHandle<'_>,
    Wanted { id, from, .. }: Wanted<'_>,
) -> Result<StoredBackup> {
    let ClusterHandle { operator, store, stored, owner, .. } = cluster;
    let (name, applied) = (cluster.name(), cluster.applied().await?);
    let begun = applied.pins.unfinished_restore();
    let (mut candidates, from) = (Vec::new(), from.or(begun.and_then(|it| it.place.as_deref())));
    let places = backup_store::places(store, Some(&stored.manifests), from).await?;
    for place in &places {
        let mut names = match place.backups().all_names(&owner.id).await {
            Ok(names) => names,
            Err(error) if id == "latest" || place.backups().is_in_state_store() => {
                return Err(error.hint("to do without that place, name a backup by its id"));
            }
            Err(error) => {
                operator.warn(joined_lines(&error));
                continue;
            }
        };
        match begun {
            // The cluster that is being restored may have taken a later one already.
            Some(begun) if id == "latest" => {
                names = vec![(begun.cluster_id.clone(), begun.backup.clone())]
            }
            _ if id == "latest" => {}
            _ => {
                names.retain(|(_, listed)| listed == id);
                // The listing may lag.
                names.extend(StoredBackup::is_id(id).then(|| (owner.id.clone(), id.into())));
            }
        }
        candidates.extend(names.into_iter().map(|(cluster_id, id)| (id, cluster_id, place)));
    }
    candidates.sort_by(|left, right| left.0.cmp(&right.0));
    for (id, cluster_id, place) in candidates.iter().rev() {
        if let Some(backup) = place.backups().get(cluster_id, id).await? {
            return Ok(backup);
        }
    }
    Err(Error::new(format!("cluster {name} has no backup {id:?}"))
        .hint(format!("to list them:  kopstack get backups {name}")))
}

/// An encrypted cluster must take in nothing forged, and a plain one must lay no sealed keys open.
pub(super) async fn require_trust(
    store: &ClusterStore,
    place: &ClusterStore,
    (backup, wanted): (&StoredBackup, Wanted<'_>),
) -> Result<()> {
    let (name, id) = (store.name(), &backup.id);
    let is_encrypted = store.sealing().key.is_some();
    if is_encrypted && !wanted.may_be_unsealed && !place.backups().is_sealed(backup).await? {
        return Err(Error::new(format!("backup {id} is not sealed"))
            .detail("it is from before the cluster was encrypted, or someone else has put it there")
            .hint("if you trust it, add --allow-unsealed"));
    }
    if !is_encrypted && place.backups().is_of_encrypted_cluster(backup).await? {
        return Err(Error::new(format!(
            "backup {id} is of an encrypted cluster, and {name} is not encrypted"
        ))
        .detail("a restore would store its keys in the clear")
        .hint(format!("first:  kopstack encrypt cluster {name} --recipient AGE_KEY --yes")));
    }
    Ok(())
}

/// Deletes those of a cluster that is gone already.
pub async fn delete(operator: &Operator, store: &ClusterStore) -> Result<()> {
    let delete = async |lock: &Lock| {
        let owner = Owner { cluster: store.name().into(), id: String::new() };
        let snapshot = Snapshot { owner, stored: store.load().await?, ..Snapshot::default() };
        decide(&snapshot, &Intent::DeleteBackups, operator.now())?;
        store.backups().delete(lock, None).await
    };
    operator.locked(store, "delete cluster", delete).await
}

/// Comes before the cluster's documents are deleted. Other clusters may share a backup store, so
/// there only this one's backups go.
pub(super) async fn keep_or_delete(
    cluster: &ClusterHandle<'_>,
    deletes: bool,
    lock: &Lock,
) -> Result<()> {
    let ClusterHandle { operator, store, stored, owner, .. } = cluster;
    for place in &backup_store::places(store, Some(&stored.manifests), None).await? {
        let is_own = place.backups().is_in_state_store();
        let outcome = match deletes {
            true => place.backups().delete(lock, Some(&*owner.id).filter(|_| !is_own)).await,
            false => leave_keys(cluster, place, lock).await,
        };
        match outcome {
            // It has the keys already, in its copy of the state.
            Err(error) if !is_own && !deletes => operator.warn(joined_lines(&error)),
            outcome => outcome?,
        }
    }
    Ok(())
}

async fn leave_keys(cluster: &ClusterHandle<'_>, place: &ClusterStore, lock: &Lock) -> Result<()> {
    let (name, store, cluster_id) = (cluster.name(), &cluster.store, &cluster.owner.id);
    let keys = store.read::<Keys>().await.transpose();
    // Without them the cluster was never built, or an earlier run got past this point.
    let (Some(keys), backups) = (keys, place.backups()) else { return Ok(()) };
    match backups.exist_for(lock, cluster_id).await? {
        Some(true) if backups.is_in_state_store() => {}
        Some(true) => {
            cluster.operator.status(format_args!("The backups in {} are kept", backups.url()))
        }
        Some(false) if backups.is_in_state_store() => return Ok(()),
        Some(false) => return backups.delete(lock, Some(cluster_id)).await,
        None => cluster.operator.warn(format_args!(
            "the listings of {} lag, so the keys are kept in case there are backups; to delete \
             both:  kopstack delete cluster {name} --delete-backups --yes",
            backups.url()
        )),
    }
    let keep = async {
        let secrets: Secrets = store.read().await?.unwrap_or_default();
        let earlier = backups.read::<KeptKeys>(cluster_id).await;
        // A run that was killed may have written a newer keyring, and not the keys.
        let earlier = earlier
            .or_else(|it| if it.kind() == ErrorKind::Forged { Ok(None) } else { Err(it) })?;
        let encryption_config = (secrets.get(SecretKind::EncryptionConfig).cloned())
            .or(earlier.and_then(|earlier| earlier.encryption_config));
        backups.write(lock, cluster_id, &KeptKeys { keys: keys?, encryption_config }).await
    };
    keep.await.map_err(|error| {
        error
            .context("could not keep the keys that the backups need")
            .hint("or pass --delete-backups")
    })
}
