//! What servers read from the store, and how they reach it.

use nodeup_bundle::{StoreService, UploadForm};
use serde::de::DeserializeOwned;
use url::Url;

use super::backend::{Backend, Remote};
use super::codec::{settings_preview, unreadable_settings};
use super::layout::{BackupObject, Readers, backups_folder};
use super::object_store::ObjectStore;
use super::{ClusterStore, Lock, Object, PublishedDocument};
use crate::error::{Error, ErrorKind, Result};
use crate::openstack::{ApplicationCredential, Body, Cloud, Service};

impl ClusterStore {
    pub(super) fn remote(&self) -> Result<&Remote> {
        match &self.backend {
            Backend::Remote(remote) => Ok(remote),
            Backend::Folder(_) => Err(self.unservable()),
        }
    }

    pub(super) fn unservable(&self) -> Error {
        let name = self.name();
        Error::new("servers cannot read a file:// state store").hint(format!(
            "move it to Swift or S3:  kopstack move cluster {name} --to swift://CONTAINER --yes"
        ))
    }

    /// `container/folder/`, as access rules name it. `None` unless the store is in Swift.
    pub fn swift_folder(&self) -> Option<String> {
        self.remote().ok().filter(|it| it.scheme == "swift").map(|it| it.path(&self.key("")))
    }

    /// A form with which control planes write among their backups here, if Swift takes one.
    /// `existing` serves to find a key that works.
    pub async fn upload_form(
        &self,
        cluster_id: &str,
        existing: Object<'_>,
    ) -> Result<Option<UploadForm>> {
        let container = match self.backend.object_store().await? {
            ObjectStore::Folder(_) => return Err(self.unservable()),
            // RGW has no access rules, so a form would keep nothing from anyone.
            ObjectStore::Swift(container) if !container.is_in_rgw() => container,
            _ => return Ok(None),
        };
        let folder = self.backend.name(&self.key(&backups_folder(cluster_id)));
        let probe = self.name_of(Object::Backups(cluster_id, BackupObject::Probe));
        match container.signer(&self.name_of(existing)).await? {
            Some(signer) => signer.form(&folder, probe.trim_start_matches(&folder)).await,
            None => Ok(None),
        }
    }

    /// Fails if servers cannot read this store. Makes no request.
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
        Ok(match self.backend.object_store().await? {
            ObjectStore::Folder(_) => return Err(self.unservable()),
            ObjectStore::S3(bucket) => StoreService::S3 { s3: bucket.client.site },
            ObjectStore::Swift(_) => StoreService::Swift {
                auth_url: cloud.auth_url().into(),
                account_url: cloud.url(Service::ObjectStore, "")?.into(),
            },
        })
    }

    /// Where servers reach the store. A folder has no such place.
    pub async fn endpoint(&self, cloud: &Cloud) -> Result<Option<(Service, Url)>> {
        Ok(match self.backend.object_store().await? {
            ObjectStore::S3(it) => Some((Service::S3, it.client.site.endpoint.parse()?)),
            ObjectStore::Swift(_) => {
                Some((Service::ObjectStore, cloud.url(Service::ObjectStore, "")?))
            }
            ObjectStore::Folder(_) => None,
        })
    }

    /// The key that this command uses, if the store is in S3.
    pub async fn s3_key(&self) -> Result<Option<ApplicationCredential>> {
        Ok(self.backend.object_store().await?.into_bucket().map(|it| it.client.key))
    }

    pub async fn admits_s3_key(&self, key: &ApplicationCredential) -> Result<bool> {
        let ObjectStore::S3(bucket) = self.backend.object_store().await? else {
            return Ok(false);
        };
        Ok(key.is_withheld() || bucket.admits(key, &self.name_of(Object::Manifests)).await?)
    }

    /// The settings that control planes follow.
    pub async fn published<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let hinted = |error: Error| match error.kind() {
            ErrorKind::Forged => error.hint("or delete the object: an update writes it anew"),
            _ => error,
        };
        self.get_message(Object::Published).await.map_err(hinted)?.map_err(unreadable_settings)
    }

    pub async fn publish<P: PublishedDocument>(&self, lock: &Lock, settings: &P) -> Result<()> {
        lock.confirm().await?;
        let bytes = nodeup_bundle::encode(settings)?.into();
        self.put_and_enter(lock, Object::Published, bytes, settings_preview::<P>).await
    }

    /// Control planes keep the settings that they have until the next update publishes some.
    pub async fn unpublish(&self, lock: &Lock) -> Result<()> {
        lock.confirm().await?;
        self.delete_one(lock, &Object::Published.path()).await
    }

    /// Does nothing if the store has this build already.
    pub async fn upload_nodeup(&self, lock: &Lock, sha256: &str, program: Body) -> Result<()> {
        let object = Object::Nodeup { sha256 };
        if self.exists(object).await? {
            return Ok(());
        }
        lock.confirm().await?;
        self.add_to_index(lock, object).await?;
        lock.check()?;
        self.backend.put(&self.key_of(object), program).await
    }

    /// The path by which control planes ask the store for the object.
    pub fn control_plane_path(&self, object: Object) -> Result<String> {
        if !matches!(object.readers(), Readers::ControlPlanes | Readers::Public) {
            return Err(self.not_for(object, "control planes"));
        }
        Ok(self.remote()?.path(&self.key_of(object)))
    }

    pub(super) fn not_for(&self, object: Object, whom: &str) -> Error {
        Error::new(format!("{} must not be read by {whom}", self.url_of(object)))
            .hint("this is a bug in kopstack; please report it")
    }
}
