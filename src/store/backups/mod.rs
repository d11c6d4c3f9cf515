//! etcd's backups, which control planes write to `backups/<cluster id>/<backup id>/`. They outlive
//! the cluster, so one name can have those of several ids.

mod verify;

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use nodeup_bundle::{Backup, BackupAnswer, BackupIndex, BackupRequest, BackupState, Report};

use super::encryption::Vault;
use super::layout::{BACKUPS, BackupObject, backups_folder};
use super::{ClusterStore, Lock, Object, PARALLEL_REQUESTS, StoreDocument};
use crate::error::{Error, Result};

/// Backups that no known name leads to are looked for in this many listings.
const LISTINGS: usize = 2;
/// The pauses before each try to find a new object in a listing.
const LISTING_LAG: [Duration; 4] =
    [Duration::ZERO, Duration::ZERO, Duration::from_secs(1), Duration::from_secs(3)];

#[derive(Clone)]
pub struct StoredBackup {
    pub cluster_id: String,
    pub id: String,
    pub record: Backup,
    /// The URL of the backup store, unless it lies in the state store.
    pub place: Option<String>,
}

impl StoredBackup {
    /// Anything else could lead out of the backups' folder.
    pub fn is_id(text: &str) -> bool {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    }
}

#[derive(Clone, Copy)]
pub struct Backups<'a> {
    pub(super) store: &'a ClusterStore,
}

