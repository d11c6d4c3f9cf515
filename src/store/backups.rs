//! etcd's backups, which control planes write to `backups/<cluster id>/<backup id>/`. They outlive
//! the cluster, so one name can have those of several ids.

use aws_lc_rs::digest::{self, SHA256};
use futures::{StreamExt, TryStreamExt, stream};
use nodeup_bundle::{Backup, BackupAnswer, BackupRequest, Report, Snapshot};
use serde::de::DeserializeOwned;

use super::{ClusterStore, Document, Lock, PARALLEL_REQUESTS, envelope};
use crate::error::{Error, Result};

const BACKUPS: &str = "backups/";
/// A snapshot is read in parts, to bound both the memory and the time of each request.
const PART: u64 = 32 << 20;

#[derive(Clone)]
pub struct StoredBackup {
    pub cluster_id: String,
    pub id: String,
    pub record: Backup,
}

/// Below the cluster's own folder.
fn backups_folder(cluster_id: &str) -> String {
    format!("{BACKUPS}{cluster_id}/")
}

fn backup_object(cluster_id: &str, backup: &str, object: &str) -> String {
    format!("{}{backup}/{object}", backups_folder(cluster_id))
}

/// By these the CLI and the control planes talk. Unlike the backups, they end with the cluster.
pub(super) fn request_objects(cluster_id: &str) -> [String; 3] {
    [BackupRequest::OBJECT, BackupAnswer::OBJECT, Report::ALARM_OBJECT]
        .map(|object| backups_folder(cluster_id) + object)
}

fn kept_object<D: Document>(cluster_id: &str) -> String {
    format!("{}{}.json", backups_folder(cluster_id), D::NAME)
}

impl ClusterStore {
    pub fn backups_url(&self) -> String {
        self.backend.url(&self.key(BACKUPS))
    }

    /// As a control plane names it.
    pub fn backups_path(&self, cluster_id: &str) -> Result<String> {
        self.served_path(&backups_folder(cluster_id))
    }

    pub fn snapshot_path(&self, cluster_id: &str, id: &str, etcd: &str) -> Result<String> {
        self.served_path(&backup_object(cluster_id, id, &Snapshot::object(etcd)))
    }

    /// kops keeps its own in `backups/etcd/`, which is no id.
    async fn ids_with_backups(&self) -> Result<Vec<String>> {
        let mut ids = self.folders_in(BACKUPS).await?;
        ids.retain(|id| id.chars().all(|c| c.is_ascii_hexdigit()));
        Ok(ids)
    }

    async fn folders_in(&self, folder: &str) -> Result<Vec<String>> {
        let listed = self.backend.list(&self.key(folder)).await?;
        Ok(listed.iter().filter_map(|name| name.strip_suffix('/')).map(String::from).collect())
    }

    /// Pairs of a cluster id and a backup id, oldest first. Some may be incomplete.
    pub async fn backup_names(&self) -> Result<Vec<(String, String)>> {
        let mut names = Vec::new();
        for cluster_id in self.ids_with_backups().await? {
            let ids = self.folders_in(&backups_folder(&cluster_id)).await?;
            names.extend(ids.into_iter().map(|id| (cluster_id.clone(), id)));
        }
        names.sort_by(|left, right| left.1.cmp(&right.1));
        Ok(names)
    }

    /// `None` if it is absent or incomplete.
    pub async fn backup(&self, cluster_id: &str, id: &str) -> Result<Option<StoredBackup>> {
        let record = self.decoded(&backup_object(cluster_id, id, Backup::OBJECT)).await?;
        Ok(record.map(|record| StoredBackup {
            cluster_id: cluster_id.into(),
            id: id.into(),
            record,
        }))
    }

    /// Oldest first. One that cannot be read hides no other.
    pub async fn backups(&self) -> Result<Vec<Result<StoredBackup>>> {
        let read = stream::iter(self.backup_names().await?)
            .map(async |(cluster_id, id)| self.backup(&cluster_id, &id).await.transpose());
        Ok(read.buffered(PARALLEL_REQUESTS).filter_map(async |found| found).collect().await)
    }

    /// Reads every byte of it.
    pub async fn verify_backup(&self, backup: &StoredBackup) -> Result<()> {
        for (etcd, snapshot) in &backup.record.etcd {
            let object = backup_object(&backup.cluster_id, &backup.id, &Snapshot::object(etcd));
            let key = self.key(&object);
            let (mut hash, mut size) = (digest::Context::new(&SHA256), 0);
            loop {
                let part = self.backend.get_part(&key, size..size + PART).await?;
                hash.update(&part);
                size += part.len() as u64;
                if part.len() as u64 != PART || size >= snapshot.size {
                    break;
                }
            }
            let fault = match size {
                0 => "is missing".into(),
                _ if size != snapshot.size => format!("has {size} of {} bytes", snapshot.size),
                _ if hex::encode(hash.finish()) != snapshot.sha256 => "has another hash".into(),
                _ => continue,
            };
            return Err(Error::new(format!("backup {} is damaged", backup.id))
                .detail(format!("{} {fault}", self.backend.url(&key)))
                .hint(format!("choose another:  kopstack get backups {}", self.name())));
        }
        Ok(())
    }

