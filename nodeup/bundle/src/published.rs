//! What control planes keep following, so that an update takes effect without the CLI reaching the API.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Published {
    /// Grows with each publication. One revision of the spec can have several.
    pub revision: u64,
    pub slots: Slots,
    /// What control planes should read the store with from now on.
    pub store_credential: Option<Credential>,
    /// For their folder of backups in the state store. Without it, the credential may write there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upload_form: Option<crate::UploadForm>,
    pub addons: crate::Addons,
    pub backups: crate::BackupPolicy,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup_store: Option<crate::BackupStore>,
    /// Absent unless the spec asks for autoscaling or repair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers: Option<crate::workers::Workers>,
}

/// An application credential, or an S3 key.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub id: String,
    pub secret: String,
}

/// On a control plane's Node: the id of the store credential that it uses.
pub const CREDENTIAL_ANNOTATION: &str = "kopstack.io/store-credential";

pub type Slots = BTreeMap<String, Slot>;

/// A place in an instance group. It outlives the servers that fill it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// The fixed address, and the floating one if there is one.
    pub addresses: Vec<IpAddr>,
    /// The labels that a kubelet may not give itself.
    pub labels: BTreeMap<String, String>,
}

/// A server, and so its Node, is named `<stem>-<suffix>`. The stem is its slot's key in [`Slots`].
///
/// Only this function takes such a name apart. A control plane has nothing else to go by: the
/// published document names no servers, and a certificate request names only the Node.
pub fn stem_of(node: &str) -> Option<&str> {
    node.rsplit_once('-').map(|(stem, _)| stem)
}

pub fn slot_of<'a>(slots: &'a Slots, node: &str) -> Option<&'a Slot> {
    slots.get(stem_of(node)?)
}
