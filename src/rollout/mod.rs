//! Takes servers out of a live cluster without downtime: small plans, with gates between them.

mod agenda;
mod api;
mod drain;
mod gates;
mod journal;
mod outlook;
mod pace;
mod planes;
mod roll;
mod surplus;

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

pub use agenda::{Agenda, Selection, Share};
pub use api::{Dialer, Kubernetes};
pub use journal::Journal;
pub use roll::{Ending, Roll};
pub use surplus::{drain_surplus, release};

use crate::cluster::{self, Instance, Scope, Update};
use crate::error::Result;
use crate::openstack::Cloud;
use crate::spec::Role;
use crate::store::{ClusterStore, Lock, Stored};
use crate::text::one_line;

/// One revision of a cluster, with the cloud and the store that it is in.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub cloud: &'a Cloud,
    pub store: &'a ClusterStore,
    pub stored: &'a Stored,
}

impl Site<'_> {
    pub async fn plan(&self, scope: &Scope) -> Result<Update> {
        Update::plan(self.cloud, self.store, self.stored, scope).await
    }

    pub async fn apply(&self, update: &Update, lock: &Lock) -> Result<()> {
        update.apply(self.cloud, self.store, lock).await
    }

    async fn instances(&self) -> Result<Vec<Instance>> {
        cluster::instances(self.cloud, self.stored).await
    }
}

#[derive(Clone, Copy)]
pub struct DrainOptions {
    pub timeout: Duration,
    /// Lets load balancers and kube-proxy notice that the pods have gone.
    pub delay: Duration,
    pub must_succeed: bool,
}

#[derive(Clone, Copy)]
pub struct GateOptions {
    pub timeout: Duration,
    /// How many validations in a row must pass.
    pub count: u32,
    pub must_pass: bool,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub drain: DrainOptions,
    pub gates: GateOptions,
    pub bastion_interval: Duration,
    pub control_plane_interval: Duration,
    pub node_interval: Duration,
}

impl Options {
    fn interval(&self, role: Role) -> Duration {
        match role {
            Role::Bastion => self.bastion_interval,
            Role::ControlPlane => self.control_plane_interval,
            Role::Node => self.node_interval,
        }
    }
}

/// Progress goes to standard error. Names in it come from the cluster, and must not steer a terminal.
fn tell(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", one_line(&line.to_string()));
}
