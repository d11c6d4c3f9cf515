//! Deletes a cluster's objects, and no others, in an order that can be stopped anywhere.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use nodeup_bundle::Bundle;

use super::cluster::{Index, UNINDEXED};
use super::layout::{APPLIED, BACKUPS, BLOBS, DOCUMENTS, KEYS, REVISIONS};
use super::object_store::ObjectStore;
use super::{ClusterStore, Lock, Object, PARALLEL_REQUESTS, StoreDocument, Stored, envelope};
use crate::error::{ErrorKind, Result};
use crate::openstack::swift::Container;

/// The folders below a cluster's own in which every object is ours.
const OWN_FOLDERS: [&str; 3] = [REVISIONS, DOCUMENTS, BLOBS];
/// How many of the latest revisions are deleted by number, in case the listing lacks them.
const RECENT_REVISIONS: u64 = 1000;

impl ClusterStore {
    /// The manifests go last, so that a delete that was cut short can be run again. Returns whether
    /// a folder of backups is left.
    pub async fn delete(&self, lock: &Lock) -> Result<bool> {
        // Listings lag and the index may be damaged, so each makes up for the other.
        let mut recorded = self.recorded_objects().await?;
        // It goes last if the manifests need it.
        let is_sealed = self.sealing().serial > 0;
        recorded.extend((!is_sealed).then(|| Object::Keyring.path()));
        lock.confirm().await?;
        *lock.ledger.lock().await = None;
        self.ahead.lock().await.clear();
        // Without it the cluster is a draft, from which any other document may be missing.
        self.delete_one(lock, &APPLIED.path()).await?;
        self.delete_cut_bundles(lock, &recorded).await?;
        self.delete_all(lock, &recorded).await?;
        let left = self.backend.list(&self.key("")).await?;
        let is_left = |folder: &&str| left.iter().any(|name| name == folder);
        let listed = self.listed_in(OWN_FOLDERS.into_iter().filter(is_left)).await?;
        self.delete_all(lock, &(&listed - &recorded)).await?;
        let keyring = is_sealed.then_some(Object::Keyring);
        for object in [Object::Index, Object::Manifests].into_iter().chain(keyring) {
            self.delete_one(lock, &object.path()).await?;
        }
        self.vault.forget();
        lock.tidy_up_after_release(&self.backend);
        Ok(is_left(&BACKUPS))
    }

    /// Removes the empty container that a killed delete may have left. Returns `true` if it cannot
    /// yet, because that run's lock or the keyring is still in it.
    pub async fn tidy_up(&self) -> Result<bool> {
        let has_remains = self.exists(Object::Lock).await? || self.exists(Object::Keyring).await?;
        if !has_remains {
            self.backend.remove_if_unused().await?;
        }
        Ok(has_remains)
    }

    /// The keyring is needed until the manifests are gone, so a killed delete may leave it. It stays
    /// as long as anything that it opens does.
    pub async fn clear_keyring(&self, lock: &Lock) -> Result<()> {
        if self.exists(Object::Manifests).await? || self.exists(KEYS).await? {
            return Ok(());
        }
        self.begin(lock, &[]).await
    }

    pub(super) async fn delete_all(&self, lock: &Lock, objects: &BTreeSet<String>) -> Result<()> {
        if let ObjectStore::Swift(container) = self.backend.object_store().await? {
            let names = Vec::from_iter(objects.iter().map(|it| self.backend.name(&self.key(it))));
            lock.check()?;
            if container.delete_in_bulk(&names).await? {
                return Ok(());
            }
        }
        let deletes = stream::iter(objects).map(|object| self.delete_one(lock, object));
        deletes.buffer_unordered(PARALLEL_REQUESTS).try_collect().await
    }

    /// Removes what an older kopstack's bulk upload left in RGW for the bundles among `recorded`.
    /// A cut name may lie outside the cluster's folder, so the content must show that it is a bundle.
    pub(super) async fn delete_cut_bundles(
        &self,
        lock: &Lock,
        recorded: &BTreeSet<String>,
    ) -> Result<()> {
        let ObjectStore::Swift(container) = self.backend.object_store().await? else {
            return Ok(());
        };
        let bundles = recorded.iter().filter(|it| it.starts_with(&Object::Bundle("").path()));
        let names = BTreeSet::from_iter(bundles.map(|it| self.backend.name(&self.key(it))));
        let cut = BTreeSet::from_iter(names.iter().filter_map(|name| Container::cut_name(name)));
        for name in cut.into_iter().filter(|name| !names.contains(*name)) {
            let content = container.get(name).await?;
            if content.is_some_and(|it| nodeup_bundle::decode::<Bundle>(&it).is_ok()) {
                lock.check()?;
                container.delete(name).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn delete_one(&self, lock: &Lock, object: &str) -> Result<()> {
        lock.check()?;
        self.ahead.lock().await.remove(&self.key(object));
        if object == Object::Index.path() {
            lock.indexed.lock().await.clear();
        }
        self.backend.delete(&self.key(object)).await
    }

    pub(super) async fn recorded_objects(&self) -> Result<BTreeSet<String>> {
        let mut objects =
            self.read_unless_damaged::<Index>(Object::Index).await?.unwrap_or_default().0;
        objects.retain(|object| is_in_own_folder(object));
        let stored = self.read_unless_damaged::<Stored>(Object::Manifests).await?;
        objects.extend(stored.iter().flat_map(|it| Object::messages(&it.id)).map(Object::path));
        let current = stored.map_or(0, |stored| stored.revision);
        // A killed save may have left one beyond the current.
        let recent = current.saturating_sub(RECENT_REVISIONS) + 1..=current.saturating_add(1);
        objects.extend(recent.map(Object::Revision).chain(UNINDEXED).map(Object::path));
        Ok(objects)
    }

    /// Those that are recorded or listed.
    pub(super) async fn all_objects(&self) -> Result<BTreeSet<String>> {
        Ok(&self.recorded_objects().await? | &self.listed_in(OWN_FOLDERS.into_iter()).await?)
    }

    async fn listed_in(&self, folders: impl Iterator<Item = &str>) -> Result<BTreeSet<String>> {
        let mut objects = BTreeSet::new();
        for folder in folders {
            let listed = self.backend.list(&self.key(folder)).await?;
            objects.extend(listed.iter().map(|name| format!("{folder}{name}")));
        }
        objects.retain(|object| is_in_own_folder(object));
        Ok(objects)
    }

    /// A damaged object must not make a cluster undeletable. A newer one must: its layout may
    /// hold things that we would leave behind.
    pub(super) async fn read_unless_damaged<D: StoreDocument>(
        &self,
        object: Object<'_>,
    ) -> Result<Option<D>> {
        let bytes = match self.get(object).await {
            Err(error) if matches!(error.kind(), ErrorKind::Forged | ErrorKind::Moved) => None,
            bytes => bytes?,
        };
        let Some(bytes) = bytes else { return Ok(None) };
        let url = self.url_of(object);
        envelope::refuse_beyond(D::FORMAT, &bytes, &url)?;
        Ok(envelope::decode(&bytes, &url, "").ok())
    }
}

/// Anything deeper may be another store's, and a damaged index must not lead elsewhere.
pub(super) fn is_in_own_folder(object: &str) -> bool {
    let name = OWN_FOLDERS.iter().find_map(|folder| object.strip_prefix(folder));
    name.is_some_and(|name| !matches!(name, "" | "." | "..") && !name.contains('/'))
}
