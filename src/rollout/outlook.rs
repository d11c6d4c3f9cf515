//! What a roll asks of a planned update.

use crate::cluster::{Instance, Update};
use crate::error::{Error, Result};
use crate::plan::Action;

impl Update {
    pub fn instances(&self) -> Vec<Instance> {
        Instance::all(&self.observed)
    }

    pub(super) fn is_outdated(&self, instance: &Instance) -> bool {
        self.plan.changes.iter().any(|it| it.key == instance.key && it.action == Action::Outdated)
    }

    /// New servers would be made for a network, firewall or add-ons that are not there yet.
    pub fn require_applied(&self) -> Result<()> {
        match self.applied_revision().filter(|applied| *applied != self.revision) {
            None => Ok(()),
            Some(applied) => Err(Error::new(format!(
                "the spec is at revision {}, and the cloud at {applied}",
                self.revision
            ))
            .hint("apply it first:  kopstack update cluster --yes")
            .hint("or do both in one:  kopstack reconcile cluster --yes")),
        }
    }
}
