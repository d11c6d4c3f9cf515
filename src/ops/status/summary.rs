//! One cluster's status, and what in it needs a person.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use semver::Version;
use serde::Serialize;

use crate::decide::Decision;
use crate::engine::{Action, Observed, Resource};
use crate::error::{Error, Result};
use crate::health::{self, FailureKind, Validation};
use crate::model::{AppliedState, ApplyStatus, Stage, backup_policy};
use crate::openstack::cinder;
use crate::pki::{CertificateInfo, EXPIRY_NOTICE};
use crate::resources::{ClusterKeys, Server, Volume};
use crate::spec::{Cluster, Manifests, Resolved, Role};
use crate::store::{LockHolder, Stored, StoredBackup};
use crate::text::{abridged, one_line};

/// One backup may fail, and the next may take a while.
const MISSED_BACKUPS: i64 = 3;
const MOST_FAILURES: usize = 3;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ClusterState {
    Running,
    NotBuilt,
    Hibernating,
    /// It has begun to hibernate or to wake.
    Changing,
    ManagedByKops,
    Moved,
    #[default]
    Unreadable,
}

#[derive(Clone, Copy, Serialize)]
pub struct Usage {
    pub cores: Option<u64>,
    #[serde(rename = "memoryMiB")]
    pub memory_mib: Option<u64>,
    /// Of Cinder's volumes. A flavor's own disk counts against no quota.
    #[serde(rename = "diskGiB")]
    pub disk_gib: Option<u64>,
}

#[derive(Serialize)]
pub struct Holder {
    pub who: String,
    operation: String,
    since: Timestamp,
}

/// What is not known is absent.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub name: String,
    pub state: ClusterState,
    /// The oldest that a server has, or else the spec's.
    pub kubernetes_version: Option<String>,
    pub upgrade: Option<Version>,
    /// The servers that are to be nodes.
    pub nodes: Option<usize>,
    pub ready_nodes: Option<usize>,
    pub outdated_servers: Option<usize>,
    /// An update that was limited or cut short counts as one at least.
    pub unapplied_revisions: Option<u64>,
    pub last_backup: Option<Timestamp>,
    pub certificates_expire: Option<Timestamp>,
    pub lock: Option<Holder>,
    pub usage: Option<Usage>,
    /// What needs a person, each with what to do.
    pub problems: Vec<String>,
    /// When its oldest server was made.
    #[serde(skip)]
    running_since: Option<Timestamp>,
}

impl Summary {
    pub(super) fn new(name: &str, state: ClusterState) -> Self {
        Self { name: name.into(), state, ..Self::default() }
    }

    pub(super) fn unreadable(name: &str, error: &Error) -> Self {
        let mut summary = Self::new(name, ClusterState::Unreadable);
        summary.could_not("read its state", error);
        summary
    }

    pub(super) fn of_kops(manifests: &Manifests) -> Result<Self> {
        let kubernetes_version = Some(manifests.view()?.cluster.kubernetes_version.to_string());
        Ok(Self { kubernetes_version, ..Self::new(manifests.name(), ClusterState::ManagedByKops) })
    }

    pub(super) fn stored(
        stored: &Stored,
        spec: &Resolved,
        applied: &AppliedState,
        holder: Option<LockHolder>,
    ) -> Self {
        let state = match (applied.status, applied.stage()) {
            (ApplyStatus::Draft, _) => ClusterState::NotBuilt,
            (_, Some(Stage::Hibernating)) => ClusterState::Hibernating,
            (_, Some(Stage::Stopping | Stage::Waking)) => ClusterState::Changing,
            (_, None) => ClusterState::Running,
        };
        let behind =
            stored.revision.saturating_sub(applied.revisions().first().map_or(0, |it| *it));
        let behind = behind.max(applied.status.revision().is_none().into());
        let running = applied.running_versions().map(|it| it.kubernetes.to_string());
        let mut summary = Self {
            kubernetes_version: running.or(Some(spec.cluster.kubernetes_version.to_string())),
            unapplied_revisions: Some(behind),
            lock: holder.map(|LockHolder { who, operation, since, .. }| Holder {
                who,
                operation,
                since,
            }),
            ..Self::new(&spec.cluster.name, state)
        };
        match (state, applied.status) {
            _ if applied.pins.unfinished_restore().is_some() => {
                summary.needs("a restore is unfinished", "restore cluster --backup latest");
            }
            (ClusterState::NotBuilt, _) => summary.needs("it has not been built", "update cluster"),
            (ClusterState::Changing, _) => {
                let verb =
                    if applied.stage() == Some(Stage::Waking) { "wake" } else { "hibernate" };
                summary.needs(&format!("it has begun to {verb}"), &format!("{verb} cluster"));
            }
            (_, ApplyStatus::Partial) => summary.needs("an update is unfinished", "update cluster"),
            _ if behind > 0 => {
                summary.needs("its spec has edits that are not applied", "update cluster")
            }
            _ => {}
        }
        summary
    }

    fn needs(&mut self, problem: &str, verb: &str) {
        self.problems.push(format!("{problem}:  kopstack {verb} --name {}", self.name));
    }

    pub(super) fn could_not(&mut self, what: &str, error: &Error) {
        self.problems.push(format!("could not {what}: {}", one_line(&error.cause())));
    }

