//! How patiently servers are drained and replaced.

use std::time::Duration;

use crate::spec::Role;

#[derive(Clone, Copy, Default)]
pub struct DrainOptions {
    pub timeout: Duration,
    /// Lets load balancers and kube-proxy notice that the pods have gone.
    pub delay: Duration,
    pub must_succeed: bool,
}

#[derive(Clone, Copy, Default)]
pub struct GateOptions {
    pub timeout: Duration,
    /// How many validations in a row must pass.
    pub count: u32,
    pub must_pass: bool,
}

#[derive(Clone, Copy, Default)]
pub struct RollOptions {
    pub drain: DrainOptions,
    pub gates: GateOptions,
    pub bastion_interval: Duration,
    pub control_plane_interval: Duration,
    pub node_interval: Duration,
    /// How many workers may be replaced at once. Without it, groups go in turn.
    pub parallel_workers: Option<usize>,
}

impl DrainOptions {
    /// A timeout of zero stands for none.
    pub(super) fn patience(&self) -> Duration {
        if self.timeout.is_zero() { Duration::MAX } else { self.timeout }
    }
}

impl RollOptions {
    pub(super) fn interval(&self, role: Role) -> Duration {
        match role {
            Role::Bastion => self.bastion_interval,
            Role::ControlPlane => self.control_plane_interval,
            Role::Node => self.node_interval,
        }
    }
}
