//! etcd's clusters, and their members against the control-plane groups.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Requirement, check_unique, host, indexed};
use crate::spec::findings::Findings;
use crate::spec::{Cluster, EnvVar, GoDuration, Group, Role, names};

const PATH: &str = "spec.etcdClusters";
const SHORTEST_INTERVAL: Duration = Duration::from_secs(10);

pub fn resolve(cluster: &mut Cluster, found: &mut Findings) {
    for etcd in &mut cluster.etcd_clusters {
        let mut counts = BTreeMap::new();
        for member in &mut etcd.members {
            let count = counts.entry(member.instance_group.clone()).or_insert(0);
            *count += 1;
            member.number = *count;
        }
    }
    let clusters = &cluster.etcd_clusters;
    found.require(PATH, "add the cluster `main`, with a member for each control plane");
    check_unique(PATH, "name", clusters.iter().map(|etcd| &*etcd.name), found);
    for (at, etcd) in indexed(PATH, clusters) {
        found.require(&format!("{at}.name"), "expected `main` or `events`");
        if let Some(version) = &etcd.version {
            found.check(&format!("{at}.version"), usable(version));
        }
        let manager = &etcd.manager;
        for (at, EnvVar { name, value }) in indexed(&format!("{at}.manager.env"), &manager.env) {
            found.check(&format!("{at}.name"), host::variable(name));
            if name == "ETCD_QUOTA_BACKEND_BYTES"
                && !value.is_empty()
                && value.parse::<i64>().is_err()
            {
                let note = "expected a number of bytes, such as 4294967296 for 4 GiB";
                found.error(&format!("{at}.value"), note);
            }
        }
        let urls = format!("{at}.manager.listenMetricsURLs");
        for (at, url) in indexed(&urls, &manager.listen_metrics_urls) {
            found.check(&at, host::url(url, host::HTTP));
        }

        let list = format!("{at}.etcdMembers");
        found.require(&list, "add a member for each control plane");
        if etcd.members.len().is_multiple_of(2) {
            found.error(&list, "expected an odd number of members, for quorum");
        }
        check_unique(&list, "name", etcd.members.iter().map(|member| &*member.name), found);
        for (at, member) in indexed(&list, &etcd.members) {
            let field = |name| format!("{at}.{name}");
            found.require(&field("name"), "every member needs a name");
            found.check(&field("name"), names::part(&member.name));
            found.require(&field("instanceGroup"), "name the control-plane group it runs on");
            if member.volume_size == 0 {
                found.error(&field("volumeSize"), "expected at least 1 (GB)");
            }
        }
    }
    check_backups(cluster, found);
    if !clusters.iter().any(|etcd| etcd.name == "main") {
        found.error(PATH, "one cluster must be named `main`");
    }
}

/// Earlier minors lack etcdutl, with which backups are restored.
fn usable(version: &str) -> Result<(), String> {
    let version = host::version(version)?;
    if (version.major, version.minor) < (3, 5) {
        return Err("expected etcd 3.5 or later; remove the field to get the channel's".into());
    }
    Ok(())
}

/// One backup holds all etcd clusters.
fn check_backups(cluster: &Cluster, found: &mut Findings) {
    let clusters = &cluster.etcd_clusters;
    let Some(main) = clusters.iter().find(|etcd| etcd.name == "main") else { return };
    for (index, etcd) in clusters.iter().enumerate() {
        let (own, main) = (&etcd.manager, &main.manager);
        let [interval, days] =
            ["Interval", "RetentionDays"].map(|it| format!("{PATH}[{index}].manager.backup{it}"));
        if own.backup_interval.0 < SHORTEST_INTERVAL {
            found.error(&interval, format!("expected at least {}", GoDuration(SHORTEST_INTERVAL)));
        }
        for (path, differs) in [
            (interval, own.backup_interval != main.backup_interval),
            (days, own.backup_retention_days != main.backup_retention_days),
        ] {
            if differs && found.document.gives(&path) {
                found
                    .warn(format!("{path} has no effect: events are backed up together with main"));
            }
        }
    }
}

pub fn check_placement(
    cluster: &Cluster,
    groups: &[Group],
    requirement: Requirement,
    found: &mut Findings,
) {
    let planes = groups.iter().filter(|group| group.role == Role::ControlPlane);
    let planes: Vec<&str> = planes.map(|group| &*group.name).collect();
    let strict = requirement == Requirement::Complete;
    for (index, etcd) in cluster.etcd_clusters.iter().enumerate() {
        let list = format!("{PATH}[{index}].etcdMembers");
        let mut vacant = planes.clone();
        vacant.retain(|name| !etcd.members.iter().any(|member| member.instance_group == *name));
        for (at, member) in indexed(&list, &etcd.members) {
            let (path, name) = (format!("{at}.instanceGroup"), &member.instance_group);
            match groups.iter().find(|group| group.name == *name) {
                Some(group) if group.role == Role::ControlPlane => {}
                Some(group) => found
                    .error(&path, format!("{name} is a {} group, not a control plane", group.role)),
                // A member without a group beside a group without a member is most likely a typo.
                None if !vacant.is_empty() => {
                    let advice = names::choose(name, vacant.iter().copied());
                    found.error(&path, format!("there is no group {name:?}; {advice}"));
                    found.mute(&path);
                }
                None if strict && !planes.is_empty() => {
                    found.error(&path, format!("there is no group {name:?}; create it"));
                }
                None => {}
            }
        }
        for Group { name, min_size, .. } in groups.iter().filter(|it| planes.contains(&&*it.name)) {
            let members = etcd.members.iter().filter(|it| it.instance_group == *name).count();
            if members == 0 || members == *min_size as usize || *min_size == 0 {
                continue;
            }
            let note = format!(
                "group {name} has a minSize of {min_size}, but is named by {members} of the members \
                 of {}; each control plane needs exactly one",
                etcd.name
            );
            // The Cluster and the group are edited one after the other.
            if strict { found.error(&list, note) } else { found.warn(note) }
        }
        if strict && !vacant.is_empty() {
            let vacant = vacant.join(", ");
            found.error(&list, format!("control-plane group {vacant} has no member here"));
        }
    }
}
