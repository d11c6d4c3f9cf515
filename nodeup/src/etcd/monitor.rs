//! What maintenance and backups last saw of etcd, so that the report never has to wait for them.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use nodeup_bundle::{EtcdState, Report};

/// A large backup takes a while, and so does a change of leader.
const GRACE_MINUTES: i64 = 30;

#[derive(Default)]
pub struct Monitor(Mutex<Observations>);

#[derive(Default)]
struct Observations {
    members: BTreeMap<String, EtcdState>,
    /// When this control plane has to take the next backup, if that is its job.
    backup_due: Option<i64>,
    backup_failure: Option<String>,
}

impl Monitor {
    fn observations(&self) -> MutexGuard<'_, Observations> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A report without the voters, which only etcd itself can count.
    pub fn report(&self, node: &str) -> Report {
        let beat = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let backup_problem = self.backup_problem(beat.cast_signed());
        let etcd = self.observations().members.clone();
        Report { node: node.into(), beat, voters: BTreeMap::new(), etcd, backup_problem }
    }

    pub fn backup_problem(&self, now: i64) -> Option<String> {
        let observations = self.observations();
        let late =
            observations.backup_due.map(|due| (now - due) / 60).filter(|it| *it >= GRACE_MINUTES);
        match (late, &observations.backup_failure) {
            (None, None) => None,
            (None, Some(why)) => Some(format!("backups are failing: {why}")),
            (Some(late), None) => Some(format!("a backup is {late} minutes overdue")),
            (Some(late), Some(why)) => Some(format!("a backup is {late} minutes overdue: {why}")),
        }
    }

    pub(super) fn note_member(&self, cluster: &str, state: EtcdState) {
        self.observations().members.insert(cluster.into(), state);
    }

    pub(super) fn note_backup_due(&self, time: Option<i64>) {
        self.observations().backup_due = time;
    }

    pub(super) fn note_backup_failure(&self, why: Option<String>) {
        self.observations().backup_failure = why;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backup_is_a_problem_once_it_fails_or_is_long_overdue() {
        let monitor = Monitor::default();
        let at_minute = |minute: i64| monitor.backup_problem(minute * 60).unwrap_or_default();
        assert_eq!(at_minute(999), "");
        monitor.note_backup_due(Some(15 * 60));
        assert_eq!([at_minute(0), at_minute(44)], [""; 2]);
        assert_eq!(at_minute(45), "a backup is 30 minutes overdue");
        monitor.note_backup_failure(Some("status 507".into()));
        assert_eq!(at_minute(16), "backups are failing: status 507");
        assert_eq!(at_minute(60), "a backup is 45 minutes overdue: status 507");
    }
}
