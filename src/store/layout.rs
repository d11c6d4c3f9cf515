//! Every kind of object in a cluster's folder: where it is, and who may read it.

use nodeup_bundle::{Backup, BackupAnswer, BackupIndex, BackupRequest, Report, Snapshot};

use super::encryption::Content;

pub const REVISIONS: &str = "revisions/";
pub const DOCUMENTS: &str = "documents/";
pub const BLOBS: &str = "blobs/";
pub const BACKUPS: &str = "backups/";

pub const APPLIED: Object = Object::Document("applied");
pub const CREDENTIALS: Object = Object::Document("credentials");
pub const KEYS: Object = Object::Document("keys");
pub const SECRETS: Object = Object::Document("secrets");

/// Who is meant to read an object, besides the operator. kopstack tells nobody else where it is.
/// docs/reference/security.md says how far the store itself keeps them out.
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
    Keyring,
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
    /// It opens those documents.
    Keyring,
    /// In a backup store: a copy of the cluster's state.
    State,
    Index,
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

impl<'a> Object<'a> {
    /// Those that lie with a cluster's backups, and end with the cluster.
    pub(super) fn messages(cluster_id: &'a str) -> impl Iterator<Item = Self> {
        use BackupObject::{Alarm, Answer, Index, Latest, Probe, Request};
        let all = [Request, Answer, Alarm, Latest, Index, Probe];
        all.into_iter().map(move |message| Self::Backups(cluster_id, message))
    }

    /// As what an encrypted cluster seals it, if it does. Bundles and snapshots have keys of their own.
    pub(super) fn content(self) -> Option<Content<'a>> {
        match self {
            Self::Manifests | Self::Revision(_) => Some(Content::Document("manifests")),
            Self::Document(name) => Some(Content::Document(name)),
            Self::Published => Some(Content::Settings),
            Self::Backups(_, BackupObject::Document(name)) => Some(Content::Kept(name)),
            Self::Index | Self::Keyring | Self::Lock => None,
            Self::Nodeup { .. } | Self::Bundle(_) | Self::Backups(..) => None,
        }
    }

    /// Its path below the cluster's folder, and its readers.
    fn describe(self) -> (String, Readers) {
        use Readers::*;
        match self {
            Self::Manifests => ("manifests.json".into(), Operator),
            Self::Revision(number) => (format!("{REVISIONS}{number:06}.json"), Operator),
            Self::Index => ("index.json".into(), Operator),
            Self::Keyring => ("keyring.json".into(), Operator),
            Self::Lock => ("lock.json".into(), ControlPlanes),
            Self::Document(name) => (format!("{DOCUMENTS}{name}.json"), Operator),
            Self::Published => (format!("{BLOBS}published.json"), ControlPlanes),
            Self::Nodeup { sha256 } => (format!("{BLOBS}nodeup-{sha256}"), Public),
            Self::Bundle(name) => (format!("{BLOBS}passing-{name}"), OneServer),
            Self::Backups(cluster_id, object) => {
                use BackupObject::{
                    Alarm, Answer, Document, Hold, Index, Keyring, Latest, Probe, Request, State,
                    Summary,
                };
                let (path, readers) = match object {
                    Document(name) => (format!("{name}.json"), Operator),
                    Keyring => (Self::Keyring.path(), Operator),
                    State => ("state.json".into(), Operator),
                    Index => (BackupIndex::OBJECT.into(), ControlPlanes),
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
