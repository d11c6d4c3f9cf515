//! The verbs that look at a running cluster, or at the cloud.

pub mod check_cloud;
pub mod doctor;
pub mod dump;
pub mod get_assets;
pub mod get_instances;
pub mod graph;
pub mod server;
pub mod status;
pub mod validate_cluster;
