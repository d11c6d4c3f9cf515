//! What lies in `<cluster>/backups/<cluster id>/`: a folder for each backup, and the two objects
//! through which kopstack asks for one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// The etcd cluster that holds everything but events.
pub const MAIN_ETCD: &str = "main";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackupPolicy {
    pub interval_seconds: u32,
    pub retention_days: u32,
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
}

impl Backup {
    pub const OBJECT: &str = "backup.json";
    /// An empty object that a restore writes, so that retention does not delete its backup.
    pub const HOLD: &str = "hold";
    /// Beside the folders. It holds the id of the backup taken last, for when listings fail.
    pub const LATEST: &str = "latest.json";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub etcd_version: String,
    /// etcd's revision just before the snapshot.
    pub revision: u64,
    pub database_size: u64,
    /// The size and the hash are those of the stored, gzipped object.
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
    /// In the state store, like [`crate::StoreAccess::published_path`].
    pub path: String,
    pub sha256: String,
    pub revision_bump: u64,
}
