//! What control planes keep following, so that an update takes effect without the CLI reaching the API.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Published {
    /// Grows with each publication. One revision of the spec can have several.
    pub revision: u64,
    pub slots: Slots,
    pub addons: crate::Addons,
    pub backups: crate::BackupPolicy,
}

pub type Slots = BTreeMap<String, Slot>;

/// A place in an instance group. It outlives the servers that fill it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// The fixed address, and the floating one if there is one.
    pub addresses: Vec<IpAddr>,
    /// The labels that a kubelet may not give itself.
    pub labels: BTreeMap<String, String>,
}

/// A server, and so its Node, is named `<slot>-<suffix>`.
pub fn slot_of<'a>(slots: &'a Slots, node: &str) -> Option<&'a Slot> {
    slots.get(node.rsplit_once('-')?.0)
}
