//! The state store: each cluster's manifests, their history, its documents and its lock.
//! `layout` lists every kind of object with its readers, and `codec` encodes them.

mod backend;
mod backup_store;
mod backups;
mod bundles;
mod cluster;
mod codec;
mod encryption;
mod envelope;
mod folder;
mod holder;
mod home;
mod kops;
mod layout;
mod lease;
mod ledger;
mod lock;
mod moving;
mod object_store;
mod removal;
mod servers;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::backend::Backend;
pub use self::backup_store::StateCopy;
pub use self::backups::StoredBackup;
pub use self::bundles::BundleUploads;
pub use self::cluster::{ClusterStore, Stored};
pub use self::codec::Encoded;
pub use self::encryption::{Identities, KeyPin, Keychain, Previews, Recipient, Sealing, unseal};
pub use self::holder::LockHolder;
pub use self::home::{Home, Project, StoreAddress};
pub use self::layout::Object;
pub use self::ledger::{Ledger, Versions};
pub use self::lock::Lock;
use crate::error::{Context, Error, Result};
use crate::openstack::LazyCloud;
use crate::pki::Keys;

/// Objects read or deleted at once.
const PARALLEL_REQUESTS: usize = 6;

/// A value that is stored as one object, and that only kopstack reads.
pub trait StoreDocument: Serialize + DeserializeOwned {
    const NAME: &str;
    /// Raised when an older kopstack would misread the document, or drop a part of it.
    const FORMAT: u32;
    /// Makes what a preview-only recipient gets to see. A document with secrets must have it.
    const WITHOUT_SECRETS: Option<fn(&Self) -> Self> = None;

    /// Lower than the newest as long as an older kopstack reads this one right.
    fn format(&self) -> u32 {
        Self::FORMAT
    }
}

/// The settings that control planes follow.
pub trait PublishedDocument: Serialize + DeserializeOwned {
    fn without_secrets(self) -> Self;
}

impl StoreDocument for Keys {
    const NAME: &str = "keys";
    const FORMAT: u32 = 2;
    const WITHOUT_SECRETS: Option<fn(&Self) -> Self> = Some(Self::without_secrets);

    /// The first release would make control planes that cannot read the Secrets.
    fn format(&self) -> u32 {
        if self.has_rotated_encryption_key() { 2 } else { 1 }
    }
}

#[derive(Clone)]
pub struct Store {
    backend: Backend,
    cloud: LazyCloud,
    keychain: Arc<Keychain>,
}

impl Store {
    /// Only parses `url`: the cloud is not asked, and nothing is created, until it has to be.
    pub fn open(url: &str, cloud: &LazyCloud) -> Result<Self> {
        let (backend, keychain) = (Backend::open(url, cloud)?, Arc::default());
        Ok(Self { backend, cloud: cloud.clone(), keychain })
    }

    pub fn with_keychain(self, keychain: &Arc<Keychain>) -> Self {
        Self { keychain: Arc::clone(keychain), ..self }
    }

    pub fn url(&self) -> String {
        self.backend.url("").trim_end_matches('/').into()
    }

    /// Sorted, including kops's clusters. Swift may leave out a cluster that was only just saved.
    pub async fn cluster_names(&self) -> Result<Vec<String>> {
        let listed = self.backend.list("").await?;
        let folders = listed.iter().filter_map(|name| self.cluster(name.strip_suffix('/')?).ok());
        let clusters = stream::iter(folders)
            .map(async |cluster| {
                let is_one = cluster.has_manifests().await? || cluster.kops().exists().await?;
                Ok::<_, Error>(is_one.then(|| cluster.name().into()))
            })
            .buffered(PARALLEL_REQUESTS);
        let found: Vec<Option<String>> = clusters.try_collect().await?;
        let mut names: Vec<String> = found.into_iter().flatten().collect();
        names.sort();
        Ok(names)
    }

    pub fn cluster(&self, name: &str) -> Result<ClusterStore> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !name.chars().all(is_plain) {
            return Err(Error::new(format!("{name:?} is not a cluster name"))
                .hint("a cluster's name is a DNS name, such as prod.k8s.local"));
        }
        Ok(ClusterStore::new(self.clone(), name))
    }
}

/// The content of any one object, given as `<store URL>/<name>`.
pub async fn read_url(url: &str, cloud: &LazyCloud) -> Result<Vec<u8>> {
    let (folder, name) = url
        .rsplit_once('/')
        .filter(|(folder, name)| folder.contains("://") && !name.is_empty())
        .ok_or_else(|| Error::new(format!("{url} names no object")))?;
    let backend =
        Backend::open(&format!("{folder}/"), cloud).context(|| format!("cannot read {url}"))?;
    backend.get(name).await?.ok_or_else(|| Error::new(format!("{url} does not exist")))
}

#[cfg(test)]
mod tests;
