//! The backup that new control planes start etcd from.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    /// Of the cluster that took the backup.
    pub cluster_id: String,
    pub backup: String,
    /// The URL of the backup store, unless it lies in the state store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// The id of the state key under which it is sealed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_key: Option<String>,
    pub kubernetes_version: Version,
    /// When it was ordered, in seconds since 1970.
    pub time: u64,
    /// By etcd cluster. One that has none starts empty.
    pub seeds: BTreeMap<String, SeedPin>,
    /// The ids of the servers and volumes to replace. Absent once all are.
    pub discard: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SeedPin {
    pub sha256: String,
    pub revision_bump: u64,
}

impl Restore {
    pub fn discards(&self, id: &str) -> bool {
        self.discard.as_ref().is_some_and(|ids| ids.contains(id))
    }
}
