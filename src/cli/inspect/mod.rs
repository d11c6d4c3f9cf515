//! The verbs that look at a running cluster.

pub mod doctor;
pub mod dump;
pub mod get_assets;
pub mod get_instances;
pub mod graph;
pub mod validate_cluster;
