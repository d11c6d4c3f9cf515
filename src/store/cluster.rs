//! One cluster's folder in the store: its lock, its manifests and its documents.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::backend::Backend;
use super::backups::Backups;
use super::codec::preview_of;
use super::encryption::Vault;
use super::kops::KopsState;
use super::layout::{APPLIED, CREDENTIALS, KEYS, REVISIONS};
use super::{Lock, LockHolder, Object, Store, StoreDocument, envelope};
use crate::crypto::random_id;
use crate::error::{Error, Result};
use crate::openstack::LazyCloud;
use crate::spec::Manifests;

/// Every applied cluster has these, so they need no entry in the index.
pub(super) const UNINDEXED: [Object; 4] = [APPLIED, CREDENTIALS, KEYS, Object::Published];

/// One revision of a cluster's manifests.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    /// Random, and fixed at the first save: it tells this cluster from an earlier one of the same name.
    pub id: String,
    /// Counts from 1.
    pub revision: u64,
    pub author: String,
    pub time: Timestamp,
    pub manifests: Manifests,
}

impl StoreDocument for Stored {
    const NAME: &str = "manifests";
    const FORMAT: u32 = 1;
}

/// The paths of objects that differ from cluster to cluster. Each is added before the object is
/// first written, so that a delete finds it even if listings lag.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Index(pub BTreeSet<String>);

impl StoreDocument for Index {
    const NAME: &str = "index";
    const FORMAT: u32 = 1;
}

/// By key. An object that is absent has no content.
type Contents = BTreeMap<String, Option<Vec<u8>>>;

/// Its other methods are in the files beside this one.
#[derive(Clone)]
pub struct ClusterStore {
    pub(super) backend: Backend,
    pub(super) cloud: LazyCloud,
    pub(super) name: String,
    pub(super) vault: Arc<Vault>,
    /// The URL of the backup store, if `backend` is that and not the state store.
    pub(super) place: Option<String>,
    /// What was read for the ledger, and has not been asked for since.
    pub(super) ahead: Arc<Mutex<Contents>>,
    /// Whether a document stays in `ahead` however often it is asked for.
    pub(super) reads_once: bool,
}

impl ClusterStore {
    pub(super) fn new(Store { backend, cloud, keychain }: Store, name: &str) -> Self {
        let (keyring, what) =
            (format!("{name}/{}", Object::Keyring.path()), format!("cluster {name}"));
        let vault = Vault::new(backend.clone(), keyring, what, keychain).into();
        let (ahead, name) = (Arc::default(), name.into());
        Self { backend, cloud, name, vault, place: None, ahead, reads_once: false }
    }

    /// One that asks for each document only once after it has taken the lock. It must not be used
    /// to save manifests, since it would not see that another writer has done so.
    pub fn reading_once(&self) -> Self {
        Self { reads_once: true, ..self.clone() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn backups(&self) -> Backups<'_> {
        Backups { store: self }
    }

    pub fn kops(&self) -> KopsState<'_> {
        KopsState { store: self }
    }

    /// The backend's key for a path below the cluster's folder.
    pub(super) fn key(&self, path: &str) -> String {
        format!("{}/{path}", self.name)
    }

    pub(super) fn key_of(&self, object: Object) -> String {
        self.key(&object.path())
    }

    /// As the object store knows it.
    pub(super) fn name_of(&self, object: Object) -> String {
        self.backend.name(&self.key_of(object))
    }

    pub(super) fn url_of(&self, object: Object) -> String {
        self.backend.url(&self.key_of(object))
    }

    pub(super) async fn exists(&self, object: Object<'_>) -> Result<bool> {
        self.backend.exists(&self.key_of(object)).await
    }

    /// Waits up to `timeout`, telling `on_wait` of each holder in the way. The lock is renewed in
    /// the background, so nothing may block the runtime for long while it is held.
    pub async fn lock(
        &self,
        holder: &LockHolder,
        timeout: Duration,
        on_wait: impl FnMut(&str),
    ) -> Result<Lock> {
        self.ahead.lock().await.clear();
        Lock::acquire(&self.backend, &self.key_of(Object::Lock), holder, timeout, on_wait).await
    }

    /// Who has the lock now, without taking it.
    pub async fn lock_holder(&self) -> Result<Option<LockHolder>> {
        let content = self.backend.get(&self.key_of(Object::Lock)).await?;
        Ok(content.and_then(|content| LockHolder::parse(&content)))
    }

    /// Comes first under the lock: the key may have changed while we waited for it.
    pub async fn refresh_keyring(&self) -> Result<()> {
        self.vault.refresh().await?;
        self.require_whole_key()
    }

