//! etcd's versions: its members move by one minor at a time, from a late patch, and never back.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;

use super::Evidence;
use super::hibernation::has_absent_member;
use super::servers::{ServerDetails, control_planes};
use crate::channel::{Versions, minor};
use crate::engine::{Key, Observed, Plan};
use crate::error::{Error, Result};
use crate::model::{AppliedState, EtcdVersions};
use crate::spec::{Cluster, Manifests};

/// The first with the `/livez` that the pod's probes ask for.
const OLDEST: Version = Version::new(3, 5, 11);
/// The patch from which upstream's upgrade guides allow the next minor.
const LEAST_PATCHES: [Version; 2] = [Version::new(3, 5, 26), Version::new(3, 6, 11)];

fn oldest<'a>(members: impl IntoIterator<Item = &'a EtcdVersions>) -> EtcdVersions {
    let mut all = Vec::from_iter(members.into_iter().flatten());
    all.sort();
    all.into_iter().rev().map(|(etcd, version)| (etcd.clone(), version.clone())).collect()
}

/// What the members run.
pub struct Running {
    /// By control plane.
    pub servers: Vec<(Key, EtcdVersions)>,
    /// What the volumes were last used with.
    remembered: EtcdVersions,
    /// Whether a hibernation has given back the server of some member.
    has_absent_member: bool,
}

/// A server from before etcd's versions were noted has those of the spec that it was made from.
/// These are the revisions of such specs.
pub fn revisions_needed(applied: &AppliedState, observed: &[Observed]) -> BTreeSet<u64> {
    let planes = Vec::from_iter(control_planes(observed));
    let unnoted = planes.iter().filter(|it| it.1.etcd_versions().is_empty());
    let last = applied.status.revision().filter(|_| planes.is_empty());
    unnoted.map(|it| it.1.revision()).chain(last).filter(|_| applied.etcd.is_empty()).collect()
}

impl Running {
    pub fn new(
        cluster: &Cluster,
        applied: &AppliedState,
        observed: &[Observed],
        revisions: &BTreeMap<u64, Manifests>,
    ) -> Self {
        let earlier = |revision: Option<u64>, versions: Option<&Versions>| {
            if !applied.etcd.is_empty() {
                return applied.etcd.clone();
            }
            let spec = revision.and_then(|it| Some(revisions.get(&it)?.view().ok()?.cluster));
            let clusters = spec.as_ref().unwrap_or(cluster).etcd_clusters.iter();
            clusters
                .filter_map(|it| Some((it.name.clone(), versions?.etcd_as_written(it)?)))
                .collect()
        };
        let of_server = |server: &ServerDetails| {
            let mut pinned = applied.versions.iter().chain(&applied.interim);
            let own =
                pinned.find(|it| server.kubernetes_version().as_ref() == Some(&it.kubernetes));
            Some(server.etcd_versions()).filter(|noted| !noted.is_empty()).unwrap_or_else(|| {
                earlier(Some(server.revision()), own.or(applied.running_versions()))
            })
        };
        let remembered = match applied.pins.in_service {
            true => earlier(applied.status.revision(), applied.running_versions()),
            false => EtcdVersions::new(),
        };
        let servers = control_planes(observed).map(|(key, it)| (key.clone(), of_server(it)));
        let has_absent_member = has_absent_member(applied, observed);
        Self { servers: servers.collect(), remembered, has_absent_member }
    }

    /// etcd keeps to its oldest member's version, so until the last has moved, all can go back.
    pub fn oldest(&self) -> EtcdVersions {
        if self.servers.is_empty() {
            return self.remembered.clone();
        }
        let absent = self.has_absent_member.then_some(&self.remembered);
        oldest(self.servers.iter().map(|(_, versions)| versions).chain(absent))
    }

    /// The same, once the plan has been applied. `planes` are the control planes that it may create.
    pub fn after(&self, plan: &Plan, planes: &[&Key], wanted: &EtcdVersions) -> EtcdVersions {
        let new = Vec::from_iter(plan.created().filter(|key| planes.contains(key)));
        if new.is_empty() {
            return self.oldest();
        }
        let staying = self.servers.iter().filter(|(key, _)| !new.contains(&key));
        oldest(staying.map(|(_, versions)| versions).chain([wanted]))
    }
}

pub fn wanted(cluster: &Cluster, versions: &Versions) -> EtcdVersions {
    let clusters = cluster.etcd_clusters.iter();
    clusters.filter_map(|etcd| Some((etcd.name.clone(), versions.etcd(etcd)?))).collect()
}

pub fn supported(Evidence { spec, etcd, versions, .. }: &Evidence<'_>) -> Result<()> {
    check(&spec.cluster, etcd, &wanted(&spec.cluster, versions))
}

