//! The flags of the verbs that drain or replace servers, with kops's names and defaults.

use std::time::Duration;

use super::api_access::ApiAccess;
use super::flags::duration;
use crate::ops::api::ApiRoute;
use crate::ops::{DrainOptions, GateOptions, RollOptions};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Draining")]
pub struct Draining {
    /// Do not ask Kubernetes: servers go undrained, and nothing is checked
    #[arg(long)]
    pub cloudonly: bool,
    /// How long a drain may take; 0 for no limit
    #[arg(long, default_value = "15m", value_parser = duration, value_name = "DURATION")]
    drain_timeout: Duration,
    /// Pause after each drain
    #[arg(long, default_value = "5s", value_parser = duration, value_name = "DURATION")]
    post_drain_delay: Duration,
    /// Stop if a drain does not finish
    #[arg(long, default_value_t = true)]
    fail_on_drain_error: bool,
    /// How long a new server, or the cluster, may take to be ready
    #[arg(long, default_value = "15m", value_parser = duration, value_name = "DURATION")]
    validation_timeout: Duration,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Replacing servers")]
pub struct How {
    /// Pause after each control plane
    #[arg(long, alias = "master-interval", default_value = "15s", value_parser = duration, value_name = "DURATION")]
    control_plane_interval: Duration,
    /// Pause after each worker
    #[arg(long, default_value = "15s", value_parser = duration, value_name = "DURATION")]
    node_interval: Duration,
    /// Pause after each bastion
    #[arg(long, default_value = "15s", value_parser = duration, value_name = "DURATION")]
    bastion_interval: Duration,
    /// Roll groups of workers side by side, and replace at most this many workers at once
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    max_parallel_workers: Option<u16>,
    /// Validations in a row that must pass after each server
    #[arg(long, default_value_t = 2, value_name = "COUNT")]
    validate_count: u32,
    /// Stop if the cluster does not validate
    #[arg(long, default_value_t = true)]
    fail_on_validate_error: bool,
    #[command(flatten)]
    pub draining: Draining,
    #[command(flatten)]
    api: ApiAccess,
}

impl Draining {
    /// For a verb that replaces nothing.
    pub fn options(&self) -> RollOptions {
        RollOptions {
            drain: DrainOptions {
                timeout: self.drain_timeout,
                delay: self.post_drain_delay,
                must_succeed: self.fail_on_drain_error,
            },
            gates: GateOptions { timeout: self.validation_timeout, count: 0, must_pass: true },
            ..RollOptions::default()
        }
    }
}

impl How {
    pub fn options(&self) -> RollOptions {
        let RollOptions { drain, gates, .. } = self.draining.options();
        let (count, must_pass) = (self.validate_count, self.fail_on_validate_error);
        RollOptions {
            drain,
            gates: GateOptions { count, must_pass, ..gates },
            bastion_interval: self.bastion_interval,
            control_plane_interval: self.control_plane_interval,
            node_interval: self.node_interval,
            parallel_workers: self.max_parallel_workers.map(usize::from),
        }
    }

    /// Absent with `--cloudonly`.
    pub fn route(&self) -> Option<ApiRoute> {
        (!self.draining.cloudonly).then(|| self.api.route())
    }
}
