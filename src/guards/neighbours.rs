//! Two clusters of one project must not go by the same `clusterName` unnoticed.

use crate::resources::leftovers::{Aliases, Neighbours};
use crate::spec::Cluster;

const FIELDS: [&str; 2] = [
    "spec.cloudControllerManager.clusterName",
    "spec.cloudConfig.openstack.blockStorage.clusterName",
];
const HARMS: [&str; 2] =
    ["their cloud controllers claim each other's balancers", "their volumes cannot be told apart"];

/// For an update. The two may have run like that for years, so it is no refusal.
pub fn warnings(cluster: &Cluster, neighbours: &Neighbours) -> Vec<String> {
    let aliases = Aliases::of(&cluster.name, Some(cluster));
    let warning = |((alias, field), harm): ((&str, &str), &str)| {
        let others = neighbours.sharing(alias).join(" and ");
        (!others.is_empty()).then(|| {
            format!(
                "{field}: cluster {others} in this project goes by {alias:?} too, so {harm}; \
                 give each a clusterName of its own"
            )
        })
    };
    aliases.names().into_iter().zip(FIELDS).zip(HARMS).filter_map(warning).collect()
}

/// For a delete.
pub fn left_behind(aliases: &Aliases, neighbours: &Neighbours) -> Vec<String> {
    let warning = |alias: &str| {
        let others = neighbours.sharing(alias).join(" and ");
        (!others.is_empty()).then(|| {
            format!(
                "cluster {others} goes by the clusterName {alias:?} too, so balancers and volumes \
                 of that name stay unless they are on this cluster's subnets or servers"
            )
        })
    };
    let mut warnings = Vec::from_iter(aliases.names().into_iter().filter_map(warning));
    warnings.dedup();
    warnings
}
