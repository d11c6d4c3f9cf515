//! How a control plane shows that it serves, and is asked to stop. Both go through its slot's Lease.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Written through the control plane's own API server, and only while that is ready and all its
/// etcd members are healthy voters. So a report that changes proves all of that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub node: String,
    /// A heartbeat: it differs in each report. No reader compares it with a clock.
    pub beat: u64,
    /// The number of voting members, by etcd cluster.
    pub voters: BTreeMap<String, usize>,
    /// Its own members, by etcd cluster. Earlier versions of nodeup send neither this nor the next.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub etcd: BTreeMap<String, EtcdState>,
    /// From the control plane whose job it is to take backups.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup_problem: Option<String>,
}

/// Sizes are in bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EtcdState {
    /// The alarms of the whole etcd cluster, by etcd's names for them.
    pub alarms: BTreeSet<String>,
    /// The size of the database's file, which is what the quota limits.
    pub size: u64,
    pub in_use: u64,
    pub quota: u64,
}

impl EtcdState {
    pub const NO_SPACE: &str = "NOSPACE";

    pub fn is_near_quota(&self) -> bool {
        self.size > self.quota / 5 * 4
    }
}

impl Report {
    /// An alarm stops all writes to etcd, and so to the Lease. While it lasts, a report lies under
    /// this name among the backups. Such a report does not show that the node is healthy.
    pub const ALARM_OBJECT: &str = "alarm.json";
    pub const ANNOTATION: &str = "kopstack.io/report";
    pub const INTERVAL: Duration = Duration::from_secs(3);

    pub fn lease_name(node: &str) -> String {
        format!("kopstack-slot-{}", crate::stem_of(node).unwrap_or(node))
    }

    pub fn path(node: &str) -> String {
        let name = Self::lease_name(node);
        format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{name}")
    }
}

/// Set to a Node's name, this annotation asks it to hand over etcd's leadership and stop its API
/// server. nodeup removes it when it begins.
pub const STAND_DOWN: &str = "kopstack.io/stand-down";

/// How long the API server gets to finish its requests before its connections are closed.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(4);
