//! What the cluster does to its workers by itself.

use std::time::Duration;

use super::{GoDuration, apply, block};

#[apply(block)]
pub struct ClusterAutoscaler {
    /// Let the groups of workers grow and shrink between their `minSize` and `maxSize`.
    pub enabled: bool,
}

#[apply(block)]
pub struct AutoRepair {
    /// Start, reboot and replace the workers that fail.
    pub enabled: bool,
    /// How long a node may be not Ready before it is rebooted, and again before it is replaced.
    /// Default: `5m`.
    #[default(GoDuration(Duration::from_mins(5)))]
    pub not_ready_timeout: GoDuration,
    /// How long a new server may take to join. Default: `15m`.
    #[default(GoDuration(Duration::from_mins(15)))]
    pub join_timeout: GoDuration,
}
