//! What Nova's and Kubernetes' many states mean for a repair.

use crate::workers::{Node, Server};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Power {
    /// It may be writing to its volumes.
    Running,
    /// Its host has confirmed that it is off, and nothing is about to start it.
    Off,
    /// It is being built, started, stopped or rebooted. With its host down, that never ends.
    Changing,
    Deleting,
    /// Nova has stopped it, and keeps it for a while.
    SoftDeleted,
    /// Its build failed, so it never had a pod.
    NeverRan,
    /// Someone has paused, shelved or rescued it, is moving it, or Nova cannot tell.
    Other,
}

impl Power {
    pub fn of(server: &Server, node: Option<&Node>) -> Self {
        let is_switch = |task: &str| task.starts_with("reboot") || task.starts_with("powering-");
        match (server.status.as_str(), server.task_state.as_deref()) {
            _ if server.is_deleting() => Self::Deleting,
            ("BUILD", _) => Self::Changing,
            (_, Some(task)) if is_switch(task) => Self::Changing,
            ("ERROR", None) if server.launched_at.is_none() && node.is_none() => Self::NeverRan,
            ("ACTIVE" | "ERROR", None) => Self::Running,
            ("SHUTOFF", None) => Self::Off,
            ("SOFT_DELETED", None) => Self::SoftDeleted,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Ready,
    NotReady,
    NoNode,
}

impl Health {
    pub fn of(node: Option<&Node>) -> Self {
        node.map_or(Self::NoNode, |node| if node.is_ready { Self::Ready } else { Self::NotReady })
    }
}

/// Why a server is its operator's business, if it is.
pub fn reason_to_leave(server: &Server, node: Option<&Node>) -> Option<String> {
    if node.is_some_and(|node| !node.may_repair) {
        Some(format!("its Node has {}=false", nodeup_bundle::workers::REPAIR_ANNOTATION))
    } else if server.locked {
        Some("it is locked in Nova".into())
    } else if Power::of(server, node) == Power::Other {
        Some(format!("Nova shows it as {}", server.task_state.as_ref().unwrap_or(&server.status)))
    } else {
        None
    }
}
