//! States in which an update would do harm, and so does not start.

use super::record::Record;
use crate::addons;
use crate::error::{Error, Result};
use crate::model::{API, Entrance, Model, Pins};
use crate::openstack::nova;
use crate::plan::{Action, Key, Plan};
use crate::resources::{
    ClusterKeys, FloatingIp, Observed, Port, Publication, Resource, Server, Survey, Volume,
};
use crate::store::Stored;

pub async fn kops_built_a_namesake(survey: &Survey<'_>) -> Result<bool> {
    let servers = survey.listings.all::<nova::Server>().await?;
    let mut marks = servers.iter().map(|server| &server.metadata);
    Ok(marks.any(|it| it.get("k8s") == Some(&survey.owner.cluster) && it.contains_key("KopsRole")))
}

/// The store and the cloud must be talking about the same cluster.
pub async fn check_identity(
    survey: &Survey<'_>,
    stored: &Stored,
    observed: &[Observed],
) -> Result<()> {
    let name = &survey.owner.cluster;
    let mut errors = Vec::new();
    for id in survey.namesakes() {
        errors.push(
            Error::new(format!("this project holds another cluster named {name}"))
                .detail(format!(
                    "its resources carry the id {id}; the one in this store has {}",
                    stored.id
                ))
                .hint("if it is in use, point --state at its store, or give this one another name")
                .hint(format!("if it is left over:  kopstack delete cluster {name} --id {id}")),
        );
    }
    if kops_built_a_namesake(survey).await? {
        errors.push(
            Error::new(format!("this project holds a cluster named {name} that kops built"))
                .detail("their cloud controllers would claim each other's balancers and volumes")
                .hint("give this one another name"),
        );
    }

    let newest =
        observed.iter().filter_map(Observed::details::<Server>).map(|it| it.revision()).max();
    if let Some(newest) = newest.filter(|newest| *newest > stored.revision) {
        errors.push(
            Error::new(format!("the state store is older than the servers of {name}"))
                .detail(format!(
                    "it holds revision {}; a server was made from {newest}",
                    stored.revision
                ))
                .hint("point --state at the current store, or restore a newer copy of it"),
        );
    }
    if newest.is_some() && !observed.iter().any(|item| item.key.kind == ClusterKeys::KIND) {
        errors.push(
            Error::new(format!("the keys of {name} are missing from the state store"))
                .detail("its servers trust those keys, and would not trust new ones")
                .hint("restore the store's documents from a backup, or delete the cluster"),
        );
    }
    Error::all(errors)
}

/// Both are stored before the first server is made, so their absence later is a loss.
pub fn check_memory(record: &Record, observed: &[Observed]) -> Result<()> {
    let has = |kind| observed.iter().any(|item| item.key.kind == kind);
    let loss = if record.versions.is_none() && has(Server::KIND) {
        Error::new("documents/applied.json is missing from the state store")
            .detail("without it an update could take live etcd volumes for new ones, and move pinned versions")
    } else if record.pins.in_service && has(Volume::KIND) && !has(ClusterKeys::KIND) {
        Error::new("documents/keys.json is missing from the state store")
            .detail("the Secrets on the etcd volumes are encrypted with one of those keys")
    } else {
        return Ok(());
    };
    Err(loss.hint("restore the store's documents from a backup, or delete the cluster"))
}

pub fn check_pod_network(model: &Model, observed: &[Observed]) -> Result<()> {
    let is_live = observed.iter().any(|item| model.nodes.contains_key(&item.key));
    let published = observed.iter().find_map(Observed::details::<Publication>).filter(|_| is_live);
    match published.zip(model.pod_network.as_ref()) {
        Some((live, wanted)) => {
            addons::keep_pod_network(&live.published.addons.pod_network, wanted)
        }
        None => Ok(()),
    }
}

/// Every worker, and every kubeconfig, has the API's address.
pub fn check_api_address(pins: &Pins, model: &Model, plan: &Plan) -> Result<()> {
    let goes = |key: Key| {
        let mut changes = plan.changes.iter().filter(|change| change.key == key);
        changes.any(|change| matches!(change.action, Action::Delete | Action::Replace))
    };
    let consequence = if goes(Key::of::<Port>(API)) {
        "its nodes reach the API through the balancer, and would be cut off"
    } else if goes(Key::of::<FloatingIp>(API)) {
        "the balancer's floating IP, which clients have in their kubeconfigs, would go"
    } else {
        let mut control_planes = model.stable_ports.iter();
        match (pins.entrance, model.pins.entrance) {
            (Some(Entrance::ControlPlanes), Some(Entrance::Vip | Entrance::FloatingIp)) => {
                "its nodes and clients connect to the control planes, whose certificates name no balancer"
            }
            (Some(Entrance::Vip), Some(Entrance::FloatingIp)) => {
                "its clients connect to the VIP, and its certificates name no floating IP"
            }
            (Some(Entrance::ControlPlanes), _)
                if control_planes.any(|port| goes(Key::of::<FloatingIp>(port.name()))) =>
            {
                "a control plane's floating IP, which clients have in their kubeconfigs, would go"
            }
            _ => return Ok(()),
        }
    };
    let error = Error::new("this change would move the API address of a live cluster")
        .detail(consequence)
        .hint("put the earlier settings back; to shut clients out, narrow kubernetesApiAccess");
    if pins.in_service { Err(error) } else { Ok(()) }
}
