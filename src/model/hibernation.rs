//! What the applied state remembers from the first step of a hibernation until all servers are back.

use std::collections::BTreeSet;

use semver::Version;
use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hibernation {
    pub stage: Stage,
    /// The backup that was taken first. There is none after `--cloudonly`.
    pub backup: Option<String>,
    /// The oldest version that a control plane had. Updates move the pinned one meanwhile.
    pub kubernetes: Option<Version>,
    /// The ids of the servers that have been drained, until they are gone.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub drained: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// `hibernate cluster` has begun, and some servers may be left.
    Stopping,
    Hibernating,
    /// `wake cluster` has begun, and some servers may be missing.
    Waking,
}
