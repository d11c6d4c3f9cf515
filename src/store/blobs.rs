//! Objects that servers read: kept as they are given, and only on a store that servers can reach.

use bytes::Bytes;
use nodeup_bundle::StoreService;

use super::backend::{Backend, Remote};
use super::cluster::{BLOBS, MANIFESTS};
use super::objects::Objects;
use super::{ClusterStore, Lock};
use crate::error::{Error, Result};
use crate::openstack::{ApplicationCredential, Cloud, Service};

pub(super) fn object(blob: &str) -> String {
    format!("{BLOBS}{blob}")
}

impl ClusterStore {
    pub(super) fn remote(&self) -> Result<&Remote> {
        match &self.backend {
            Backend::Remote(remote) => Ok(remote),
            Backend::Folder(_) => Err(Error::new("servers cannot read a file:// state store")
                .hint(format!(
                    "move the cluster to Swift or S3:  kopstack get all {} -o yaml | \
                     kopstack create --state swift://CONTAINER -f -",
                    self.name()
                ))),
        }
    }

    /// Makes no request.
    pub fn require_servable(&self) -> Result<()> {
        self.remote().map(drop)
    }

    /// Control planes have a credential for the store's own service alone.
    pub fn require_within_reach(&self, url: &str) -> Result<()> {
        match (url.split_once("://"), &self.backend) {
            (Some((scheme @ ("swift" | "s3"), _)), Backend::Remote(it)) if it.scheme != scheme => {
                Err(Error::new(format!("control planes cannot read the add-on {url}"))
                    .hint(format!("serve it over https, or from {}:// like the state", it.scheme)))
            }
            _ => Ok(()),
        }
    }

    pub async fn service(&self, cloud: &Cloud) -> Result<StoreService> {
        Ok(match self.remote()?.objects().await? {
            Objects::S3(bucket) => StoreService::S3 { s3: bucket.client.site },
            Objects::Swift(_) => StoreService::Swift {
                auth_url: cloud.auth_url().into(),
                account_url: cloud.url(Service::ObjectStore, "")?.into(),
            },
        })
    }

    /// The one that this command uses, if the store is in S3.
    pub async fn s3_key(&self) -> Result<Option<ApplicationCredential>> {
        let Some(Objects::S3(bucket)) = self.backend.objects().await? else { return Ok(None) };
        Ok(Some(bucket.client.key))
    }

    pub async fn admits_s3_key(&self, key: &ApplicationCredential) -> Result<bool> {
        let Some(Objects::S3(bucket)) = self.backend.objects().await? else { return Ok(false) };
        Ok(bucket.admits(key, &self.remote()?.name(&self.key(MANIFESTS))).await?)
    }

    pub async fn read_blob(&self, blob: &str) -> Result<Option<Vec<u8>>> {
        self.backend.get(&self.key(&object(blob))).await
    }

    pub async fn has_blob(&self, blob: &str) -> Result<bool> {
        self.backend.exists(&self.key(&object(blob))).await
    }

    pub async fn write_blob(&self, lock: &Lock, blob: &str, content: Bytes) -> Result<()> {
        lock.confirm().await?;
        self.enter(lock, &object(blob)).await?;
        self.backend.put(&self.key(&object(blob)), content).await
    }

    pub fn blob_path(&self, blob: &str) -> Result<String> {
        self.served_path(&object(blob))
    }

    pub(super) fn served_path(&self, object: &str) -> Result<String> {
        Ok(self.remote()?.path(&self.key(object)))
    }
}
