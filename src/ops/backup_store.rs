//! The places that may hold a cluster's backups, and the copy of the state in a backup store.

use super::{ClusterHandle, Operator, observe};
use crate::decide::{Intent, Snapshot, decide};
use crate::engine::Owner;
use crate::error::{Error, Result};
use crate::spec::Manifests;
use crate::store::{ClusterStore, Lock, StateCopy, StoredBackup};
use crate::text::{distinct, joined_lines};

/// The cluster's folder in the state store, and then in each backup store: the one that is `given`,
/// the one in use, and the one that the spec names.
pub async fn places(
    store: &ClusterStore,
    manifests: Option<&Manifests>,
    given: Option<&str>,
) -> Result<Vec<ClusterStore>> {
    let published = store.published_backup_store().await?;
    let spec = manifests.and_then(|it| it.view().ok());
    let named = spec.and_then(|it| store.named_backup_store(&it.cluster));
    let named = named.filter(|url| store.check_backup_store(url, published.as_ref()).is_ok());
    let given = given.and_then(|url| store.place_of(url, None));
    let urls = given.into_iter().chain(published.iter().map(|it| it.url.clone())).chain(named);
    let others =
        distinct(urls).into_iter().map(|url| store.in_backup_store(&url, published.as_ref()));
    [Ok(store.clone())].into_iter().chain(others).collect()
}

/// Ends every command that writes. The next one catches up if this fails.
pub(super) async fn copy_state(cluster: &ClusterHandle<'_>, lock: &Lock) {
    let ClusterHandle { operator, store, stored, owner, .. } = cluster;
    let named = stored.manifests.view().ok().and_then(|it| store.named_backup_store(&it.cluster));
    if named.is_none() || lock.ledger().await.is_none() {
        return;
    }
    let copy = async {
        let Some(published) = store.published_backup_store().await? else { return Ok(()) };
        let place = store.in_backup_store(&published.url, Some(&published))?;
        store.copy_state_to(lock, &place, &owner.id).await
    };
    if let Err(error) = Box::pin(copy).await {
        operator.warn(joined_lines(&error));
    }
}

/// A backup of a cluster that the state store lacks, with the state that lies beside it.
pub struct Recovery {
    pub backup: StoredBackup,
    state: StateCopy,
}

impl Recovery {
    pub async fn find(store: &ClusterStore, from: &str, id: &str) -> Result<Self> {
        let (name, url) = (store.name(), store.place_of(from, None));
        let place = &store.at(url.as_deref()).await?;
        let mut names = place.backups().names().await?;
        names.retain(|(_, listed)| id == "latest" || listed == id);
        for (cluster_id, id) in names.iter().rev() {
            let Some(backup) = place.backups().get(cluster_id, id).await? else { continue };
            let state = place.state_copy(cluster_id).await?.ok_or_else(|| {
                Error::new(format!("backup {id} lies there without a copy of the cluster's state"))
                    .hint("store its spec first, and do not update:  kopstack create -f FILE")
            })?;
            return Ok(Self { backup, state });
        }
        Err(Error::new(format!("{} holds no backup {id:?}", place.backups().url()))
            .hint(format!("to list them:  kopstack get backups {name} --from URL")))
    }

    /// The cluster keeps its id, and so whatever is left of it in the cloud.
    pub async fn put_back(&self, operator: &Operator, store: &ClusterStore) -> Result<()> {
        let owner = &Owner { cluster: store.name().into(), id: self.backup.cluster_id.clone() };
        let cloud = &operator.cloud().await?;
        let work = async |lock: &Lock| {
            store.kops().require_absent().await?;
            let is_stored = store.has_manifests().await?;
            let snapshot = Snapshot { owner: owner.clone(), ..Snapshot::default() };
            decide(&snapshot, &Intent::PutStateBack { is_stored }, operator.now())?;
            let survey = &observe::survey_by_marks(cloud, owner);
            let is_built = !observe::home::local_resources(survey).await?.is_empty();
            store.put_back(lock, &self.state, is_built).await
        };
        operator.locked(store, "restore cluster", work).await
    }
}
