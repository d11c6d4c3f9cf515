//! The folder that holds the cluster's backups. A listing of its container would show the key for
//! temporary URLs, so an index stands in for one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use anyhow::Result;
use nodeup_bundle::{
    Backup, BackupIndex, BackupState, MAIN_ETCD, Snapshot, UploadForm, decode, encode,
};
use serde::de::DeserializeOwned;

use super::backup_id::BackupId;
use super::retention;
use crate::http;
use crate::store::Store;

#[derive(Clone, Copy)]
pub struct Folder<'a> {
    pub store: &'a Store<'a>,
    /// It ends in `/`.
    pub path: &'a str,
    pub form: Option<&'a UploadForm>,
}

impl Folder<'_> {
    fn path(self, object: &str) -> String {
        format!("{}{object}", self.path)
    }

    fn fetch(self, object: &str) -> Result<Option<Vec<u8>>> {
        http::unless_status(404, self.store.read(&self.path(object)))
    }

    /// A damaged message counts as none, so that it cannot stop the schedule.
    pub fn read<T: DeserializeOwned>(self, object: &str) -> Result<Option<T>> {
        Ok(self.fetch(object)?.and_then(|bytes| decode(&bytes).ok()))
    }

    pub fn write(self, object: &str, content: &str) -> Result<()> {
        match self.form {
            Some(form) => self.store.post(form, object, content.as_bytes(), content.len() as u64),
            None => self.store.write(&self.path(object), content),
        }
    }

    pub fn upload(self, object: &str, file: &Path) -> Result<()> {
        match self.form {
            Some(form) => self.store.post(form, object, File::open(file)?, file.metadata()?.len()),
            None => self.store.upload(&self.path(object), file),
        }
    }

    pub fn delete(self, object: &str) -> Result<()> {
        self.store.delete(&self.path(object))
    }

    /// What someone else has put among the backups is left out, and so left alone.
    pub fn backups(self) -> Result<BTreeMap<BackupId, BackupState>> {
        let BackupIndex(all) = self.read(BackupIndex::OBJECT)?.unwrap_or_default();
        Ok(all.iter().filter_map(|(id, state)| Some((BackupId::parse(id)?, *state))).collect())
    }

    fn edit_index(self, edit: impl FnOnce(&mut BTreeMap<String, BackupState>)) -> Result<()> {
        let before: BackupIndex = self.read(BackupIndex::OBJECT)?.unwrap_or_default();
        let mut index = before.clone();
        edit(&mut index.0);
        if index == before { Ok(()) } else { self.write(BackupIndex::OBJECT, &encode(&index)?) }
    }

    /// No state takes it out of the index.
    pub fn note(self, id: BackupId, state: Option<BackupState>) -> Result<()> {
        self.edit_index(|index| {
            index.remove(&id.to_string());
            index.extend(state.map(|state| (id.to_string(), state)));
        })
    }

    /// The first release's nodeup kept no index. kopstack fills it before it forbids listings.
    pub fn add_listed(self) -> Result<()> {
        let objects = match self.store.list(self.path) {
            Err(error) if matches!(http::status_of(&error), Some(401 | 403)) => return Ok(()),
            objects => objects?,
        };
        let names = BTreeSet::from_iter(objects.iter().filter_map(|it| it.split_once('/')));
        self.edit_index(|index| {
            for (id, _) in &names {
                let is_whole = names.contains(&(*id, Backup::OBJECT));
                let state = if is_whole { BackupState::Whole } else { BackupState::Incomplete };
                index.entry((*id).into()).or_insert(state);
            }
        })
    }

    pub fn prune(self, now: i64, retention_days: u32) -> Result<()> {
        let backups = self.backups()?;
        for id in retention::surplus(&backups, now, retention_days) {
            // The index may be behind, so the object that would protect this backup is read.
            let unseen = match backups[&id] {
                BackupState::Incomplete => Some((Backup::OBJECT, BackupState::Whole)),
                BackupState::Whole => Some((Backup::HOLD, BackupState::Held)),
                BackupState::Held => None,
            };
            match unseen {
                Some((object, state)) if self.fetch(&format!("{id}/{object}"))?.is_some() => {
                    self.note(id, Some(state))?;
                }
                _ => self.remove(id)?,
            }
        }
        Ok(())
    }

    /// `backup.json` is deleted first, so that half a backup never looks whole.
    fn remove(self, id: BackupId) -> Result<()> {
        let [main, events] = [MAIN_ETCD, "events"].map(Snapshot::object);
        for object in [Backup::OBJECT, &main, &events, Backup::HOLD] {
            self.delete(&format!("{id}/{object}"))?;
        }
        self.note(id, None)
    }
}
