//! What a round of repair decides.

use super::step::Step;

pub const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

#[derive(Debug, Default)]
pub struct Decision {
    pub actions: Vec<Action>,
    pub notices: Vec<Notice>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// A change to the slot of this name.
    Slot(String, Change),
    /// Reads the slot again, ahead of the next survey.
    Look(String),
    AddSlot {
        group: String,
        in_place_of: String,
    },
    /// By the server's id.
    StartControlPlane(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Mark(Step),
    /// Puts the slot at rest, and takes back the taint.
    Clear,
    Start,
    Reboot,
    Stop,
    /// Has Kubernetes free the volumes of this Node, without waiting for its kubelet.
    Taint(String),
    DeleteServer,
    Refill,
    RemoveSlot,
    /// Asks Nova by id for the server of a Node that the slot has left behind.
    AskForServerOf(String),
    DeleteNode(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// The new server is still being made.
    Waiting,
    /// Nova no longer has the server that was asked for.
    Gone,
    /// The cloud will not make a server now.
    Refused,
    Failed,
}

/// A lasting reason why something is not repaired.
#[derive(Debug, PartialEq)]
pub struct Notice {
    /// A slot or a group, or nothing if it concerns all workers.
    pub subject: Option<String>,
    pub kind: NoticeKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoticeKind {
    /// It goes on by itself.
    Waiting,
    Skipped,
    Halted,
    Stranded,
}

impl Action {
    /// What a failure of it holds up.
    pub fn subject(&self) -> &str {
        match self {
            Self::Slot(subject, _)
            | Self::Look(subject)
            | Self::AddSlot { group: subject, .. }
            | Self::StartControlPlane(subject) => subject,
        }
    }
}
