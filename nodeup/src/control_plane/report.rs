//! Tells a roll that this control plane serves, and stops serving when the roll asks. The report
//! also tells a validation how etcd and its backups fare.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};
use std::{fs, process, thread};

use anyhow::{Context, Result};
use nodeup_bundle::{ControlPlane, Report, STAND_DOWN, encode};
use serde_json::json;

use super::store::Store;
use crate::kube::Api;
use crate::{etcd, log, paths};

/// If the server is still there after this long, the roll has been given up.
const REPRIEVE: Duration = Duration::from_mins(3);
const STOPPED: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

fn report(node: &str, condition: &etcd::Condition) -> Report {
    let beat = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let (etcd, backup_problem) =
        (condition.members(), condition.backup_problem(beat.cast_signed()));
    Report { node: node.into(), beat, voters: BTreeMap::new(), etcd, backup_problem }
}

/// Keeps a report in the state store for as long as etcd has an alarm.
pub struct AlarmReporter<'a> {
    node: &'a str,
    store: &'a Store<'a>,
    path: String,
    condition: &'a etcd::Condition,
    /// An earlier nodeup may have left one.
    is_cleared: bool,
}

impl<'a> AlarmReporter<'a> {
    pub fn new(
        node: &'a str,
        plane: &ControlPlane,
        store: &'a Store<'a>,
        condition: &'a etcd::Condition,
    ) -> Self {
        let path = format!("{}{}", plane.store.backups_path, Report::ALARM_OBJECT);
        Self { node, store, path, condition, is_cleared: false }
    }

    pub fn run(&mut self) -> Result<()> {
        let report = report(self.node, self.condition);
        if report.etcd.values().any(|member| !member.alarms.is_empty()) {
            self.is_cleared = false;
            self.store.write(&self.path, &encode(&report)?)?;
        } else if !self.is_cleared && !report.etcd.is_empty() {
            self.store.delete(&self.path)?;
            self.is_cleared = true;
        }
        Ok(())
    }
}

pub struct Reporter<'a> {
    node: &'a str,
    api: &'a Api,
    members: Vec<(&'a str, etcd::Client)>,
    condition: &'a etcd::Condition,
}

impl<'a> Reporter<'a> {
    pub fn new(
        node: &'a str,
        plane: &'a ControlPlane,
        api: &'a Api,
        condition: &'a etcd::Condition,
    ) -> Result<Self> {
        let members = plane.etcd.iter().map(|it| Ok((&*it.cluster, etcd::Client::new(plane, it)?)));
        Ok(Self { node, api, condition, members: members.collect::<Result<_>>()? })
    }

    pub fn run(&self) -> Result<()> {
        let mut voters = BTreeMap::new();
        for (cluster, member) in &self.members {
            let health =
                member.health().with_context(|| format!("etcd {cluster} is not healthy"))?;
            voters.insert((*cluster).to_owned(), health.voters.len());
        }
        self.api.check_ready().context("the API server is not ready")?;
        let report =
            serde_json::to_string(&Report { voters, ..report(self.node, self.condition) })?;
        let path = Report::path(self.node);
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": path.rsplit('/').next(), "annotations": {Report::ANNOTATION: report}},
        });
        if self.api.apply(&path, &lease)?["metadata"]["annotations"][STAND_DOWN] == self.node {
            self.stand_down(&path)?;
        }
        Ok(())
    }

    fn stand_down(&self, lease: &str) -> Result<()> {
        log::info("standing down, to be replaced");
        for (cluster, member) in &self.members {
            if let Err(error) = member.give_up_leadership() {
                log::error(&error.context(format!("etcd {cluster} will have to elect a leader")));
            }
        }
        self.api.merge(lease, &json!({"metadata": {"annotations": {STAND_DOWN: null}}}))?;
        for pod in STOPPED {
            if let Err(error) = fs::remove_file(format!("{}/{pod}.json", paths::MANIFESTS)) {
                log::error(&anyhow::Error::new(error).context(format!("cannot stop {pod}")));
            }
        }
        thread::sleep(REPRIEVE);
        log::info("not replaced after all; serving again");
        // systemd starts nodeup again, and that writes the pods.
        process::exit(1)
    }
}
