//! Every kind of object in a cluster's folder: where it is, and who may read it.

use nodeup_bundle::{Backup, BackupAnswer, BackupRequest, Report, Snapshot};

pub const REVISIONS: &str = "revisions/";
pub const DOCUMENTS: &str = "documents/";
pub const BLOBS: &str = "blobs/";
pub const BACKUPS: &str = "backups/";

/// Who is meant to read an object, besides the operator. kopstack tells nobody else where it is,
/// but the store itself does not keep them out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readers {
    /// Only whoever runs kopstack.
    Operator,
    /// With the store credential that they share.
    ControlPlanes,
    /// With a temporary URL in its user data.
    OneServer,
    /// It holds no secret, so any server may be given a temporary URL.
    Public,
}

#[derive(Clone, Copy)]
pub enum Object<'a> {
    Manifests,
    Revision(u64),
    Index,
    Lock,
    Document(&'a str),
    Published,
    Nodeup {
        sha256: &'a str,
    },
    Bundle(&'a str),
    /// It holds a cluster id, as `backups/` has one folder for each cluster that had this name.
    Backups(&'a str, BackupObject<'a>),
}

#[derive(Clone, Copy)]
pub enum BackupObject<'a> {
    /// A copy of what a restore needs once the cluster is gone, such as its keys.
    Document(&'a str),
    Request,
    Answer,
    Alarm,
    Latest,
    /// An empty object that a listing must show to be believed.
    Probe,
    Summary {
        backup: &'a str,
    },
    Hold {
        backup: &'a str,
    },
    Snapshot {
        backup: &'a str,
        etcd: &'a str,
    },
}

impl Object<'_> {
    /// Its path below the cluster's folder, and its readers.
    fn describe(self) -> (String, Readers) {
        use Readers::*;
        match self {
            Self::Manifests => ("manifests.json".into(), Operator),
            Self::Revision(number) => (format!("{REVISIONS}{number:06}.json"), Operator),
            Self::Index => ("index.json".into(), Operator),
            Self::Lock => ("lock.json".into(), ControlPlanes),
            Self::Document(name) => (format!("{DOCUMENTS}{name}.json"), Operator),
            Self::Published => (format!("{BLOBS}published.json"), ControlPlanes),
            Self::Nodeup { sha256 } => (format!("{BLOBS}nodeup-{sha256}"), Public),
            Self::Bundle(name) => (format!("{BLOBS}passing-{name}"), OneServer),
            Self::Backups(cluster_id, object) => {
                use BackupObject::{
                    Alarm, Answer, Document, Hold, Latest, Probe, Request, Summary,
                };
                let (path, readers) = match object {
                    Document(name) => (format!("{name}.json"), Operator),
                    Request => (BackupRequest::OBJECT.into(), ControlPlanes),
                    Answer => (BackupAnswer::OBJECT.into(), ControlPlanes),
                    Alarm => (Report::ALARM_OBJECT.into(), ControlPlanes),
                    Latest => (Backup::LATEST.into(), ControlPlanes),
                    Probe => ("probe".into(), Operator),
                    Summary { backup } => (format!("{backup}/{}", Backup::OBJECT), ControlPlanes),
                    Hold { backup } => (format!("{backup}/{}", Backup::HOLD), ControlPlanes),
                    BackupObject::Snapshot { backup, etcd } => {
                        (format!("{backup}/{}", Snapshot::object(etcd)), ControlPlanes)
                    }
                };
                (backups_folder(cluster_id) + &path, readers)
            }
        }
    }

    /// Below the cluster's folder.
    pub fn path(self) -> String {
        self.describe().0
    }

    pub fn readers(self) -> Readers {
        self.describe().1
    }
}

pub fn backups_folder(cluster_id: &str) -> String {
    format!("{BACKUPS}{cluster_id}/")
}
