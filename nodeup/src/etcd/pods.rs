//! Runs the members as static pods, each with the quota that fits its volume.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nodeup_bundle::{Bundle, EtcdMember};

use super::maintenance::Host;
use super::{membership, quota};
use crate::kube::{self, Api};
use crate::render::{self, InitialCluster};
use crate::volume::{self, Space};
use crate::{configure, files, paths};

const CORDONED_CONTROL_PLANES: &str = "/api/v1/nodes\
    ?labelSelector=node-role.kubernetes.io/control-plane&fieldSelector=spec.unschedulable%3Dtrue";

pub fn run(bundle: &Bundle, member: &EtcdMember, start: &InitialCluster) -> Result<()> {
    configure::write(&render::etcd_pod(bundle, member, start, current_quota(member)?))
}

/// Holds the quota in use, so that a restart of nodeup does not change it and thereby restart etcd.
/// A reboot clears it.
fn quota_file(member: &EtcdMember) -> String {
    format!("/run/kopstack/etcd-{}.quota", member.cluster)
}

fn save_quota(member: &EtcdMember, quota: u64) -> Result<()> {
    files::write(quota_file(member), quota.to_string().as_bytes(), 0o600)
}

fn current_quota(member: &EtcdMember) -> Result<u64> {
    let saved = files::read(quota_file(member))?;
    let saved = saved.and_then(|bytes| String::from_utf8(bytes).ok()?.parse().ok());
    if let Some(quota) = quota::given(member).or(saved) {
        return Ok(quota);
    }
    let database = fs::metadata(format!("{}/member/snap/db", paths::etcd_data(&member.cluster)));
    let quota = quota::at_start(volume::space(member)?.total, database.map_or(0, |it| it.len()));
    save_quota(member, quota).map(|()| quota)
}

pub struct Pods<'a> {
    pub bundle: &'a Bundle,
    pub api: &'a Api,
}

impl Host for Pods<'_> {
    fn space(&self, member: &EtcdMember) -> Result<Space> {
        volume::space(member)
    }

    fn quota(&self, member: &EtcdMember) -> Result<u64> {
        current_quota(member)
    }

    fn restart(&self, member: &EtcdMember, quota: u64) -> Result<()> {
        let start = membership::saved_start(Path::new(&paths::etcd_mount(&member.cluster)))?;
        let start = start.context("the volume does not say how etcd was started")?;
        configure::write(&render::etcd_pod(self.bundle, member, &start, quota))?;
        save_quota(member, quota)
    }

    fn expects_a_roll(&self) -> bool {
        let cordoned = self.api.list_metadata(CORDONED_CONTROL_PLANES);
        cordoned.is_ok_and(|nodes| kube::items(&nodes).next().is_some())
    }
}
