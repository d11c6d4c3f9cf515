//! What the control planes report of etcd and its backups. A roll does not ask: it may be the cure.

use std::collections::BTreeSet;

use nodeup_bundle::{EtcdState, Report};

use super::{Failure, FailureKind, Validation};
use crate::resources::Instance;
use crate::spec::Role;
use crate::text::one_line;

impl Validation {
    /// Of each control plane's reports, from its Lease or the store, the newest counts.
    pub fn judge_etcd(&mut self, instances: &[Instance], reports: &[Report]) {
        let mut alarms = BTreeSet::new();
        for plane in instances.iter().filter(|instance| instance.role == Role::ControlPlane) {
            let own = reports.iter().filter(|report| report.node == plane.node);
            let Some(report) = own.max_by_key(|report| report.beat) else { continue };
            for (etcd, state) in &report.etcd {
                alarms.extend(state.alarms.iter().map(|alarm| (etcd, alarm)));
                if state.is_near_quota() {
                    let message = near_quota(etcd, &plane.name, state);
                    self.warnings.push(entry(FailureKind::Etcd, etcd, message));
                }
            }
            if let Some(problem) = &report.backup_problem {
                let message = format!("{problem} (on {})", plane.name);
                self.warnings.push(entry(FailureKind::Backup, "etcd", message));
            }
        }
        let failures = alarms.into_iter().map(|(etcd, alarm)| {
            let meaning = match alarm.as_str() {
                EtcdState::NO_SPACE => ": its database is full, and it takes no writes",
                "CORRUPT" => ": its members' data differs, and it serves nothing",
                _ => "",
            };
            entry(FailureKind::Etcd, etcd, format!("etcd {etcd} has the alarm {alarm}{meaning}"))
        });
        // An alarm is the likely cause of whatever else fails.
        self.failures.splice(..0, failures);
    }
}

fn entry(kind: FailureKind, name: &str, message: String) -> Failure {
    Failure { kind, name: one_line(name), message: one_line(&message), instance_group: None }
}

fn near_quota(etcd: &str, node: &str, state: &EtcdState) -> String {
    let [size, in_use, quota] = [state.size, state.in_use, state.quota].map(|bytes| bytes >> 20);
    format!(
        "etcd {etcd} on {node} takes {size} of its {quota} MiB, with {in_use} MiB in use; \
         delete objects, or raise its volumeSize"
    )
}