impl Backups<'_> {
    pub fn url(self) -> String {
        self.store.backend.url(&self.store.key(BACKUPS))
    }

    pub fn is_in_state_store(self) -> bool {
        self.store.place.is_none()
    }

    /// The folder that this cluster's control planes write to, as they name it.
    pub fn folder_path(self, cluster_id: &str) -> Result<String> {
        Ok(self.store.remote()?.path(&self.store.key(&backups_folder(cluster_id))))
    }

    pub fn snapshot_path(self, cluster_id: &str, backup: &str, etcd: &str) -> Result<String> {
        let object = Object::Backups(cluster_id, BackupObject::Snapshot { backup, etcd });
        self.store.control_plane_path(object)
    }

    /// Leaves out `backups/etcd/`, where kops keeps its own.
    async fn cluster_ids(self) -> Result<Vec<String>> {
        let mut ids = self.folders_in(BACKUPS).await?;
        ids.retain(|id| id.chars().all(|c| c.is_ascii_hexdigit()));
        Ok(ids)
    }

    async fn folders_in(self, folder: &str) -> Result<Vec<String>> {
        let listed = self.store.backend.list(&self.store.key(folder)).await?;
        Ok(listed.iter().filter_map(|name| name.strip_suffix('/')).map(String::from).collect())
    }

    /// Pairs of a cluster id and a backup id, oldest first. Some may be incomplete.
    pub async fn names(self) -> Result<Vec<(String, String)>> {
        let mut names = Vec::new();
        for cluster_id in self.cluster_ids().await? {
            let ids = self.folders_in(&backups_folder(&cluster_id)).await?;
            names.extend(ids.into_iter().map(|id| (cluster_id.clone(), id)));
        }
        names.sort_by(|left, right| left.1.cmp(&right.1));
        Ok(names)
    }

    /// `None` if the backup is absent or incomplete.
    pub async fn get(self, cluster_id: &str, id: &str) -> Result<Option<StoredBackup>> {
        let object = Object::Backups(cluster_id, BackupObject::Summary { backup: id });
        let record = self.store.get(object).await?.map(|bytes| Backup::decode(&bytes));
        let record = record.transpose().map_err(|error| {
            Error::new(format!("cannot read {}: {error}", self.store.url_of(object)))
                .hint("unless a newer kopstack wrote it, it is damaged: use another backup")
        })?;
        let (cluster_id, id, place) = (cluster_id.into(), id.into(), self.store.place.clone());
        Ok(record.map(|record| StoredBackup { cluster_id, id, record, place }))
    }

    /// Oldest first. Each has its own result, so that a damaged one hides no other.
    pub async fn list(self) -> Result<Vec<Result<StoredBackup>>> {
        let read = stream::iter(self.names().await?)
            .map(async |(cluster_id, id)| self.get(&cluster_id, &id).await.transpose());
        Ok(read.buffered(PARALLEL_REQUESTS).filter_map(async |found| found).collect().await)
    }

    /// The newest that is complete, of the cluster with this id.
    pub async fn newest(self, cluster_id: &str) -> Result<Option<StoredBackup>> {
        let mut ids = self.folders_in(&backups_folder(cluster_id)).await?;
        ids.sort();
        for id in ids.iter().rev() {
            if let Some(backup) = self.get(cluster_id, id).await? {
                return Ok(Some(backup));
            }
        }
        Ok(None)
    }

    /// Adds those that are listed to the index, for control planes that may not list them.
    pub async fn fill_index(self, lock: &Lock, cluster_id: &str) -> Result<()> {
        let (store, object) = (self.store, Object::Backups(cluster_id, BackupObject::Index));
        let listed = self.folders_in(&backups_folder(cluster_id)).await?;
        if listed.is_empty() {
            return Ok(());
        }
        let mut index: BackupIndex =
            store.get_message(object).await?.ok().flatten().unwrap_or_default();
        for id in listed {
            // A control plane finds out that it is whole before it would delete it.
            index.0.entry(id).or_insert(BackupState::Incomplete);
        }
        store.put(lock, store.encode_message(object, &index)?).await
    }

    /// Keeps the control planes from deleting this backup when it is old.
    pub async fn hold(self, lock: &Lock, backup: &StoredBackup) -> Result<()> {
        let object = Object::Backups(&backup.cluster_id, BackupObject::Hold { backup: &backup.id });
        lock.confirm().await?;
        self.store.put(lock, self.store.encode(object, "")).await
    }

    /// Asks the control planes for a backup. Their answer repeats `nonce`.
    pub async fn request(self, lock: &Lock, cluster_id: &str, nonce: &str) -> Result<()> {
        let object = Object::Backups(cluster_id, BackupObject::Request);
        let request = self.store.encode_message(object, &BackupRequest { nonce: nonce.into() })?;
        lock.confirm().await?;
        self.store.put(lock, request).await
    }

    pub async fn withdraw_request(self, cluster_id: &str) -> Result<()> {
        let key = self.store.key_of(Object::Backups(cluster_id, BackupObject::Request));
        self.store.backend.delete(&key).await
    }

    /// The latest answer to a request. One that cannot be decoded counts as none.
    pub async fn answer(self, cluster_id: &str) -> Result<Option<BackupAnswer>> {
        let object = Object::Backups(cluster_id, BackupObject::Answer);
        Ok(self.store.get_message(object).await?.unwrap_or_default())
    }

    /// The report that a control plane leaves here while etcd has an alarm.
    pub async fn alarm_report(self, cluster_id: &str) -> Result<Option<Report>> {
        let object = Object::Backups(cluster_id, BackupObject::Alarm);
        Ok(self.store.get_message(object).await?.unwrap_or_default())
    }

    /// Those of [`Self::names`], for when none may be missed: from several listings, and with the
    /// ones that the control planes of `cluster_id` say they took last.
    pub async fn all_names(self, cluster_id: &str) -> Result<Vec<(String, String)>> {
        let reported = self.reported(cluster_id).await?.into_iter();
        let mut names = Vec::from_iter(reported.map(|id| (cluster_id.to_owned(), id)));
        for _ in 0..LISTINGS {
            names.extend(self.names().await?);
        }
        names.sort_by(|left, right| (&left.1, &left.0).cmp(&(&right.1, &right.0)));
        names.dedup();
        Ok(names)
    }

    /// The ids that are known without a listing. A damaged message names none.
    async fn reported(self, cluster_id: &str) -> Result<Vec<String>> {
        let latest = self.store.get_message(Object::Backups(cluster_id, BackupObject::Latest));
        let (latest, answer) = futures::try_join!(latest, self.answer(cluster_id))?;
        let ids =
            latest.unwrap_or_default().into_iter().chain(answer.and_then(|it| it.outcome.ok()));
        Ok(ids.filter(|id| StoredBackup::is_id(id)).collect())
    }

    /// An incomplete backup counts. `None` if no listing can be believed, since each lacks an
    /// object that was put there for the purpose.
    pub async fn exist_for(self, lock: &Lock, cluster_id: &str) -> Result<Option<bool>> {
        let store = self.store;
        for backup in &self.reported(cluster_id).await? {
            if store.exists(Object::Backups(cluster_id, BackupObject::Summary { backup })).await? {
                return Ok(Some(true));
            }
        }
        let (folder, probe) =
            (backups_folder(cluster_id), Object::Backups(cluster_id, BackupObject::Probe));
        store.put(lock, store.encode(probe, "")).await?;
        let (path, mut believed) = (probe.path(), 0);
        let probe = path.trim_start_matches(&folder);
        for pause in LISTING_LAG {
            tokio::time::sleep(pause).await;
            // A backup's name begins with its year, and so comes before the probe's.
            let listed = store.backend.list_up_to(&store.key(&folder), Some(probe)).await?;
            if listed.iter().any(|name| name.ends_with('/')) {
                return Ok(Some(true));
            }
            believed += listed.iter().filter(|name| *name == probe).count();
            if believed == LISTINGS {
                return Ok(Some(false));
            }
        }
        Ok(None)
    }

    /// Whether anything is there for [`Self::delete`].
    pub async fn exist(self) -> Result<bool> {
        for _ in 0..LISTINGS {
            if !self.cluster_ids().await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Stores a document beside this cluster's backups, where it outlives the cluster.
    pub async fn write<D: StoreDocument>(
        self,
        lock: &Lock,
        cluster_id: &str,
        it: &D,
    ) -> Result<()> {
        let object = Object::Backups(cluster_id, BackupObject::Document(D::NAME));
        lock.confirm().await?;
        if let Some(keyring) = self.store.vault.stored().await? {
            let copy =
                self.store.encode(Object::Backups(cluster_id, BackupObject::Keyring), keyring);
            self.store.put(lock, copy).await?;
        }
        self.store.put(lock, self.store.encode_document(object, it)?).await
    }

    /// The keyring that a deleted cluster has left, if it had one.
    fn kept_vault(self, cluster_id: &str) -> Vault {
        let store = self.store;
        let place = store.key_of(Object::Backups(cluster_id, BackupObject::Keyring));
        let what = format!("the deleted cluster {} ({cluster_id})", store.name());
        Vault::new(store.backend.clone(), place, what, store.vault.keychain.clone())
    }

    pub async fn read<D: StoreDocument>(self, cluster_id: &str) -> Result<Option<D>> {
        let object = Object::Backups(cluster_id, BackupObject::Document(D::NAME));
        let kept = ClusterStore { vault: self.kept_vault(cluster_id).into(), ..self.store.clone() };
        kept.get_document(object, "put a copy of it back").await
    }

    /// Deletes the backups of every cluster that had this name, or `only` those of one. A backup's
    /// summary goes first, so that no half-deleted one looks whole, and the keys that open them last.
    pub async fn delete(self, lock: &Lock, only: Option<&str>) -> Result<()> {
        let (store, goes) = (self.store, |cluster_id: &str| only.is_none_or(|id| id == cluster_id));
        let empty = async |folder: String| {
            let names = store.backend.list(&store.key(&folder)).await?;
            for name in names.iter().filter(|name| !name.ends_with('/')) {
                store.delete_one(lock, &format!("{folder}{name}")).await?;
            }
            Ok::<_, Error>(())
        };
        lock.confirm().await?;
        for _ in 0..LISTINGS {
            let backups = stream::iter(self.names().await?.into_iter().filter(|it| goes(&it.0)))
                .map(async |(cluster_id, id)| {
                    let summary =
                        Object::Backups(&cluster_id, BackupObject::Summary { backup: &id });
                    store.delete_one(lock, &summary.path()).await?;
                    empty(format!("{}{id}/", backups_folder(&cluster_id))).await
                });
            backups.buffer_unordered(PARALLEL_REQUESTS).try_collect::<()>().await?;
        }
        for _ in 0..LISTINGS {
            for cluster_id in self.cluster_ids().await?.iter().filter(|id| goes(id)) {
                empty(backups_folder(cluster_id)).await?;
            }
        }
        match store.place {
            Some(_) => store.backend.remove_if_unused().await?,
            None => lock.tidy_up_after_release(&store.backend),
        }
        Ok(())
    }
}
