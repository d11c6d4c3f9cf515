//! What a live cluster's pods and clients rely on.

use std::convert::identity;

use super::Evidence;
use super::servers::servers;
use crate::addons;
use crate::engine::{Action, Key, Observed};
use crate::error::{Error, Result};
use crate::model::{API, ApiEndpoint};
use crate::resources::{FloatingIp, Port, Settings};
use crate::spec::Role;

pub fn same_pod_network(Evidence { model, observed, applied, .. }: &Evidence<'_>) -> Result<()> {
    let is_live = applied.hibernation.is_some()
        || observed.iter().any(|item| model.nodes.contains_key(&item.key));
    let published = observed.iter().find_map(Observed::details::<Settings>).filter(|_| is_live);
    let Some((live, wanted)) = published.zip(model.pod_network.as_ref()) else { return Ok(()) };
    addons::keep_pod_network(&live.published.addons.pod_network, wanted)
}

/// For each server but the bastions, whether it was made before this revision.
pub fn older_nodes(observed: &[Observed], revision: u64) -> impl Iterator<Item = bool> {
    let nodes = servers(observed).filter(|(_, it)| it.role() != Some(Role::Bastion));
    nodes.map(move |(_, it)| it.revision() < revision)
}

/// Every worker, and every kubeconfig, has the API's address.
pub fn same_api_address(Evidence { pins, model, plan, observed, .. }: &Evidence<'_>) -> Result<()> {
    let goes = |key: Key| {
        let mut changes = plan.changes.iter().filter(|change| change.key == key);
        changes.any(|change| matches!(change.action, Action::Delete | Action::Replace))
    };
    let vip = Key::of::<Port>(API);
    let before = observed.iter().find(|it| it.key == vip).and_then(|it| it.address);
    let after = model.blueprint.all::<Port>().find(|it| it.name == API);
    let comes_back = before.is_some() && before == after.and_then(|it| it.former_address);
    let is_direct =
        pins.api_endpoint == Some(ApiEndpoint::ControlPlanes) || pins.balancer_added.is_some();
    // A balancer that no node uses yet can be given up again.
    let is_unused = model.pins.api_endpoint == Some(ApiEndpoint::ControlPlanes)
        && pins.balancer_added.is_some_and(|added| older_nodes(observed, added).all(identity));
    let mut control_planes = model.stable_ports.iter().filter(|port| port.name() != API);
    let mut cure = "put the earlier settings back; to shut clients out, narrow kubernetesApiAccess";
    let consequence = if is_direct
        && control_planes.any(|port| goes(Key::of::<FloatingIp>(port.name())))
    {
        "a control plane's floating IP, which clients have in their kubeconfigs, would go"
    } else if is_unused {
        return Ok(());
    } else if goes(vip) && !comes_back {
        "its nodes reach the API through the balancer, and would be cut off"
    } else if goes(Key::of::<FloatingIp>(API)) {
        "the balancer's floating IP, which clients have in their kubeconfigs, would go"
    } else {
        match (pins.api_endpoint, model.pins.api_endpoint) {
            (
                Some(ApiEndpoint::ControlPlanes),
                Some(ApiEndpoint::Vip | ApiEndpoint::FloatingIp),
            ) if pins.balancer_added.is_none() => {
                cure = "to move them to the balancer as their servers are replaced, add \
                        --add-balancer to `update cluster` or `reconcile cluster`";
                "its nodes and clients connect to the control planes, whose certificates name no balancer"
            }
            (Some(ApiEndpoint::Vip), Some(ApiEndpoint::FloatingIp)) => {
                "its clients connect to the VIP, and its certificates name no floating IP"
            }
            _ => return Ok(()),
        }
    };
    let error = Error::new("this change would move the API address of a live cluster")
        .detail(consequence)
        .hint(cure);
    if pins.in_service { Err(error) } else { Ok(()) }
}
