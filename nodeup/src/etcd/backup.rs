//! Takes backups, on schedule and on request, and prunes them. The control plane whose member of
//! `main` leads does it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use nodeup_bundle::{
    Backup, BackupAnswer, BackupPolicy, BackupRequest, ControlPlane, EtcdMember, MAIN_ETCD,
    Snapshot, decode, encode,
};
use serde::de::DeserializeOwned;

use super::backup_id::BackupId;
use super::retention::{self, State};
use super::{Client, Monitor, snapshot};
use crate::store::Store;
use crate::{http, log};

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
        }
    }

    pub fn run(&mut self, policy: &BackupPolicy) -> Result<()> {
        if !Client::new(self.plane, self.main()?)?.status()?.leads() {
            self.leads_since = None;
            self.monitor.note_backup_due(None);
            self.monitor.note_backup_failure(None);
            return Ok(());
        }
        let since = *self.leads_since.get_or_insert_with(now);
        self.monitor.note_backup_due(Some(self.due(policy).max(since)));
        let outcome = self.lead(policy);
        self.monitor.note_backup_due(Some(self.due(policy).max(since)));
        self.monitor.note_backup_failure(outcome.as_ref().err().map(|it| format!("{it:#}")));
        outcome
    }

    /// When the next scheduled backup is to be taken.
    fn due(&self, policy: &BackupPolicy) -> i64 {
        let interval = i64::from(policy.interval_seconds);
        self.newest.map_or(self.started + interval.min(FIRST_AFTER), |time| time + interval)
    }

    fn lead(&mut self, policy: &BackupPolicy) -> Result<()> {
        self.answer_request()?;
        if let Some((_, why)) = self.failure.as_ref().filter(|it| now() < it.0 + RETRY_AFTER) {
            anyhow::bail!("{why}");
        }
        let outcome = self.keep_schedule(policy);
        self.failure = outcome.as_ref().err().map(|error| (now(), format!("{error:#}")));
        outcome
    }

    fn answer_request(&self) -> Result<()> {
        let Some(BackupRequest { nonce }) = self.read(BackupRequest::OBJECT)? else {
            return Ok(());
        };
        if self.read(BackupAnswer::OBJECT)?.is_some_and(|it: BackupAnswer| it.nonce == nonce) {
            return Ok(());
        }
        let outcome = self.take(true).inspect_err(log::error);
        let outcome = outcome.map(|id| id.to_string()).map_err(|error| format!("{error:#}"));
        let answer = encode(&BackupAnswer { nonce, outcome })?;
        self.store.write(&self.path(BackupAnswer::OBJECT), &answer)
    }

    fn keep_schedule(&mut self, policy: &BackupPolicy) -> Result<()> {
        if now() < self.due(policy) {
            return Ok(());
        }
        // Another member may have led meanwhile. One whose clock ran ahead must not stop the schedule.
        let objects = self.store.list(&self.plane.store.backups_path)?;
        let mut backups = states(&objects);
        let past = backups.iter().filter(|(id, _)| !id.is_manual && id.time <= now());
        let whole = past.filter(|(_, state)| **state != State::Incomplete);
        self.newest = whole.map(|(id, _)| id.time).chain(self.newest).max();
        if now() < self.due(policy) {
            return Ok(());
        }
        let id = self.take(false)?;
        self.newest = Some(id.time);
        backups.insert(id, State::Whole);
        for id in retention::surplus(&backups, now(), policy.retention_days) {
            self.remove(id, backups[&id], &objects).context("cannot prune the backups")?;
        }
        Ok(())
    }

    fn take(&self, is_manual: bool) -> Result<BackupId> {
        let id = BackupId { time: now(), is_manual };
        let main = Client::new(self.plane, self.main()?)?;
        let before = BTreeSet::from_iter(main.names_in(NODE_KEYS)?);
        let mut etcd = BTreeMap::new();
        for member in &self.plane.etcd {
            let name = &member.cluster;
            match self.upload(id, member).context(format!("cannot back up etcd {name}")) {
                Ok(snapshot) => drop(etcd.insert(name.clone(), snapshot)),
                // A backup is kept even if the snapshot of events fails.
                Err(error) if name != MAIN_ETCD => log::error(&error),
                Err(error) => return Err(error),
            }
        }
        // A Node that was there before and after is in the snapshot.
        let nodes = &before & &BTreeSet::from_iter(main.names_in(NODE_KEYS)?);
        let kubernetes_version = self.plane.kubernetes_version.clone();
        let backup = Backup { time: id.time, is_manual, kubernetes_version, etcd, nodes };
        self.store.write(&self.path(&format!("{id}/{}", Backup::OBJECT)), &encode(&backup)?)?;
        log::info(format_args!("took backup {id}"));
        // The backup is whole without it.
        let noted = self.store.write(&self.path(Backup::LATEST), &encode(&id.to_string())?);
        noted.unwrap_or_else(|error| log::error(&error));
        Ok(id)
    }

    fn upload(&self, id: BackupId, member: &EtcdMember) -> Result<Snapshot> {
        let client = Client::new(self.plane, member)?;
        client.voters_if_healthy()?;
        let status = client.status()?;
        let outcome = (|| {
            let packed = snapshot::pack(client.snapshot()?, File::create(&self.scratch)?)?;
            let path = self.path(&format!("{id}/{}", Snapshot::object(&member.cluster)));
            self.store.upload(&path, &self.scratch).map(|()| packed)
        })();
        // If this fails, the next snapshot overwrites the file.
        let _ = fs::remove_file(&self.scratch);
        let snapshot::Packed { size, sha256, database_size } = outcome?;
        let revision = status.header.revision.parse().context("etcd names no revision")?;
        Ok(Snapshot { etcd_version: status.version, revision, database_size, size, sha256 })
    }

    /// `backup.json` is deleted first, so that half a backup never looks whole.
    fn remove(&self, id: BackupId, listed: State, objects: &[String]) -> Result<()> {
        let record = format!("{id}/{}", Backup::OBJECT);
        // A listing may be stale, so the object that would protect this backup is read directly.
        let unseen = if listed == State::Incomplete { Backup::OBJECT } else { Backup::HOLD };
        if listed != State::Held && self.fetch(&format!("{id}/{unseen}"))?.is_some() {
            return Ok(());
        }
        let folder = format!("{id}/");
        let rest = objects.iter().filter(|name| name.starts_with(&folder) && **name != record);
        [&record].into_iter().chain(rest).try_for_each(|name| self.store.delete(&self.path(name)))
    }

    fn main(&self) -> Result<&'a EtcdMember> {
        let main = self.plane.etcd.iter().find(|member| member.cluster == MAIN_ETCD);
        main.context("there is no etcd cluster main")
    }

    fn path(&self, object: &str) -> String {
        format!("{}{object}", self.plane.store.backups_path)
    }

    fn fetch(&self, object: &str) -> Result<Option<Vec<u8>>> {
        http::unless_status(404, self.store.read(&self.path(object)))
    }

    /// A damaged request or answer counts as none, so that it cannot stop the schedule.
    fn read<T: DeserializeOwned>(&self, object: &str) -> Result<Option<T>> {
        Ok(self.fetch(object)?.and_then(|bytes| decode(&bytes).ok()))
    }
}

/// What someone else has put among the backups is left out, and so left alone.
fn states(objects: &[String]) -> BTreeMap<BackupId, State> {
    let names: BTreeSet<(&str, &str)> =
        objects.iter().filter_map(|it| it.split_once('/')).collect();
    let state =
        |folder| match [Backup::OBJECT, Backup::HOLD].map(|it| names.contains(&(folder, it))) {
            [false, _] => State::Incomplete,
            [true, false] => State::Whole,
            [true, true] => State::Held,
        };
    names
        .iter()
        .filter_map(|(folder, _)| Some((BackupId::parse(folder)?, state(*folder))))
        .collect()
}