fn check(cluster: &Cluster, running: &EtcdVersions, wanted: &EtcdVersions) -> Result<()> {
    Error::all(cluster.etcd_clusters.iter().enumerate().filter_map(|(index, etcd)| {
        let field = if etcd.image.is_some() { "image" } else { "version" };
        let field = format!("spec.etcdClusters[{index}].{field}");
        check_step(&etcd.name, &field, running.get(&etcd.name), wanted.get(&etcd.name)?).err()
    }))
}

fn check_step(name: &str, field: &str, from: Option<&Version>, to: &Version) -> Result<()> {
    if *to < OLDEST && from != Some(to) {
        return Err(Error::new(format!("etcd {name} cannot run version {to}"))
            .detail("it lacks the health checks that its pod is probed with")
            .hint(format!("name {OLDEST} or later in {field}")));
    }
    let Some(from) = from.filter(|from| minor(from) != minor(to)) else { return Ok(()) };
    let first = |version: String| {
        format!(
            "name {version} in {field} first, and finish that with:  kopstack reconcile cluster --yes"
        )
    };
    if to < from {
        return Err(Error::new(format!("etcd {name} cannot be downgraded from {from} to {to}"))
            .detail("the older version cannot open its data")
            .hint(format!("name {from} in {field}, or restore a backup from before the upgrade")));
    }
    if minor(to) != (from.major, from.minor + 1) {
        let next = format!("{}.{}", from.major, from.minor + 1);
        return Err(Error::new(format!(
            "etcd {name} cannot go from {from} to {to}: that skips {next}"
        ))
        .hint(first(format!("a version of {next}"))));
    }
    match LEAST_PATCHES.iter().find(|least| minor(least) == minor(from) && from < least) {
        Some(least) => Err(Error::new(format!("etcd {name} cannot go from {from} to {to}"))
            .detail(format!(
                "every member must first run {least} or later, whose fixes the move needs"
            ))
            .hint(first(format!("{least} or a later patch")))),
        None => Ok(()),
    }
}

pub fn opens_backup(Evidence { spec, backup, versions, .. }: &Evidence<'_>) -> Result<()> {
    let Some(backup) = backup else { return Ok(()) };
    let wanted = wanted(&spec.cluster, versions);
    check(&spec.cluster, &EtcdVersions::new(), &wanted)?;
    Error::all(backup.record.etcd.iter().filter_map(|(name, snapshot)| {
        let (from, to) = (Version::parse(&snapshot.etcd_version).ok()?, wanted.get(name)?);
        (minor(to) < minor(&from)).then(|| {
            Error::new(format!("backup {} cannot be restored with etcd {to}", backup.id))
                .detail(format!("its snapshot of {name} was taken with {from}"))
                .hint(format!(
                    "name {from} as that etcd cluster's version, or choose an older backup"
                ))
        })
    }))
}

pub fn warnings(cluster: &Cluster, versions: &Versions) -> Vec<String> {
    let raised = cluster.etcd_clusters.iter().enumerate().filter_map(|(index, etcd)| {
        let (pinned, raised) = (etcd.version.as_ref()?, versions.raised_etcd(etcd)?);
        Some(format!(
            "spec.etcdClusters[{index}].version is {pinned}, but new control planes get the \
             channel's newer patch {raised}; name that, or remove the field"
        ))
    });
    raised.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(from: &str, to: &str) -> String {
        let outcome = check_step("main", "F", from.parse().ok().as_ref(), &to.parse().unwrap());
        outcome.err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn members_move_within_a_minor_or_from_a_late_patch_to_the_next() {
        for (from, to) in [
            ("", "3.5.11"),
            ("3.5.9", "3.5.9"),
            ("3.5.9", "3.5.31"),
            ("3.6.12", "3.6.4"),
            ("3.5.26", "3.6.0"),
            ("3.6.11", "3.7.1"),
            ("3.7.0", "3.8.0"),
        ] {
            assert_eq!(refusal(from, to), "", "{from} to {to}");
        }
        for (from, to, why) in [
            ("", "3.5.10", "cannot run"),
            ("3.6.12", "3.4.13", "cannot run"),
            ("3.6.0", "3.5.31", "downgraded"),
            ("3.5.31", "3.7.1", "skips 3.6"),
            ("3.6.12", "4.7.0", "skips 3.7"),
            ("3.5.25", "3.6.12", "first run 3.5.26"),
            ("3.6.10", "3.7.1", "first run 3.6.11"),
        ] {
            assert!(refusal(from, to).contains(why), "{from} to {to}: {}", refusal(from, to));
        }
    }

    #[test]
    fn the_oldest_member_of_each_etcd_cluster_counts() {
        let member = |main, events| -> EtcdVersions {
            [("main", main), ("events", events)]
                .map(|it| (it.0.into(), Version::new(3, it.1, 0)))
                .into()
        };
        assert_eq!(oldest(&[member(6, 5), member(5, 10), member(6, 6)]), member(5, 5));
    }
}
