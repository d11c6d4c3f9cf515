//! What lies in `<cluster>/backups/<cluster id>/`: a folder for each backup, and the two objects
//! through which kopstack asks for one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Credential, Envelope, FORMAT, S3Site, SEALED_FORMAT, SealingKey};

/// The etcd cluster that holds everything but events.
pub const MAIN_ETCD: &str = "main";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackupPolicy {
    pub interval_seconds: u32,
    pub retention_days: u32,
}

/// Where backups go, if not to the state store.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BackupStore {
    pub url: String,
    /// Like [`crate::StoreAccess::backups_path`].
    pub path: String,
    /// Without it, the store credential opens the place.
    pub s3: Option<S3Access>,
    /// Like [`crate::Published::upload_form`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upload_form: Option<crate::UploadForm>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct S3Access {
    pub site: S3Site,
    pub key: Credential,
}

/// The backups of one folder, by id. Control planes keep it, since they may not list the container.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BackupIndex(pub BTreeMap<String, BackupState>);

impl BackupIndex {
    pub const OBJECT: &str = "index.json";
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackupState {
    /// Or not known to be whole.
    Incomplete,
    Whole,
    /// A restore was made from it.
    Held,
}

/// Written last, so a folder without it is no backup.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backup {
    /// Seconds since 1970.
    pub time: i64,
    pub is_manual: bool,
    pub kubernetes_version: String,
    /// By etcd cluster.
    pub etcd: BTreeMap<String, Snapshot>,
    /// The names of the Nodes in it.
    pub nodes: BTreeSet<String>,
    /// The id of the state key under which its snapshots are sealed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_key: Option<String>,
}

impl Backup {
    pub const OBJECT: &str = "backup.json";
    /// An empty object that a restore writes, so that retention does not delete its backup.
    pub const HOLD: &str = "hold";
    /// Beside the folders. It holds the id of the backup taken last, for when listings fail.
    pub const LATEST: &str = "latest.json";

    /// A sealed one has a format that the first release refuses, since it could not restore it.
    pub fn encode(&self) -> serde_json::Result<String> {
        let format = if self.state_key.is_some() { SEALED_FORMAT } else { FORMAT };
        serde_json::to_string(&Envelope { format, content: self })
    }

    pub fn decode(bytes: &[u8]) -> serde_json::Result<Self> {
        crate::decode_up_to(SEALED_FORMAT, bytes)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub etcd_version: String,
    /// etcd's revision just before the snapshot.
    pub revision: u64,
    pub database_size: u64,
    /// The size and the hash are those of the stored object, which is gzipped and may be sealed.
    pub size: u64,
    pub sha256: String,
}

impl Snapshot {
    pub fn object(etcd: &str) -> String {
        format!("{etcd}.db.gz")
    }
}

#[derive(Serialize, Deserialize)]
pub struct BackupRequest {
    pub nonce: String,
}

impl BackupRequest {
    pub const OBJECT: &str = "request.json";
}

#[derive(Serialize, Deserialize)]
pub struct BackupAnswer {
    pub nonce: String,
    /// The backup's id, or what went wrong.
    pub outcome: Result<String, String>,
}

impl BackupAnswer {
    pub const OBJECT: &str = "answer.json";
}

/// The snapshot from which the members of a restored etcd cluster start.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seed {
    /// Like [`crate::StoreAccess::published_path`].
    pub path: String,
    pub sha256: String,
    pub revision_bump: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<SealingKey>,
    /// For a snapshot that the store credential does not reach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Access>,
}
