//! The DNS names of a cluster's API.

use super::Cluster;

pub fn public_name(cluster: &Cluster) -> String {
    cluster.master_public_name.clone().unwrap_or_else(|| format!("api.{}", cluster.name))
}

/// Always on the API server's certificate, whether or not it resolves.
pub fn internal_name(cluster_name: &str) -> String {
    format!("api.internal.{cluster_name}")
}
