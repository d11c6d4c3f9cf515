//! A restore is an update whose pins name a backup, and the servers and volumes to discard. Once
//! they are stored, it must be finished or cancelled before anything else is changed.

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Decision, Snapshot, UpdateInputs};
use crate::bootstrap::{Restore, SecretKind, Secrets, SeedPin};
use crate::engine::{Found, Observed, Plan, Resource, Step, Task};
use crate::error::{Error, Result};
use crate::guards::restore::nothing_lost;
use crate::model::{AppliedState, ApplyStatus, BeforeRestore, Pins};
use crate::pki::Keys;
use crate::resources::{ClusterKeys, Server, Volume};
use crate::spec::Role;
use crate::store::{StoreDocument, StoredBackup};

/// A restore sets etcd's revision to the time, at this many revisions a second. No cluster writes
/// that fast, so the revision never goes back, whichever backup is restored.
const REVISIONS_PER_SECOND: u64 = 10_000;
/// For a clock that is behind.
const LEAST_BUMP: u64 = 1_000_000;
/// How far the clock that dated a backup may have been ahead.
const CLOCK_MARGIN_SECONDS: i64 = 3600;

/// What a deleted cluster leaves with its backups: without these, their Secrets cannot be read.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptKeys {
    pub keys: Keys,
    pub encryption_config: Option<Value>,
}

impl StoreDocument for KeptKeys {
    const NAME: &str = "keys";
    const FORMAT: u32 = Keys::FORMAT;

    fn format(&self) -> u32 {
        self.keys.format()
    }
}

/// The id of the cluster whose backup an update restores, if it restores one.
pub fn restored_cluster<'a>(pins: &'a Pins, asked: Option<&'a StoredBackup>) -> Option<&'a str> {
    let begun = pins.unfinished_restore().filter(|it| asked.is_none_or(|new| new.id == it.backup));
    begun.map(|it| &*it.cluster_id).or(asked.map(|it| &*it.cluster_id))
}

/// The pins with the restore that is asked for, unless that one is under way already.
pub fn pin(
    Snapshot { applied, observed, .. }: &Snapshot,
    asked: Option<&StoredBackup>,
    version: &Version,
    now: Timestamp,
) -> Result<Pins> {
    let mut pins = applied.pins.clone();
    if let Some(StoredBackup { cluster_id, id, record, place }) = asked
        && pins.unfinished_restore().is_none_or(|begun| begun.backup != *id)
    {
        let must_go = |server: &<Server as Resource>::Details| {
            // A kubelet registers only once, and must not be newer than the API server.
            !record.nodes.contains(server.node_name())
                || server.kubernetes_version().is_some_and(|it| it.minor > version.minor)
        };
        let goes = |item: &&Observed| match item.details::<Server>() {
            Some(server) if server.role() == Some(Role::Node) => must_go(server),
            Some(server) => server.role() == Some(Role::ControlPlane),
            None => item.key.kind == Volume::KIND,
        };
        let time = now.as_second().unsigned_abs();
        let seeds = record.etcd.iter().map(|(etcd, snapshot)| {
            let bump = (time * REVISIONS_PER_SECOND).saturating_sub(snapshot.revision);
            let sha256 = snapshot.sha256.clone();
            (etcd.clone(), SeedPin { sha256, revision_bump: bump.max(LEAST_BUMP) })
        });
        pins.restore = Some(Restore {
            cluster_id: cluster_id.clone(),
            backup: id.clone(),
            place: place.clone(),
            state_key: record.state_key.clone(),
            kubernetes_version: record.kubernetes_version.parse()?,
            time,
            seeds: seeds.collect(),
            discard: Some(observed.iter().filter(goes).map(|item| item.id.clone()).collect()),
        });
    }
    Ok(pins)
}

/// What a restore notes with its first write, so that it can be cancelled.
pub fn before(applied: &AppliedState, observed: &[Observed]) -> BeforeRestore {
    let volumes = observed.iter().filter(|item| item.key.kind == Volume::KIND);
    applied.before_restore().unwrap_or_else(|| BeforeRestore {
        volumes: volumes.map(|item| item.id.clone()).collect(),
        restore: applied.pins.restore.clone(),
        versions: applied.versions.clone(),
        interim: applied.interim.clone(),
    })
}

