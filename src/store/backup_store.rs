//! A second place for a cluster's backups. It is laid out like a state store, and beside the backups
//! it holds a copy of the state that a restore needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;
use nodeup_bundle::{BackupStore, MAIN_ETCD, Published, S3Access, UploadForm};
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::layout::{APPLIED, BACKUPS, BackupObject, KEYS, SECRETS};
use super::{ClusterStore, Lock, Object, StoreDocument};
use crate::error::{Context, Error, Result};
use crate::openstack::s3::BACKUP_ENDPOINT;
use crate::spec::Cluster;

/// In the order in which they are put back. The manifests make the folder a cluster.
const KEPT: [Object; 5] = [Object::Keyring, KEYS, SECRETS, APPLIED, Object::Manifests];

/// Objects of the state store by path, as they are stored. What is sealed there is sealed here.
#[derive(Serialize, Deserialize)]
pub struct StateCopy(BTreeMap<String, String>);

impl StoreDocument for StateCopy {
    const NAME: &str = "state";
    const FORMAT: u32 = 1;
}

impl ClusterStore {
    /// The URL of the place that the spec names. `None` if that is the state store.
    pub fn named_backup_store(&self, cluster: &Cluster) -> Option<String> {
        let main = cluster.etcd_clusters.iter().find(|etcd| etcd.name == MAIN_ETCD)?;
        self.place_of(main.backups.backup_store.as_deref()?, cluster.config_base.as_deref())
    }

    /// kops gives each etcd cluster a folder below `<store>/<cluster>/backups`, and that store is
    /// taken. A folder below `configBase` means the state store, also after a move.
    pub fn place_of(&self, given: &str, config_base: Option<&str>) -> Option<String> {
        let folder = |url: &str| format!("{}/", url.trim_end_matches('/'));
        let (given, own) = (folder(given), format!("/{}/{BACKUPS}", self.name()));
        let place = given.split_once(&own).map_or(given.trim_end_matches('/'), |(place, _)| place);
        let is_own = folder(place) == folder(&self.backend.url(""))
            || config_base.is_some_and(|base| given.starts_with(&folder(base)));
        (!is_own && !place.is_empty()).then(|| place.into())
    }

    /// Fails with the reason why control planes could not write to that place. Makes no request.
    pub fn check_backup_store(&self, url: &str, published: Option<&BackupStore>) -> Result<()> {
        let is_in_swift = self.remote().is_ok_and(|it| it.scheme == "swift");
        let is_known = published.is_some_and(|it| it.url == url) || self.cloud.names_backup_s3();
        match Backend::open(url, &self.cloud) {
            Ok(Backend::Remote(it)) if it.scheme == "swift" && !is_in_swift => {
                Err(Error::new("control planes can reach Swift only if the state is there"))
            }
            Ok(Backend::Remote(it)) if it.scheme == "s3" && !is_known => {
                Err(Error::new(format!("{BACKUP_ENDPOINT} is not set")))
            }
            Ok(Backend::Remote(_)) => Ok(()),
            _ => Err(Error::new("it is neither swift://CONTAINER nor s3://BUCKET")),
        }
    }

    /// The one that control planes have been told of. Damaged settings name none.
    pub async fn published_backup_store(&self) -> Result<Option<BackupStore>> {
        match self.get_message::<Published>(Object::Published).await {
            Err(error) if error.is_transient() => Err(error),
            found => Ok(found.ok().and_then(|it| it.ok()??.backup_store)),
        }
    }

    /// This cluster's folder in that place. An operator who has no key for it borrows the control planes'.
    pub fn in_backup_store(&self, url: &str, published: Option<&BackupStore>) -> Result<Self> {
        let borrowed = published.filter(|it| it.url == url).and_then(|it| it.s3.clone());
        let backend = Backend::open(url, &self.cloud.for_backups(borrowed))?;
        Ok(Self { backend, place: Some(url.into()), ahead: Arc::default(), ..self.clone() })
    }

    /// The same by the URL alone. `None` is the state store.
    pub async fn at(&self, url: Option<&str>) -> Result<Self> {
        let Some(url) = url else { return Ok(self.clone()) };
        self.in_backup_store(url, self.published_backup_store().await?.as_ref())
    }

    pub async fn has_manifests(&self) -> Result<bool> {
        self.exists(Object::Manifests).await
    }

    /// What control planes need besides their store credential to reach this place.
    pub async fn s3_access(&self) -> Result<Option<S3Access>> {
        let bucket = self.backend.object_store().await?.into_bucket();
        Ok(bucket.map(|it| S3Access { site: it.client.site, key: it.client.key.exposed() }))
    }

    /// For control planes that write by forms. The copy of the state must be there.
    pub async fn backup_store_form(&self, cluster_id: &str) -> Result<Option<UploadForm>> {
        let form = self.upload_form(cluster_id, Object::Backups(cluster_id, BackupObject::State));
        let form = form.await?;
        if form.is_none() && self.swift_folder().is_some() {
            let url = self.backend.url("");
            return Err(Error::new(format!("control planes could not write backups to {url}"))
                .detail("Swift takes no form that is signed with that container's key")
                .hint("if the key has just been set, run this again in a minute"));
        }
        Ok(form)
    }

    /// Also makes the container, which control planes may not.
    pub async fn copy_state_to(&self, lock: &Lock, place: &Self, cluster_id: &str) -> Result<()> {
        let read = try_join_all(KEPT.map(async |object| {
            let text = self.get_stored(object).await?.map(String::from_utf8).transpose()?;
            Ok::<_, Error>(text.map(|text| (object.path(), text)))
        }));
        let copy = StateCopy(read.await?.into_iter().flatten().collect());
        let object = Object::Backups(cluster_id, BackupObject::State);
        let written = place.put(lock, place.encode_document(object, &copy)?).await;
        written.context(|| "could not keep a copy of the state with the backups")
    }

    pub async fn state_copy(&self, cluster_id: &str) -> Result<Option<StateCopy>> {
        let object = Object::Backups(cluster_id, BackupObject::State);
        self.get_document(object, "put a copy of it back").await
    }

    /// Into a store that lacks the cluster. Without its applied state it counts as never built.
    pub async fn put_back(&self, lock: &Lock, copy: &StateCopy, is_built: bool) -> Result<()> {
        lock.confirm().await?;
        // It may be left from the lost state, and would call the manifests missing.
        self.delete_one(lock, &Object::Index.path()).await?;
        for object in KEPT {
            let path = object.path();
            match copy.0.get(&path).filter(|_| is_built || path != APPLIED.path()) {
                Some(text) => self.put(lock, self.encode(object, text.clone())).await?,
                None => self.delete_one(lock, &path).await?,
            }
        }
        self.vault.refresh().await?;
        if let Some(stored) = self.load().await? {
            self.put(lock, self.encode_document(Object::Revision(stored.revision), &stored)?)
                .await?;
        }
        self.add_to_index(lock, SECRETS).await
    }
}
