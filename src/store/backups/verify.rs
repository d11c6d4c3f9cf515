//! Checks a backup before anything is discarded for it, and finds the key that opens it.

use std::io::{self, Write};

use aws_lc_rs::digest::{self, SHA256};
use nodeup_bundle::{Opener, Sealed, SealingKey, Snapshot};

use super::{Backups, StoredBackup};
use crate::error::{Error, ErrorKind, Result};
use crate::store::layout::BackupObject;
use crate::store::{ClusterStore, Lock, Object};

/// A snapshot is read in parts, to bound both the memory and the time of each request.
const PART: u64 = 32 << 20;

impl Backups<'_> {
    /// Reads every snapshot to its end, and checks its size, its hash and its seal.
    pub async fn verify(self, backup: &StoredBackup) -> Result<()> {
        let key = match &backup.record.state_key {
            Some(id) => Some(self.key_of(backup, id).await?),
            None => None,
        };
        for (etcd, snapshot) in &backup.record.etcd {
            let object = BackupObject::Snapshot { backup: &backup.id, etcd };
            let place = self.store.key_of(Object::Backups(&backup.cluster_id, object));
            let Some(fault) = self.fault_of(&place, snapshot, key.as_ref()).await? else {
                continue;
            };
            let how = if key.is_some() { "damaged or forged" } else { "damaged" };
            return Err(Error::new(format!("backup {} is {how}", backup.id))
                .detail(format!("{} {fault}", self.store.backend.url(&place)))
                .hint(format!("choose another:  kopstack get backups {}", self.store.name())));
        }
        Ok(())
    }

    async fn fault_of(
        self,
        place: &str,
        snapshot: &Snapshot,
        key: Option<&SealingKey>,
    ) -> Result<Option<String>> {
        let mut opener = key.map(|key| Opener::new(&key.secret, Sealed::SNAPSHOT, io::sink()));
        let (mut hash, mut size, mut is_genuine) = (digest::Context::new(&SHA256), 0, true);
        loop {
            let part = self.store.backend.get_part(place, size..size + PART).await?;
            hash.update(&part);
            let mut rest = &part[..];
            if size == 0 {
                is_genuine =
                    Sealed::read_head(&mut rest)?.map(|it| it.key) == key.map(|it| it.id.clone());
            }
            is_genuine &= opener.as_mut().is_none_or(|it| it.write_all(rest).is_ok());
            size += part.len() as u64;
            if part.len() as u64 != PART || size >= snapshot.size {
                break;
            }
        }
        is_genuine &= opener.is_none_or(|it| it.finish().is_ok());
        Ok(Some(match size {
            0 => "is missing".into(),
            _ if size != snapshot.size => format!("has {size} of {} bytes", snapshot.size),
            _ if hex::encode(hash.finish()) != snapshot.sha256 => "has another hash".into(),
            _ if !is_genuine => "is not sealed as its summary says".into(),
            _ => return Ok(None),
        }))
    }

    async fn key_of(self, backup: &StoredBackup, id: &str) -> Result<SealingKey> {
        if let Some(key) = self.store.vault.shared_key(id).await? {
            return Ok(key);
        }
        let kept = self.kept_vault(&backup.cluster_id);
        kept.shared_key(id).await?.ok_or_else(|| {
            Error::new(format!(
                "backup {} is sealed with a state key that no keyring holds",
                backup.id
            ))
            .hint(format!("choose another:  kopstack get backups {}", self.store.name()))
            .with_kind(ErrorKind::Forged)
        })
    }

    /// The key for a seed of the restore that is under way.
    pub async fn seed_key(self, id: &str) -> Result<SealingKey> {
        self.store.vault.shared_key(id).await?.ok_or_else(|| self.store.vault.missing())
    }

    /// Whether it, and any keys that lie with it, were written by someone who had a state key.
    pub async fn is_sealed(
        self,
        StoredBackup { cluster_id, record, .. }: &StoredBackup,
    ) -> Result<bool> {
        let Some(id) = &record.state_key else { return Ok(false) };
        if !self.store.exists(Object::Backups(cluster_id, BackupObject::Document("keys"))).await? {
            return Ok(self.store.vault.vouches_for(id));
        }
        let kept = self.kept_vault(cluster_id);
        kept.shared_key(id).await?;
        Ok(kept.vouches_for(id))
    }

    /// Whether the deleted cluster that took it was encrypted to the end.
    pub async fn is_of_encrypted_cluster(self, backup: &StoredBackup) -> Result<bool> {
        self.kept_vault(&backup.cluster_id).is_encrypted().await
    }

    /// Gives `state` the keys of the cluster that took it, since that one's may be deleted later.
    pub async fn hand_keys_to(
        self,
        state: &ClusterStore,
        lock: &Lock,
        backup: &StoredBackup,
    ) -> Result<()> {
        match &backup.record.state_key {
            Some(id) if state.vault.shared_key(id).await?.is_none() => {
                state.inherit_keys(lock, &self.kept_vault(&backup.cluster_id)).await
            }
            _ => Ok(()),
        }
    }
}