/// First comes all that the new servers need and that harms nothing. Then the control planes go,
/// which an update can bring back; then the workers; and only then etcd's data.
pub fn order(plan: &mut Plan) {
    let launches =
        |task: &Task| task.key.kind == Server::KIND && matches!(task.step, Step::Create(_));
    let deletes = |task: &Task, kind: &str, role: Option<Role>| {
        matches!(&task.step, Step::Delete(found)
            if found.key.kind == kind && found.details::<Server>().and_then(|it| it.role()) == role)
    };
    plan.postpone(|task| deletes(task, Volume::KIND, None), launches);
    for role in [Role::Node, Role::ControlPlane] {
        plan.postpone(|task| deletes(task, Server::KIND, Some(role)), launches);
    }
}

/// Only the store changes. The next update makes the servers that the restore has deleted.
pub fn cancel(Snapshot { owner, applied, observed, .. }: &Snapshot) -> Result<Decision> {
    let name = &owner.cluster;
    let (Some(restore), Some(before)) =
        (applied.pins.unfinished_restore(), applied.before_restore())
    else {
        return Err(Error::new(format!("cluster {name} has no unfinished restore"))
            .hint(format!("to see whether it lacks anything:  kopstack update cluster {name}")));
    };
    nothing_lost(name, restore, &before.volumes, observed)?;
    let BeforeRestore { restore: earlier, versions, interim, .. } = before;
    let state = AppliedState {
        status: ApplyStatus::Partial,
        pins: Pins { restore: earlier, ..applied.pins.clone() },
        versions,
        interim,
        before_restore: None,
        ..applied.clone()
    };
    let observed = observed.iter().filter(|item| restore.discards(&item.id)).cloned().collect();
    Ok(Decision { state: Some(state), observed, ..Decision::default() })
}

/// The keys that a backup needs, where the cluster's are not those already.
pub struct Inheritance {
    pub keys: Keys,
    pub secrets: Secrets,
}

impl Inheritance {
    /// Secrets were rewritten before a key was distrusted, so only a backup from before needs it.
    pub fn find(
        snapshot: &Snapshot,
        read: &UpdateInputs,
        (restore, backup): (&Restore, Option<&StoredBackup>),
    ) -> Result<Option<Self>> {
        let own = snapshot.observed.iter().find_map(Observed::details::<ClusterKeys>);
        let inherited = Self::of_deleted_cluster(snapshot, read, restore, own)?;
        let is_inherited = inherited.is_some();
        let own = own.map(|keys| Self { keys: keys.clone(), secrets: snapshot.secrets.clone() });
        let Some(mut found) = inherited.or(own) else { return Ok(None) };
        let time = backup.map_or(0, |it| it.record.time.saturating_sub(CLOCK_MARGIN_SECONDS));
        let trusted = found
            .keys
            .trust_encryption_keys_since(Timestamp::from_second(time).unwrap_or_default())?;
        Ok((is_inherited || !trusted.is_empty()).then_some(found))
    }

    /// For a cluster that has no keys yet.
    fn of_deleted_cluster(
        snapshot: &Snapshot,
        read: &UpdateInputs,
        restore: &Restore,
        own: Option<&Keys>,
    ) -> Result<Option<Self>> {
        if own.is_some() && restore.cluster_id == snapshot.owner.id {
            return Ok(None);
        }
        let (name, backup) = (&snapshot.owner.cluster, &restore.backup);
        let kept = read.kept_keys.as_ref().ok_or_else(|| {
            Error::new(format!("the keys of backup {backup} are not in the state store"))
                .detail(format!("{}{}/keys.json is missing", read.backups_url, restore.cluster_id))
                .hint("put a copy of it back: the backup's Secrets cannot be read without it")
                .hint(
                    "if that cluster's state store was lost, restore into an empty one with --from",
                )
        })?;
        match own {
            Some(own) if own.can_read_secrets_of(&kept.keys) => return Ok(None),
            Some(_) => {
                return Err(Error::new(format!("backup {backup} is of an earlier cluster {name}"))
                    .detail("this one has keys of its own, which cannot read the backup's Secrets")
                    .hint(format!("save its spec:  kopstack get all {name} -o yaml >spec.yaml"))
                    .hint("then `delete cluster`, `create -f spec.yaml`, and restore before any update"));
            }
            None => {}
        }
        let mut secrets = snapshot.secrets.clone();
        if let Some(config) = kept.encryption_config.clone() {
            secrets.given.entry(SecretKind::EncryptionConfig).or_insert(config);
        }
        Ok(Some(Self { keys: kept.keys.clone(), secrets }))
    }

    /// Lets the plan see the keys as they will be once they are stored.
    pub fn as_observed(&self) -> Observed {
        let resource = ClusterKeys { etcd_clusters: Vec::new() };
        let name = resource.name();
        Observed::new::<ClusterKeys>(Found::new(name, name, self.keys.clone()))
    }
}
