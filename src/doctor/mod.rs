//! Why can't I reach it? Walks each path through what the cloud really holds, and sends no packet.

mod api;
mod balancer;
mod certificates;
pub mod cloud;
mod filter;
mod hosts;
mod nodes;
mod report;
mod routes;
mod servers;
mod services;
#[cfg(test)]
mod tests;
mod view;

use ipnet::IpNet;
use jiff::Timestamp;

pub use self::filter::range;
pub use self::nodes::KubernetesView;
pub use self::report::{Report, Status};
pub use self::view::View;
use crate::error::Result;
use crate::pki::Keys;

/// `from` is the one client to ask about. `kubernetes` is absent if it was not to be contacted.
pub fn examine(
    view: &View,
    from: Option<IpNet>,
    keys: Option<&Keys>,
    kubernetes: Option<&Result<KubernetesView>>,
    now: Timestamp,
) -> Report {
    let mut paths = Vec::from_iter(api::from_clients(view, from));
    paths.extend(api::from_nodes(view));
    paths.push(servers::node_to_node(view));
    paths.extend(servers::etcd(view));
    paths.push(servers::outward(view));
    paths.extend(servers::ssh(view, from));
    paths.extend(services::paths(view, from));
    paths.extend(kubernetes.map(|seen| nodes::path(&view.slots, seen.as_ref())));
    let served = kubernetes.and_then(|seen| seen.as_ref().ok()?.certificate.as_deref());
    paths.push(certificates::path(keys, served, now));
    Report::new(&view.owner.cluster, paths)
}
