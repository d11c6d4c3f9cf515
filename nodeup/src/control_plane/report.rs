//! Tells a roll that this control plane serves, and stops serving when the roll asks. The report
//! also gives `validate cluster` the state of etcd and its backups.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, process, thread};

use anyhow::{Context, Result};
use nodeup_bundle::{ControlPlane, Report, STAND_DOWN};
use serde_json::json;

use crate::kube::Api;
use crate::{etcd, log, paths};

/// If the server is still there after this long, the roll has been given up.
const STAND_DOWN_TIMEOUT: Duration = Duration::from_mins(3);
const STOPPED: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

pub struct Reporter<'a> {
    node: &'a str,
    api: &'a Api,
    members: Vec<(&'a str, etcd::Client)>,
    monitor: &'a etcd::Monitor,
}

impl<'a> Reporter<'a> {
    pub fn new(
        node: &'a str,
        plane: &'a ControlPlane,
        api: &'a Api,
        monitor: &'a etcd::Monitor,
    ) -> Result<Self> {
        let members = plane.etcd.iter().map(|it| Ok((&*it.cluster, etcd::Client::new(plane, it)?)));
        Ok(Self { node, api, monitor, members: members.collect::<Result<_>>()? })
    }

    pub fn run(&self) -> Result<()> {
        let mut voters = BTreeMap::new();
        for (cluster, member) in &self.members {
            let unhealthy = || format!("etcd {cluster} is not healthy");
            let names = member.voters_if_healthy().with_context(unhealthy)?;
            voters.insert((*cluster).to_owned(), names.len());
        }
        self.api.check_ready().context("the API server is not ready")?;
        let report = serde_json::to_string(&Report { voters, ..self.monitor.report(self.node) })?;
        let path = Report::path(self.node);
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": Report::lease_name(self.node), "annotations": {Report::ANNOTATION: report}},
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
        thread::sleep(STAND_DOWN_TIMEOUT);
        log::info("not replaced after all; serving again");
        // systemd starts nodeup again, and that writes the pods.
        process::exit(1)
    }
}
