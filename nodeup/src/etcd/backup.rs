//! Takes backups, on schedule and on request, and prunes them. The control plane whose member of
//! `main` leads does it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use nodeup_bundle::{
    Backup, BackupAnswer, BackupPolicy, BackupRequest, BackupState, BackupStore, ControlPlane,
    EtcdMember, MAIN_ETCD, Snapshot, UploadForm, encode,
};

use super::backup_folder::Folder;
use super::backup_id::BackupId;
use super::{Client, Monitor, snapshot};
use crate::log;
use crate::store::Store;

/// A new cluster gets its first backup after its interval, or after this if that is sooner.
const FIRST_AFTER: i64 = 15 * 60;
/// A snapshot is heavy, so a failed one is not tried again at once.
const RETRY_AFTER: i64 = 60;
const NODE_KEYS: &str = "/registry/minions";

pub struct Backups<'a> {
    plane: &'a ControlPlane,
    store: &'a Store<'a>,
    monitor: &'a Monitor,
    /// Holds a snapshot until it is uploaded.
    scratch: PathBuf,
    started: i64,
    leads_since: Option<i64>,
    /// The time of the newest backup, as far as the store has been asked.
    newest: Option<i64>,
    failure: Option<(i64, String)>,
    has_listed: bool,
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

impl<'a> Backups<'a> {
    pub fn new(
        plane: &'a ControlPlane,
        store: &'a Store<'a>,
        monitor: &'a Monitor,
        scratch: PathBuf,
    ) -> Self {
        Self {
            plane,
            store,
            monitor,
            scratch,
            leads_since: None,
            started: now(),
            newest: None,
            failure: None,
            has_listed: false,
        }
    }

    pub fn run(
        &mut self,
        policy: &BackupPolicy,
        form: Option<&UploadForm>,
        elsewhere: Option<&BackupStore>,
    ) -> Result<()> {
        if !Client::new(self.plane, self.main()?)?.status()?.leads() {
            self.leads_since = None;
            self.monitor.note_backup_due(None);
            self.monitor.note_backup_failure(None);
            return Ok(());
        }
        let since = *self.leads_since.get_or_insert_with(now);
        self.monitor.note_backup_due(Some(self.due(policy).max(since)));
        let outcome = self.lead(policy, form, elsewhere);
        self.monitor.note_backup_due(Some(self.due(policy).max(since)));
        self.monitor.note_backup_failure(outcome.as_ref().err().map(|it| format!("{it:#}")));
        outcome
    }

    /// When the next scheduled backup is to be taken.
    fn due(&self, policy: &BackupPolicy) -> i64 {
        let interval = i64::from(policy.interval_seconds);
        self.newest.map_or(self.started + interval.min(FIRST_AFTER), |time| time + interval)
    }

    fn lead(
        &mut self,
        policy: &BackupPolicy,
        form: Option<&UploadForm>,
        elsewhere: Option<&BackupStore>,
    ) -> Result<()> {
        let own = Folder { store: self.store, path: &self.plane.store.backups_path, form };
        let s3 = elsewhere.and_then(|it| it.s3.as_ref()).map(|it| self.store.in_s3(it));
        let store = s3.as_ref().unwrap_or(self.store);
        let folder = elsewhere.map_or(own, |it| Folder {
            store,
            path: &it.path,
            form: it.upload_form.as_ref(),
        });
        self.answer_request(own, folder)?;
        if let Some((_, why)) = self.failure.as_ref().filter(|it| now() < it.0 + RETRY_AFTER) {
            anyhow::bail!("{why}");
        }
        let outcome = self.keep_schedule(policy, folder);
        self.failure = outcome.as_ref().err().map(|error| (now(), format!("{error:#}")));
        outcome
    }

