//! The state store: each cluster's manifests, their history, its documents and its lock.
//! `layout` lists every kind of object with its readers, and `codec` encodes them.

mod backend;
mod backups;
mod bundles;
mod cluster;
mod codec;
mod envelope;
mod folder;
mod holder;
mod home;
mod kops;
mod layout;
mod lease;
mod ledger;
mod lock;
mod object_store;
mod removal;
mod servers;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::backend::Backend;
pub use self::backups::StoredBackup;
pub use self::bundles::BundleUploads;
pub use self::cluster::{ClusterStore, Stored};
pub use self::codec::Encoded;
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
}

impl StoreDocument for Keys {
    const NAME: &str = "keys";
    const FORMAT: u32 = 1;
}

#[derive(Clone)]
pub struct Store {
    backend: Backend,
}

impl Store {
    /// Only parses `url`: the cloud is not asked, and nothing is created, until it has to be.
    pub fn open(url: &str, cloud: &LazyCloud) -> Result<Self> {
        Ok(Self { backend: Backend::open(url, cloud)? })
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
                let is_one =
                    cluster.exists(Object::Manifests).await? || cluster.kops().exists().await?;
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
        Ok(ClusterStore::new(self.backend.clone(), name))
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
