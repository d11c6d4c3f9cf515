//! Carries a cluster's objects to another store as they are, and leaves a note in the old one.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use nodeup_bundle::{Backup, SEALED_FORMAT};
use serde::{Deserialize, Serialize};

use super::layout::{BackupObject, backups_folder};
use super::{ClusterStore, Lock, Object, PARALLEL_REQUESTS, StoreAddress};
use crate::error::{Error, ErrorKind, Result};
use crate::text::one_line;

/// It takes the place of the manifests. Its format keeps the first release out too.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Note {
    kind: String,
    format: u32,
    moved_to: StoreAddress,
}

impl Note {
    fn read(bytes: &[u8]) -> Option<StoreAddress> {
        serde_json::from_slice(bytes).ok().map(|note: Self| note.moved_to)
    }
}

impl ClusterStore {
    pub(super) fn refuse_moved(&self, manifests: &[u8]) -> Result<()> {
        let Some(to) = Note::read(manifests) else { return Ok(()) };
        let (name, url) = (self.name(), shell_words::quote(&one_line(&to.url)).into_owned());
        Err(Error::new(format!("cluster {name} has moved to {}", one_line(&to.to_string())))
            .hint(format!("use it there:  export KOPS_STATE_STORE={url}"))
            .hint(format!("to finish the move:  kopstack move cluster {name} --to {url} --yes"))
            .with_kind(ErrorKind::Moved))
    }

    pub async fn moved_to(&self) -> Result<Option<StoreAddress>> {
        Ok(self.get_stored(Object::Manifests).await?.and_then(|bytes| Note::read(&bytes)))
    }

    /// The last write commits the move. Until then the old store is the cluster's own.
    pub async fn move_to(&self, lock: &Lock, (to, their_lock): (&Self, &Lock)) -> Result<()> {
        let last = self.load().await?.map_or(0, |it| it.revision);
        let mut paths = self.all_objects().await?;
        paths.extend((1..=last).map(|number| Object::Revision(number).path()));
        // These belong to servers that boot from the old store, and to its control planes.
        paths.retain(|it| {
            !it.starts_with(&Object::Bundle("").path()) && super::removal::is_in_own_folder(it)
        });
        their_lock.confirm().await?;
        to.delete_one(their_lock, &Object::Keyring.path()).await?;
        paths.insert(Object::Keyring.path());
        let copies = stream::iter(&paths).map(|path| self.copy(path, (to, their_lock)));
        copies.buffer_unordered(PARALLEL_REQUESTS).try_collect::<()>().await?;
        for object in [Object::Manifests, Object::Index] {
            self.copy(&object.path(), (to, their_lock)).await?;
        }
        to.vault.forget();
        let note =
            Note { kind: "moved".into(), format: SEALED_FORMAT, moved_to: to.address().await? };
        their_lock.confirm().await?;
        lock.confirm().await?;
        *lock.ledger.lock().await = None;
        self.put(lock, self.encode(Object::Manifests, serde_json::to_vec_pretty(&note)?)).await
    }

    async fn copy(&self, path: &str, (to, lock): (&Self, &Lock)) -> Result<()> {
        match self.backend.get(&self.key(path)).await? {
            Some(bytes) => to.put(lock, to.encode_copy(path, bytes)).await,
            None => Ok(()),
        }
    }

    /// Copies the whole backups that the other store lacks, and the keys that lie with them.
    /// Returns the paths of all that is now in both, each summary before its snapshots.
    pub async fn copy_backups(&self, cluster_id: &str, to: (&Self, &Lock)) -> Result<Vec<String>> {
        let (mut paths, mut ids) = (Vec::new(), BTreeSet::from([cluster_id.to_owned()]));
        for (owner, id) in &self.backups().all_names(cluster_id).await? {
            let Ok(Some(backup)) = self.backups().get(owner, id).await else { continue };
            let folder = format!("{}{id}/", backups_folder(owner));
            let snapshots = backup.record.etcd.keys().map(|it| nodeup_bundle::Snapshot::object(it));
            let names = snapshots.chain([Backup::HOLD, Backup::OBJECT].map(String::from));
            let objects = Vec::from_iter(names.map(|name| format!("{folder}{name}")));
            if !to.0.exists(Object::Backups(owner, BackupObject::Summary { backup: id })).await? {
                // One at a time, since each is held in memory.
                for path in &objects {
                    self.copy(path, to).await?;
                }
            }
            paths.extend(objects.into_iter().rev());
            ids.insert(owner.clone());
        }
        for owner in &ids {
            for object in [BackupObject::Keyring, BackupObject::Document("keys")] {
                paths.push(Object::Backups(owner, object).path());
                self.copy(&Object::Backups(owner, object).path(), to).await?;
            }
            // Each store has an index of its own.
            paths.push(Object::Backups(owner, BackupObject::Index).path());
        }
        Ok(paths)
    }

    /// Deletes what has been carried over. The settings stay for control planes that still follow them.
    pub async fn clear_after_move(
        &self,
        lock: &Lock,
        backups: &[String],
        (cluster_id, is_followed): (&str, bool),
    ) -> Result<()> {
        let mut paths = self.all_objects().await?;
        paths.insert(Object::Keyring.path());
        let is_in_use = |path: &String| {
            let used = [Object::Published, Object::Bundle(""), Object::Nodeup { sha256: "" }];
            used.iter().any(|it| path.starts_with(&it.path()))
        };
        match is_followed {
            true => paths.retain(|path| !is_in_use(path)),
            false => {
                paths.extend(Object::messages(cluster_id).chain([Object::Index]).map(Object::path))
            }
        }
        lock.confirm().await?;
        self.delete_all(lock, &paths).await?;
        self.vault.forget();
        for path in backups {
            self.delete_one(lock, path).await?;
        }
        Ok(())
    }
}