    /// The request and the answer are in the state store, wherever the backup goes.
    fn answer_request(&self, own: Folder<'_>, folder: Folder<'_>) -> Result<()> {
        let Some(BackupRequest { nonce }) = own.read(BackupRequest::OBJECT)? else {
            return Ok(());
        };
        if own.read(BackupAnswer::OBJECT)?.is_some_and(|it: BackupAnswer| it.nonce == nonce) {
            return Ok(());
        }
        let outcome = self.take(true, folder).inspect_err(log::error);
        let outcome = outcome.map(|id| id.to_string()).map_err(|error| format!("{error:#}"));
        own.write(BackupAnswer::OBJECT, &encode(&BackupAnswer { nonce, outcome })?)
    }

    fn keep_schedule(&mut self, policy: &BackupPolicy, folder: Folder<'_>) -> Result<()> {
        if now() < self.due(policy) {
            return Ok(());
        }
        if !self.has_listed {
            folder.add_listed()?;
            self.has_listed = true;
        }
        // Another member may have led meanwhile. One whose clock ran ahead must not stop the schedule.
        let backups = folder.backups()?;
        let past = backups.iter().filter(|(id, _)| !id.is_manual && id.time <= now());
        let whole = past.filter(|(_, state)| **state != BackupState::Incomplete);
        self.newest = whole.map(|(id, _)| id.time).chain(self.newest).max();
        if now() < self.due(policy) {
            return Ok(());
        }
        self.newest = Some(self.take(false, folder)?.time);
        folder.prune(now(), policy.retention_days).context("cannot prune the backups")
    }

    fn take(&self, is_manual: bool, folder: Folder<'_>) -> Result<BackupId> {
        let id = BackupId { time: now(), is_manual };
        let main = Client::new(self.plane, self.main()?)?;
        let before = BTreeSet::from_iter(main.names_in(NODE_KEYS)?);
        // So that what a crash leaves of it is pruned.
        folder.note(id, Some(BackupState::Incomplete))?;
        let mut etcd = BTreeMap::new();
        for member in &self.plane.etcd {
            let name = &member.cluster;
            match self.upload(id, member, folder).context(format!("cannot back up etcd {name}")) {
                Ok(snapshot) => drop(etcd.insert(name.clone(), snapshot)),
                // A backup is kept even if the snapshot of events fails.
                Err(error) if name != MAIN_ETCD => log::error(&error),
                Err(error) => return Err(error),
            }
        }
        // A Node that was there before and after is in the snapshot.
        let nodes = &before & &BTreeSet::from_iter(main.names_in(NODE_KEYS)?);
        let kubernetes_version = self.plane.kubernetes_version.clone();
        let state_key = self.plane.store.keys.own.as_ref().map(|it| it.id.clone());
        let backup =
            Backup { time: id.time, is_manual, kubernetes_version, etcd, nodes, state_key };
        folder.write(&format!("{id}/{}", Backup::OBJECT), &backup.encode()?)?;
        log::info(format_args!("took backup {id}"));
        // The backup is whole without these.
        let noted = folder.write(Backup::LATEST, &encode(&id.to_string())?);
        noted
            .and(folder.note(id, Some(BackupState::Whole)))
            .unwrap_or_else(|error| log::error(&error));
        Ok(id)
    }

    fn upload(&self, id: BackupId, member: &EtcdMember, folder: Folder<'_>) -> Result<Snapshot> {
        let client = Client::new(self.plane, member)?;
        client.voters_if_healthy()?;
        let status = client.status()?;
        let outcome = (|| {
            let key = self.plane.store.keys.own.as_ref();
            let packed = snapshot::pack(client.snapshot()?, key, File::create(&self.scratch)?)?;
            let object = format!("{id}/{}", Snapshot::object(&member.cluster));
            folder.upload(&object, &self.scratch).map(|()| packed)
        })();
        // If this fails, the next snapshot overwrites the file.
        let _ = fs::remove_file(&self.scratch);
        let snapshot::Packed { size, sha256, database_size } = outcome?;
        let revision = status.header.revision.parse().context("etcd names no revision")?;
        Ok(Snapshot { etcd_version: status.version, revision, database_size, size, sha256 })
    }

    fn main(&self) -> Result<&'a EtcdMember> {
        let main = self.plane.etcd.iter().find(|member| member.cluster == MAIN_ETCD);
        main.context("there is no etcd cluster main")
    }
}
