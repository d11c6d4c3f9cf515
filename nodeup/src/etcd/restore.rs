//! Fills a founder's data directory from a backup, with the etcdutl in etcd's own image.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use nodeup_bundle::{Bundle, ControlPlane, EtcdMember, Seed};

use super::snapshot;
use crate::render::InitialCluster;
use crate::store::Store;
use crate::{command, containers, log, paths};

/// The data directory is either whole or as it was.
pub fn from_seed(
    bundle: &Bundle,
    plane: &ControlPlane,
    member: &EtcdMember,
    start: &InitialCluster,
) -> Result<()> {
    let Some(seed) = &member.seed else { return Ok(()) };
    let ctr = |args: &[&str]| containers::ctr(bundle, args);
    containers::pull(bundle, &member.image)?;
    // A nodeup that was killed may have left it running.
    let container = format!("etcd-{}-restore", member.cluster);
    let _ = ctr(&["tasks", "delete", "--force", &container]);
    let _ = ctr(&["containers", "delete", &container]);

    let volume = paths::etcd_mount(&member.cluster);
    let work = format!("{volume}/restoring");
    if fs::exists(&work)? {
        fs::remove_dir_all(&work)?;
    }
    command::run("install", ["-d", "-m", "700", &work])?;
    let store = Store::new(&plane.store, &bundle.egress)?;
    let packed = seed.s3.as_ref().map(|it| store.in_s3(it)).unwrap_or(store).open(&seed.path)?;
    snapshot::unpack(packed, seed, File::create(format!("{work}/snapshot.db"))?)
        .with_context(|| format!("cannot download {}", seed.path))?;

    let mount = format!("--mount=type=bind,src={work},dst={work},options=rbind:rw");
    let run = ["run", "--rm", "--net-host", &mount, &member.image, &container, "etcdutl"];
    let arguments = arguments(member, seed, start, Path::new(&work));
    ctr(&Vec::from_iter(run.into_iter().chain(arguments.iter().map(String::as_str))))?;
    command::run("sync", ["--file-system", &work])?;
    fs::rename(format!("{work}/data"), paths::etcd_data(&member.cluster))?;
    File::open(&volume)?.sync_all()?;
    log::info(format_args!("restored etcd {} from {}", member.cluster, seed.path));
    Ok(fs::remove_dir_all(&work)?)
}

/// Every founder gets the same list, token and bump, and so the same cluster.
pub fn arguments(
    member: &EtcdMember,
    seed: &Seed,
    start: &InitialCluster,
    work: &Path,
) -> Vec<String> {
    let own_url = start.members.get(&member.name).cloned().unwrap_or_default();
    vec![
        "snapshot".into(),
        "restore".into(),
        format!("{}/snapshot.db", work.display()),
        format!("--data-dir={}/data", work.display()),
        format!("--name={}", member.name),
        format!("--initial-advertise-peer-urls={own_url}"),
        format!("--initial-cluster={}", start.list()),
        format!("--initial-cluster-token={}", member.token),
        // Watchers that knew a later revision must start afresh, and not see it go back.
        format!("--bump-revision={}", seed.revision_bump),
        "--mark-compacted".into(),
    ]
}