    /// Keeps the control planes from thinning it out.
    pub async fn hold_backup(&self, lock: &Lock, backup: &StoredBackup) -> Result<()> {
        let object = backup_object(&backup.cluster_id, &backup.id, Backup::HOLD);
        self.put_among_backups(lock, &object, Vec::new()).await
    }

    pub async fn request_backup(&self, lock: &Lock, cluster_id: &str, nonce: &str) -> Result<()> {
        let request = nodeup_bundle::encode(&BackupRequest { nonce: nonce.into() })?;
        let object = backups_folder(cluster_id) + BackupRequest::OBJECT;
        self.put_among_backups(lock, &object, request.into_bytes()).await
    }

    pub async fn withdraw_backup_request(&self, cluster_id: &str) -> Result<()> {
        self.backend.delete(&self.key(&(backups_folder(cluster_id) + BackupRequest::OBJECT))).await
    }

    /// To the latest request that got one.
    pub async fn backup_answer(&self, cluster_id: &str) -> Result<Option<BackupAnswer>> {
        let key = self.key(&(backups_folder(cluster_id) + BackupAnswer::OBJECT));
        Ok(self.backend.get(&key).await?.and_then(|bytes| nodeup_bundle::decode(&bytes).ok()))
    }

    /// The report that a control plane leaves here while etcd has an alarm.
    pub async fn alarm_report(&self, cluster_id: &str) -> Result<Option<Report>> {
        let key = self.key(&(backups_folder(cluster_id) + Report::ALARM_OBJECT));
        Ok(self.backend.get(&key).await?.and_then(|bytes| nodeup_bundle::decode(&bytes).ok()))
    }

    /// Even an incomplete one counts, and one that the listing does not show yet.
    pub async fn has_backups(&self, cluster_id: &str) -> Result<bool> {
        if !self.folders_in(&backups_folder(cluster_id)).await?.is_empty() {
            return Ok(true);
        }
        match self.backup_answer(cluster_id).await?.and_then(|answer| answer.outcome.ok()) {
            Some(id) => Ok(self.backup(cluster_id, &id).await?.is_some()),
            None => Ok(false),
        }
    }

    /// Leaves a document with this id's backups.
    pub async fn keep<D: Document>(&self, lock: &Lock, cluster_id: &str, kept: &D) -> Result<()> {
        self.put_among_backups(lock, &kept_object::<D>(cluster_id), envelope::seal(kept)?).await
    }

    pub async fn kept<D: Document>(&self, cluster_id: &str) -> Result<Option<D>> {
        let key = self.key(&kept_object::<D>(cluster_id));
        let (url, cure) = (self.backend.url(&key), "put a copy of it back");
        self.backend.get(&key).await?.map(|bytes| envelope::open(&bytes, &url, cure)).transpose()
    }

    /// Those of every cluster that had this name. What makes them usable goes last.
    pub async fn delete_backups(&self, lock: &Lock) -> Result<()> {
        let delete = async |key: String| {
            lock.check()?;
            self.backend.delete(&key).await
        };
        let empty = async |folder: String| {
            let mut names = self.backend.list(&folder).await?;
            names.sort_by_key(|name| name != Backup::OBJECT);
            for name in names.iter().filter(|name| !name.ends_with('/')) {
                delete(format!("{folder}{name}")).await?;
            }
            Ok::<_, Error>(())
        };
        lock.confirm().await?;
        let backups = stream::iter(self.backup_names().await?)
            .map(|(cluster_id, id)| empty(self.key(&backup_object(&cluster_id, &id, ""))));
        backups.buffer_unordered(PARALLEL_REQUESTS).try_collect::<()>().await?;
        for cluster_id in self.ids_with_backups().await? {
            empty(self.key(&backups_folder(&cluster_id))).await?;
        }
        lock.tidy_up_after_release(&self.backend);
        Ok(())
    }

    /// Whether anything is there for [`Self::delete_backups`].
    pub async fn keeps_backups(&self) -> Result<bool> {
        Ok(!self.ids_with_backups().await?.is_empty())
    }

    async fn put_among_backups(&self, lock: &Lock, object: &str, content: Vec<u8>) -> Result<()> {
        lock.confirm().await?;
        self.backend.put(&self.key(object), content).await
    }

    async fn decoded<T: DeserializeOwned>(&self, object: &str) -> Result<Option<T>> {
        let key = self.key(object);
        let decoded = self.backend.get(&key).await?.map(|bytes| nodeup_bundle::decode(&bytes));
        decoded.transpose().map_err(|error| {
            Error::new(format!("cannot read {}: {error}", self.backend.url(&key)))
                .hint("unless a newer kopstack wrote it, it is damaged: use another backup")
        })
    }
}