    pub(super) fn add_resources(
        &mut self,
        observed: &[Observed],
        volumes: &[cinder::Volume],
        now: Timestamp,
    ) {
        let servers = || observed.iter().filter_map(Observed::details::<Server>);
        let attached = servers().flat_map(|it| &it.server.volumes).map(|it| &it.id);
        let of_etcd = observed.iter().filter(|it| it.key.kind == Volume::KIND).map(|it| &it.id);
        let own: HashSet<&String> = attached.chain(of_etcd).collect();
        let sizes = volumes.iter().filter(|it| own.contains(&it.id)).map(|it| u64::from(it.size));
        self.usage = Some(Usage {
            cores: Some(servers().map(|it| it.server.flavor.vcpus).sum()),
            memory_mib: Some(servers().map(|it| it.server.flavor.ram).sum()),
            disk_gib: Some(sizes.sum()),
        });
        self.running_since =
            servers().filter_map(|it| it.server.created.as_ref()?.parse().ok()).min();
        if let Some(oldest) = servers().filter_map(|it| it.kubernetes_version()).min() {
            self.kubernetes_version = Some(oldest.to_string());
        }

        let keys = observed.iter().filter_map(Observed::details::<ClusterKeys>);
        let trusted = keys.flat_map(|it| it.authorities()).flat_map(|(_, keyset)| keyset.trusted());
        let ends = trusted.filter_map(|it| Some(CertificateInfo::of(&it.cert_pem).ok()?.not_after));
        self.certificates_expire =
            ends.chain(servers().filter_map(|it| it.certificates_end())).min();
        if let Some(end) =
            self.certificates_expire.filter(|end| end.duration_since(now) < EXPIRY_NOTICE)
        {
            self.needs(
                &format!("a certificate is valid only until {}", end.strftime("%F")),
                "doctor",
            );
        }
    }

    pub(super) fn add_servers(&mut self, spec: &Resolved, update: &Decision) {
        let (instances, outdated) = (update.instances(), update.plan.count(Action::Outdated));
        let groups = spec.groups.iter().filter(|it| it.role != Role::Bastion);
        let members = update.members();
        self.nodes = Some(groups.map(|it| members.size(&it.name) as usize).sum());
        self.outdated_servers = Some(outdated);
        if outdated > 0 {
            self.needs(&format!("outdated servers: {outdated}"), "reconcile cluster");
        }
        if self.state != ClusterState::Running {
            return;
        }
        let at_rest = instances.iter().filter(|it| !members.is_in_flux(&it.slot));
        let down = at_rest.filter(|it| it.state != "ACTIVE");
        let down = down.map(|it| format!("server {} is {}", one_line(&it.name), it.state));
        let unasked = &Error::new("");
        let failures =
            health::judge(&spec.groups, (&instances, &update.in_flux), Err(unasked)).failures;
        let short = failures.into_iter().filter(|it| it.kind == FailureKind::InstanceGroup);
        // An edit that is not applied explains a group that is too small.
        let short = short.filter(|_| self.unapplied_revisions == Some(0)).map(|it| it.message);
        self.add_failures(short.chain(down).collect(), "update cluster");
    }

    pub(super) fn add_health(&mut self, Validation { nodes, failures, .. }: &Validation) {
        let is_silent = failures.iter().any(|it| it.kind == FailureKind::Api);
        self.ready_nodes =
            (!is_silent).then(|| nodes.iter().filter(|it| it.status == "True").count());
        let failures = failures.iter().filter(|it| it.kind != FailureKind::InstanceGroup);
        self.add_failures(failures.map(|it| one_line(&it.message)).collect(), "validate cluster");
    }

    fn add_failures(&mut self, failures: Vec<String>, verb: &str) {
        if !failures.is_empty() {
            self.needs(&abridged(failures, MOST_FAILURES).join("; "), verb);
        }
    }

    pub(super) fn add_backup(
        &mut self,
        cluster: &Cluster,
        newest: Option<StoredBackup>,
        now: Timestamp,
    ) {
        self.last_backup = newest.and_then(|it| Timestamp::from_second(it.record.time).ok());
        let interval = i64::from(backup_policy(cluster).interval_seconds);
        let longest =
            SignedDuration::from_secs(interval * MISSED_BACKUPS).max(SignedDuration::from_mins(10));
        // A cluster that has just been built or woken has had no time for one.
        let Some(since) = self.running_since.map(|it| self.last_backup.unwrap_or(it).max(it))
        else {
            return;
        };
        if self.state == ClusterState::Running && now.duration_since(since) > longest {
            self.needs("backups are overdue", "create backup");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::EtcdCluster;

    #[test]
    fn a_backup_is_overdue_after_three_intervals_of_running() {
        let main = EtcdCluster { name: "main".into(), ..Default::default() };
        let cluster = Cluster { etcd_clusters: vec![main], ..Default::default() };
        let at = |minutes: i64| Timestamp::from_second(minutes * 60).unwrap();
        let is_overdue = |state, built: i64, backup: Option<i64>| {
            let mut summary =
                Summary { running_since: Some(at(built)), ..Summary::new("c", state) };
            let backup = backup.map(|minutes| StoredBackup {
                cluster_id: String::new(),
                id: String::new(),
                record: serde_json::from_value(serde_json::json!({
                    "time": minutes * 60, "is_manual": false, "kubernetes_version": "", "nodes": [], "etcd": {},
                })).unwrap(),
                place: None,
            });
            summary.add_backup(&cluster, backup, at(1000));
            !summary.problems.is_empty()
        };
        let running = ClusterState::Running;
        assert!(is_overdue(running, 0, None) && is_overdue(running, 0, Some(950)));
        assert!(!is_overdue(running, 0, Some(960)) && !is_overdue(running, 990, None));
        assert!(
            !is_overdue(running, 990, Some(10)) && !is_overdue(ClusterState::Changing, 0, None)
        );
    }
}
