//! One cluster's objects: where each lives, and how it is read and written.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::holder::Holder;
use super::{Document, Lock, envelope};
use crate::crypto::random_id;
use crate::error::{Error, Result};
use crate::spec::Manifests;

pub(super) const MANIFESTS: &str = "manifests.json";
pub(super) const INDEX: &str = "index.json";
pub(super) const REVISIONS: &str = "revisions/";
pub(super) const DOCUMENTS: &str = "documents/";
pub(super) const BLOBS: &str = "blobs/";
pub(super) const LOCK: &str = "lock.json";
/// Every applied cluster has these, so they need no entry in the index.
pub(super) const USUAL: [&str; 4] = [
    "documents/applied.json",
    "documents/credentials.json",
    "documents/keys.json",
    "blobs/published.json",
];

/// One revision of a cluster's manifests.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    /// Random, and fixed at the first save: it tells this cluster from an earlier namesake.
    pub id: String,
    /// Counts from 1.
    pub revision: u64,
    pub author: String,
    pub time: Timestamp,
    pub manifests: Manifests,
}

impl Document for Stored {
    const NAME: &str = "manifests";
    const FORMAT: u32 = 1;
}

/// The objects whose names cannot be worked out, each entered before it is first written,
/// so that a delete finds them however far the listing lags.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Index(pub BTreeSet<String>);

impl Document for Index {
    const NAME: &str = "index";
    const FORMAT: u32 = 1;
}

#[derive(Clone)]
pub struct ClusterStore {
    pub(super) backend: Backend,
    name: String,
}

impl ClusterStore {
    pub(super) fn new(backend: Backend, name: &str) -> Self {
        Self { backend, name: name.into() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn key(&self, object: &str) -> String {
        format!("{}/{object}", self.name)
    }

    pub(super) async fn exists(&self) -> Result<bool> {
        self.backend.exists(&self.key(MANIFESTS)).await
    }

    /// Waits up to `timeout`, telling `on_wait` of each holder in the way. The lock is renewed in
    /// the background, so nothing may block the runtime for long while it is held.
    pub async fn lock(
        &self,
        holder: &Holder,
        timeout: Duration,
        on_wait: impl FnMut(&str),
    ) -> Result<Lock> {
        Lock::acquire(&self.backend, &self.key(LOCK), holder, timeout, on_wait).await
    }

    /// Takes back what an abandoned [`Self::lock`] may have written, so that nobody waits for it.
    pub async fn withdraw(&self, holder: &Holder) -> Result<()> {
        let key = self.key(LOCK);
        match self.backend.get(&key).await? {
            Some(content) if holder.wrote(&content) => self.backend.delete(&key).await,
            _ => Ok(()),
        }
    }

    /// The current revision, in one request if there is one.
    pub async fn load(&self) -> Result<Option<Stored>> {
        let revisions = self.backend.url(&self.key(REVISIONS));
        let cure = format!("copy the newest object in {revisions} to {MANIFESTS}");
        let stored = self.get(MANIFESTS, &cure).await?;
        // The index is written after the manifests and deleted before them.
        if stored.is_none() && self.backend.exists(&self.key(INDEX)).await? {
            let [manifests, index] = [MANIFESTS, INDEX].map(|it| self.backend.url(&self.key(it)));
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
        self.get(&revision_object(revision), "use another revision").await
    }

    /// Stores the revision after `base`, which must still be current; `None` creates the cluster.
    pub async fn save(
        &self,
        lock: &Lock,
        base: Option<&Stored>,
        manifests: &Manifests,
    ) -> Result<Stored> {
        self.require_current(base).await?;
        if base.is_none() {
            self.refuse_kops_cluster().await?;
        }
        let stored = Stored {
            id: base.map_or_else(random_id, |base| base.id.clone()),
            revision: base.map_or(1, |base| base.revision.saturating_add(1)),
            author: lock.author.clone(),
            time: Timestamp::now(),
            manifests: manifests.clone(),
        };
        // The second write commits. A copy left by a run killed in between is overwritten later.
        lock.confirm().await?;
        self.put(lock, &revision_object(stored.revision), &stored).await?;
        self.put(lock, MANIFESTS, &stored).await?;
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

    /// One request.
    pub async fn read<D: Document>(&self) -> Result<Option<D>> {
        self.get(&document_object::<D>(), "restore it from a backup of the state store").await
    }

    pub async fn write<D: Document>(&self, lock: &Lock, document: &D) -> Result<()> {
        let object = document_object::<D>();
        lock.confirm().await?;
        self.enter(lock, &object).await?;
        self.put(lock, &object, document).await
    }

    /// Makes sure that a delete will find the object.
    pub(super) async fn enter(&self, lock: &Lock, object: &str) -> Result<()> {
        if USUAL.contains(&object) {
            return Ok(());
        }
        self.edit_index(lock, |index| index.extend([object.into()])).await
    }

    pub(super) async fn edit_index(
        &self,
        lock: &Lock,
        edit: impl FnOnce(&mut BTreeSet<String>),
    ) -> Result<()> {
        let _turn = lock.index_turn.lock().await;
        let index = self.get(INDEX, "delete it: it only helps `delete cluster` to find objects");
        let Index(before) = index.await?.unwrap_or_default();
        let mut entries = before.clone();
        edit(&mut entries);
        if entries != before {
            self.put(lock, INDEX, &Index(entries)).await?;
        }
        Ok(())
    }

    async fn get<D: Document>(&self, object: &str, cure: &str) -> Result<Option<D>> {
        let key = self.key(object);
        let bytes = self.backend.get(&key).await?;
        bytes.map(|bytes| envelope::open(&bytes, &self.backend.url(&key), cure)).transpose()
    }

    async fn put<D: Document>(&self, lock: &Lock, object: &str, document: &D) -> Result<()> {
        lock.check()?;
        self.backend.put(&self.key(object), envelope::seal(document)?).await
    }
}

pub(super) fn revision_object(revision: u64) -> String {
    format!("{REVISIONS}{revision:06}.json")
}

fn document_object<D: Document>() -> String {
    format!("{DOCUMENTS}{}.json", D::NAME)
}
