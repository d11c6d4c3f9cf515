//! Runs the members as static pods, each with the quota that fits its volume.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nodeup_bundle::{Bundle, EtcdMember};

use super::upkeep::Host;
use super::{membership, quota};
use crate::kube::{self, Api};
use crate::render::{self, Start};
use crate::volume::{self, Space};
use crate::{configure, files, paths};

const CORDONED_CONTROL_PLANES: &str = "/api/v1/nodes\
    ?labelSelector=node-role.kubernetes.io/control-plane&fieldSelector=spec.unschedulable%3Dtrue";

pub fn run(bundle: &Bundle, member: &EtcdMember, start: &Start) -> Result<()> {
    configure::write(&render::etcd_pod(bundle, member, start, current_quota(member)?))
}

/// Outlives nodeup, so that a restart of that never restarts etcd out of turn. A reboot clears it.
fn quota_note(member: &EtcdMember) -> String {
    format!("/run/kopstack/etcd-{}.quota", member.cluster)
}

fn note_quota(member: &EtcdMember, quota: u64) -> Result<()> {
    files::write(quota_note(member), quota.to_string().as_bytes(), 0o600)
}

fn current_quota(member: &EtcdMember) -> Result<u64> {
    let noted = files::read(quota_note(member))?;
    let noted = noted.and_then(|bytes| String::from_utf8(bytes).ok()?.parse().ok());
    if let Some(quota) = quota::given(member).or(noted) {
        return Ok(quota);
    }
    let database = fs::metadata(format!("{}/member/snap/db", paths::etcd_data(&member.cluster)));
    let quota = quota::at_start(volume::space(member)?.total, database.map_or(0, |it| it.len()));
    note_quota(member, quota).map(|()| quota)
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
        let start = membership::chosen(Path::new(&paths::etcd_mount(&member.cluster)))?;
        let start = start.context("the volume does not say how etcd was started")?;
        configure::write(&render::etcd_pod(self.bundle, member, &start, quota))?;
        note_quota(member, quota)
    }

    fn expects_a_roll(&self) -> bool {
        let cordoned = self.api.list_metadata(CORDONED_CONTROL_PLANES);
        cordoned.is_ok_and(|nodes| kube::items(&nodes).next().is_some())
    }
}
