//! Keeps a report in the state store while etcd has an alarm, which blocks writes to the Lease.

use anyhow::Result;
use nodeup_bundle::{ControlPlane, Report, UploadForm, encode};

use super::Monitor;
use super::backup_folder::Folder;
use crate::store::Store;

pub struct AlarmReporter<'a> {
    node: &'a str,
    store: &'a Store<'a>,
    path: &'a str,
    monitor: &'a Monitor,
    /// An earlier nodeup may have left a report.
    is_cleared: bool,
}

impl<'a> AlarmReporter<'a> {
    pub fn new(
        node: &'a str,
        plane: &'a ControlPlane,
        store: &'a Store<'a>,
        monitor: &'a Monitor,
    ) -> Self {
        Self { node, store, path: &plane.store.backups_path, monitor, is_cleared: false }
    }

    pub fn run(&mut self, form: Option<&UploadForm>) -> Result<()> {
        let folder = Folder { store: self.store, path: self.path, form };
        let report = self.monitor.report(self.node);
        if report.etcd.values().any(|member| !member.alarms.is_empty()) {
            self.is_cleared = false;
            folder.write(Report::ALARM_OBJECT, &encode(&report)?)?;
        } else if !self.is_cleared && !report.etcd.is_empty() {
            folder.delete(Report::ALARM_OBJECT)?;
            self.is_cleared = true;
        }
        Ok(())
    }
}
