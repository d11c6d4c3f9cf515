//! The document in which a cluster remembers its project, its region and its store.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::backend::Backend;
use super::object_store::ObjectStore;
use super::{ClusterStore, Ledger, Lock, Object, StoreDocument};
use crate::error::Result;
use crate::openstack::{Cloud, Service};

const HOME: Object = Object::Document(Home::NAME);
/// Another S3 endpoint may be out of this machine's reach.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Home {
    pub cluster_id: String,
    pub project: Project,
    pub store: StoreAddress,
    /// Counts the changes to `documents`. The cloud holds it too, and so can tell an older store.
    pub generation: u64,
    /// `documents` changed in a command without a login. It could not tell whether this store is
    /// the newest, so it left `generation` alone.
    pub is_uncounted: bool,
    /// The id of the volume on which the cloud holds the generation.
    pub volume: Option<String>,
    pub documents: Ledger,
}

impl StoreDocument for Home {
    const NAME: &str = "home";
    const FORMAT: u32 = 1;
}

/// One project in one region.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub id: String,
    pub name: String,
    pub region: String,
}

impl Project {
    pub fn of(cloud: &Cloud) -> Self {
        let (id, name) = (cloud.project_id().into(), cloud.project_name().into());
        Self { id, name, region: cloud.region().into() }
    }

    /// A project may be renamed.
    pub fn is(&self, other: &Self) -> bool {
        self.id == other.id && self.is_in(&other.region)
    }

    /// Where the catalog names no region, a login may name any or none.
    pub fn is_in(&self, region: &str) -> bool {
        self.region == region || self.region.is_empty() || region.is_empty()
    }
}

impl fmt::Display for Project {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "project {} ({})", self.name, self.id)?;
        if self.region.is_empty() { Ok(()) } else { write!(out, " in region {}", self.region) }
    }
}

/// A store's URL, spelt in one way.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoreAddress {
    pub url: String,
    /// Of S3. One server can have several.
    pub endpoint: Option<String>,
}

impl fmt::Display for StoreAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.url)?;
        self.endpoint.iter().try_for_each(|endpoint| write!(out, " at {endpoint}"))
    }
}

impl ClusterStore {
    pub async fn address(&self) -> Result<StoreAddress> {
        let url = match &self.backend {
            Backend::Folder(folder) => {
                // The folder that a draft moves to may not exist yet.
                let path = folder.path("");
                let path = if path.exists() { path.canonicalize()? } else { path };
                format!("file://{}", path.display()).trim_end_matches('/').into()
            }
            Backend::Remote(_) => self.backend.url("").trim_end_matches('/').into(),
        };
        let bucket = self.backend.object_store().await?.into_bucket();
        let endpoint = bucket.map(|it| it.client.site.endpoint.trim_end_matches('/').into());
        Ok(StoreAddress { url, endpoint })
    }

    /// Whether this S3 endpoint shows the lock that we hold, and so leads to the same bucket.
    /// `None` if it does not answer.
    pub async fn is_also_at(&self, endpoint: &str, _: &Lock) -> Option<bool> {
        let mut bucket = self.backend.object_store().await.ok()?.into_bucket()?;
        bucket.client.site.endpoint = Url::parse(endpoint).ok()?.into();
        let name = self.name_of(Object::Lock);
        let key = bucket.client.key.clone();
        tokio::time::timeout(PATIENCE, bucket.admits(&key, &name)).await.ok()?.ok()
    }

    /// Whether it is in the Swift account of the project that `cloud` is logged in to.
    pub fn is_in_account_of(&self, cloud: &Cloud) -> bool {
        let account = cloud.url(Service::ObjectStore, "");
        self.remote().is_ok_and(|it| it.scheme == "swift")
            && account.is_ok_and(|it| it.path().ends_with(cloud.project_id()))
    }

    /// Whether it is certain that no server booted from here: Swift has no key for temporary URLs.
    pub async fn never_served(&self) -> Result<bool> {
        match self.backend.object_store().await? {
            ObjectStore::Swift(container) => Ok(container.lacks_key().await?),
            ObjectStore::S3(_) => Ok(false),
            ObjectStore::Folder(_) => Ok(true),
        }
    }

    pub async fn home(&self) -> Result<Option<Home>> {
        let cure =
            format!("put a copy back, or write it anew:  kopstack toolbox adopt {}", self.name());
        self.get_document(HOME, &cure).await
    }

    pub async fn home_unless_damaged(&self) -> Result<Option<Home>> {
        self.read_unless_damaged(HOME).await
    }

    /// It is in the index, so that the first release deletes it with the cluster.
    pub async fn write_home(&self, lock: &Lock, home: &Home, is_first: bool) -> Result<()> {
        lock.confirm().await?;
        if is_first {
            self.add_to_index(lock, HOME).await?;
        }
        self.put(lock, self.encode_document(HOME, home)?).await
    }
}
