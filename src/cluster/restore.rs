//! A restore is an update whose pins name a backup, and the servers and volumes to discard. Once
//! they are stored, any update finishes it.

use jiff::Timestamp;
use secrecy::ExposeSecret;
use semver::Version;

use super::backups::KeptKeys;
use super::record::Record;
use super::{Scope, skew};
use crate::bootstrap::{SecretKind, Secrets};
use crate::error::{Error, Result};
use crate::model::{Pins, Restore, SeedPin};
use crate::pki::Keys;
use crate::resources::{ClusterKeys, Found, Observed, Resource, Server, Volume};
use crate::spec::Role;
use crate::store::{ClusterStore, Lock, Stored, StoredBackup};

/// A restore moves etcd's revision to the time, counted in these. No cluster writes that fast, so it
/// never goes back, whichever backups are restored in whichever order.
const REVISIONS_PER_SECOND: u64 = 10_000;
/// For a clock that is behind.
const LEAST_BUMP: u64 = 1_000_000;

/// Finds the backup that `--backup` names.
pub async fn choose_backup(
    store: &ClusterStore,
    stored: &Stored,
    id: &str,
) -> Result<StoredBackup> {
    let name = store.name();
    let record: Record = store.read().await?.unwrap_or_default();
    let mut candidates = store.backups().names().await?;
    match record.pins.unfinished_restore() {
        // The cluster that is being restored may have taken a later one already.
        Some(begun) if id == "latest" => {
            candidates = vec![(begun.cluster_id.clone(), begun.backup.clone())];
        }
        _ if id == "latest" => {}
        _ => {
            candidates.retain(|(_, listed)| listed == id);
            // The listing may lag.
            let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            candidates.extend(is_plain.then(|| (stored.id.clone(), id.into())));
        }
    }
    for (cluster_id, id) in candidates.iter().rev() {
        if let Some(backup) = store.backups().get(cluster_id, id).await? {
            return Ok(backup);
        }
    }
    Err(Error::new(format!("cluster {name} has no backup {id:?}"))
        .hint(format!("to list them:  kopstack get backups {name}")))
}

/// The pins with the restore that the scope asks for, unless that one is under way already.
pub fn pin(pins: &Pins, scope: &Scope, version: &Version, observed: &[Observed]) -> Result<Pins> {
    let mut pins = pins.clone();
    if let Some(StoredBackup { cluster_id, id, record }) = &scope.restore
        && pins.unfinished_restore().is_none_or(|begun| begun.backup != *id)
    {
        let is_stranger = |server: &<Server as Resource>::Details| {
            // A kubelet registers only once, and must not be newer than the API server.
            !record.nodes.contains(server.node_name())
                || server.kubernetes_version().is_some_and(|it| it.minor > version.minor)
        };
        let goes = |item: &&Observed| match item.details::<Server>() {
            Some(server) if server.role() == Some(Role::Node) => is_stranger(server),
            Some(server) => server.role() == Some(Role::ControlPlane),
            None => item.key.kind == Volume::KIND,
        };
        let time = Timestamp::now().as_second().unsigned_abs();
        let seeds = record.etcd.iter().map(|(etcd, snapshot)| {
            let bump = (time * REVISIONS_PER_SECOND).saturating_sub(snapshot.revision);
            let sha256 = snapshot.sha256.clone();
            (etcd.clone(), SeedPin { sha256, revision_bump: bump.max(LEAST_BUMP) })
        });
        pins.restore = Some(Restore {
            cluster_id: cluster_id.clone(),
            backup: id.clone(),
            kubernetes_version: record.kubernetes_version.parse()?,
            time,
            seeds: seeds.collect(),
            discard: Some(observed.iter().filter(goes).map(|item| item.id.clone()).collect()),
        });
    }
    Ok(pins)
}

/// Takes the place of the guards on version skew and on etcd's members.
pub fn check(restore: &Restore, scope: &Scope, version: &Version) -> Result<()> {
    let Restore { backup, kubernetes_version: taken_with, .. } = restore;
    if !scope.is_whole() {
        return Err(Error::new(format!("the restore of backup {backup} is unfinished"))
            .hint(format!("finish it first:  kopstack restore cluster --backup {backup} --yes")));
    }
    skew::check_step(taken_with, version).map_err(|_| {
        Error::new(format!("backup {backup} cannot be restored with Kubernetes {version}"))
            .detail(format!("it was taken with {taken_with}, and suits that minor or the next"))
            .hint(format!("kopstack edit cluster --set spec.kubernetesVersion={taken_with}"))
    })
}

pub fn warning(restore: &Restore) -> String {
    let backup = &restore.backup;
    format!("this restores backup {backup}: whatever was written to etcd after it is lost")
}

/// It is never rotated, so it tells whether two sets of keys descend from one.
fn secret_of(keys: &Keys) -> &str {
    keys.encryption_key().expose_secret()
}

/// A deleted cluster's keys, for one that has none yet.
pub struct Inheritance {
    keys: Keys,
    secrets: Secrets,
}

impl Inheritance {
    /// Lets the plan see the store as [`Self::store`] will leave it.
    pub async fn find(
        store: &ClusterStore,
        stored: &Stored,
        restore: &Restore,
        observed: &mut Vec<Observed>,
        secrets: &mut Secrets,
    ) -> Result<Option<Self>> {
        let own = observed.iter().find_map(Observed::details::<ClusterKeys>);
        if own.is_some() && restore.cluster_id == stored.id {
            return Ok(None);
        }
        let (name, backup) = (store.name(), &restore.backup);
        let kept: KeptKeys = store.backups().read(&restore.cluster_id).await?.ok_or_else(|| {
            Error::new(format!("the keys of backup {backup} are not in the state store"))
                .detail(format!(
                    "{}{}/keys.json is missing",
                    store.backups().url(),
                    restore.cluster_id
                ))
                .hint("put a copy of it back: the backup's Secrets cannot be read without it")
        })?;
        match own {
            Some(own) if secret_of(own) == secret_of(&kept.keys) => return Ok(None),
            Some(_) => {
                return Err(Error::new(format!("backup {backup} is of an earlier cluster {name}"))
                    .detail("this one has keys of its own, which cannot read the backup's Secrets")
                    .hint(format!("save its spec:  kopstack get all {name} -o yaml >spec.yaml"))
                    .hint("then `delete cluster`, `create -f spec.yaml`, and restore before any update"));
            }
            None => {}
        }
        if let Some(config) = kept.encryption_config {
            secrets.given.entry(SecretKind::EncryptionConfig).or_insert(config);
        }
        let resource = ClusterKeys { etcd_clusters: Vec::new() };
        let found = Found::new(resource.name(), resource.name(), kept.keys.clone());
        observed.push(Observed::new::<ClusterKeys>(found));
        Ok(Some(Self { keys: kept.keys, secrets: secrets.clone() }))
    }

    /// The keys go last, since their absence is what brings the next run here.
    pub async fn store(&self, store: &ClusterStore, lock: &Lock) -> Result<()> {
        store.write(lock, &self.secrets).await?;
        store.write(lock, &self.keys).await
    }
}