    /// Removes the lock that an interrupted [`Self::lock`] may have written, so nobody waits for it.
    pub async fn withdraw(&self, holder: &LockHolder) -> Result<()> {
        let key = self.key_of(Object::Lock);
        match self.backend.get(&key).await? {
            Some(content) if holder.wrote(&content) => self.backend.delete(&key).await,
            _ => Ok(()),
        }
    }

    /// The current revision, in one request if there is one.
    pub async fn load(&self) -> Result<Option<Stored>> {
        let revisions = self.backend.url(&self.key(REVISIONS));
        let cure = format!("copy the newest object in {revisions} to {}", Object::Manifests.path());
        let stored = self.get_document(Object::Manifests, &cure).await?;
        // The index is written after the manifests and deleted before them.
        if stored.is_none() && self.exists(Object::Index).await? {
            let [manifests, index] = [Object::Manifests, Object::Index].map(|it| self.url_of(it));
            return Err(Error::new(format!("{manifests} is missing"))
                .detail("the cluster's other objects are still there")
                .hint(cure)
                .hint(format!(
                    "if the cluster is gone for good, delete {index} and what lies beside it"
                )));
        }
        Ok(stored)
    }

    pub async fn load_revision(&self, revision: u64) -> Result<Option<Stored>> {
        self.get_document(Object::Revision(revision), "use another revision").await
    }

    /// Stores the revision after `base`, which must still be current; `None` creates the cluster.
    pub async fn save(
        &self,
        lock: &Lock,
        base: Option<&Stored>,
        manifests: &Manifests,
    ) -> Result<Stored> {
        self.save_after(lock, base, manifests, base.map_or(0, |base| base.revision)).await
    }

    /// The same, but with the number after `newest`, which a lost revision may have had.
    pub async fn save_after(
        &self,
        lock: &Lock,
        base: Option<&Stored>,
        manifests: &Manifests,
        newest: u64,
    ) -> Result<Stored> {
        self.require_current(base).await?;
        if base.is_none() {
            self.kops().require_absent().await?;
        }
        let stored = Stored {
            id: base.map_or_else(random_id, |base| base.id.clone()),
            revision: newest.saturating_add(1),
            author: lock.author.clone(),
            time: self.backend.now(),
            manifests: manifests.clone(),
        };
        // The second write commits. A copy left by a run killed in between is overwritten later.
        lock.confirm().await?;
        for object in [Object::Revision(stored.revision), Object::Manifests] {
            self.put(lock, self.encode_document(object, &stored)?).await?;
        }
        lock.enter_revision(stored.revision).await;
        Ok(stored)
    }

    async fn require_current(&self, base: Option<&Stored>) -> Result<()> {
        let name = &self.name;
        let conflict = match (base, self.load().await?) {
            (None, None) => return Ok(()),
            (None, Some(_)) => format!("cluster {name} already exists"),
            (Some(_), None) => format!("cluster {name} was deleted in the meantime"),
            (Some(base), Some(now)) if (&base.id, base.revision) == (&now.id, now.revision) => {
                return Ok(());
            }
            (Some(_), Some(Stored { revision, author, time, .. })) => format!(
                "cluster {name} was changed in the meantime: \
                 {author} saved revision {revision} at {time:.0}"
            ),
        };
        Err(Error::new(conflict).detail("nothing was saved"))
    }

    /// Costs one request.
    pub async fn read<D: StoreDocument>(&self) -> Result<Option<D>> {
        let cure = "restore it from a backup of the state store";
        self.get_document(Object::Document(D::NAME), cure).await
    }

    pub async fn write<D: StoreDocument>(&self, lock: &Lock, document: &D) -> Result<()> {
        let object = Object::Document(D::NAME);
        lock.confirm().await?;
        self.add_to_index(lock, object).await?;
        let bytes = envelope::encode_numbered(document, lock.next_serial(object).await)?;
        self.put_and_enter(lock, object, bytes, preview_of::<D>).await
    }

    /// Makes sure that a delete will find the object.
    pub(super) async fn add_to_index(&self, lock: &Lock, object: Object<'_>) -> Result<()> {
        let url = self.url_of(object);
        if UNINDEXED.map(Object::path).contains(&object.path())
            || lock.indexed.lock().await.contains(&url)
        {
            return Ok(());
        }
        self.edit_index(lock, |index| index.extend([object.path()])).await?;
        lock.indexed.lock().await.insert(url);
        Ok(())
    }

    pub(super) async fn edit_index(
        &self,
        lock: &Lock,
        edit: impl FnOnce(&mut BTreeSet<String>),
    ) -> Result<()> {
        let _turn = lock.indexed.lock().await;
        let cure = "delete it: it only helps `delete cluster` to find objects";
        let Index(before) = self.get_document(Object::Index, cure).await?.unwrap_or_default();
        let mut entries = before.clone();
        edit(&mut entries);
        if entries != before {
            self.put(lock, self.encode_document(Object::Index, &Index(entries))?).await?;
        }
        Ok(())
    }
}
