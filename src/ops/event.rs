//! What operations tell while they run.

use super::ClusterHandle;
use crate::decide::{Decision, Outline};
use crate::engine::{Plan, Progress};
use crate::model::Leaving;
use crate::openstack::Cloud;

pub enum Event<'a> {
    Task(Progress<'a>),
    /// A line on what is being done or waited for.
    Status(String),
    Warning(String),
    /// An update that is about to be applied, as a part of a longer operation.
    Updating {
        cluster: &'a ClusterHandle<'a>,
        cloud: &'a Cloud,
        decision: &'a Decision,
    },
    /// A roll that is about to begin.
    Rolling(&'a Outline),
    /// A slot that is about to be removed.
    Shrinking {
        leaving: &'a Leaving,
        /// Whether a new revision gets the lower `minSize`.
        edits_spec: bool,
        plan: &'a Plan,
    },
    /// A cluster's resources that are about to be deleted.
    Deleting(&'a Decision),
    /// The context of a deleted cluster has been removed from the kubeconfig.
    KubeconfigRemoved(&'a str),
}
