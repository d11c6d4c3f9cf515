//! Keeps a report in the state store while etcd has an alarm, which blocks writes to the Lease.

use anyhow::Result;
use nodeup_bundle::{ControlPlane, Report, encode};

use super::Monitor;
use crate::store::Store;

pub struct AlarmReporter<'a> {
    node: &'a str,
    store: &'a Store<'a>,
    path: String,
    monitor: &'a Monitor,
    /// An earlier nodeup may have left a report.
    is_cleared: bool,
}

impl<'a> AlarmReporter<'a> {
    pub fn new(
        node: &'a str,
        plane: &ControlPlane,
        store: &'a Store<'a>,
        monitor: &'a Monitor,
    ) -> Self {
        let path = format!("{}{}", plane.store.backups_path, Report::ALARM_OBJECT);
        Self { node, store, path, monitor, is_cleared: false }
    }

    pub fn run(&mut self) -> Result<()> {
        let report = self.monitor.report(self.node);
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
