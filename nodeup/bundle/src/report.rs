//! How a control plane shows that it serves, and is asked to stop. Both go through its slot's Lease.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Written through the control plane's own API server, and only while that is ready and all its
/// etcd members are healthy voters. So a report that changes proves all of that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub node: String,
    /// Differs each time. No reader compares it with a clock.
    pub beat: u64,
    /// The number of voting members, by etcd cluster.
    pub voters: BTreeMap<String, usize>,
}

impl Report {
    pub const ANNOTATION: &str = "kopstack.io/report";
    pub const INTERVAL: Duration = Duration::from_secs(3);

    pub fn path(node: &str) -> String {
        let slot = crate::stem_of(node).unwrap_or(node);
        format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kopstack-slot-{slot}")
    }
}

/// Set to a Node's name, this annotation asks it to hand over etcd's leadership and stop its API
/// server. nodeup removes it when it begins.
pub const STAND_DOWN: &str = "kopstack.io/stand-down";

/// How long the API server gets to finish its requests before its connections are closed.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(4);
