//! What a hibernating cluster cannot do, and what its other guards need for want of servers.

use super::Evidence;
use super::servers::servers;
use crate::engine::{Action, Key, Observed};
use crate::error::{Error, Result};
use crate::model::{API, AppliedState, Stage};
use crate::resources::Port;

/// Says how far it has come, and what to do about that.
pub fn state(cluster: &str, stage: Stage) -> Error {
    let [wake, hibernate] =
        ["wake", "hibernate"].map(|verb| format!("kopstack {verb} cluster {cluster} --yes"));
    match stage {
        Stage::Stopping => Error::new(format!("cluster {cluster} has begun to hibernate"))
            .hint(format!("to finish that:  {hibernate}"))
            .hint(format!("to undo it:  {wake}")),
        Stage::Hibernating => Error::new(format!("cluster {cluster} is hibernating"))
            .hint(format!("to wake it:  {wake}")),
        Stage::Waking => Error::new(format!("cluster {cluster} has begun to wake"))
            .hint(format!("to finish that:  {wake}"))
            .hint(format!("to undo it:  {hibernate}")),
    }
}

/// For what needs all of the cluster's servers.
pub fn require_awake(cluster: &str, applied: &AppliedState) -> Result<()> {
    applied.stage().map_or(Ok(()), |stage| Err(state(cluster, stage)))
}

/// For what only looks at the servers, and so may tell why a wake does not finish.
pub fn require_servers(cluster: &str, applied: &AppliedState) -> Result<()> {
    match applied.stage() {
        Some(stage @ Stage::Hibernating) => Err(state(cluster, stage)),
        _ => Ok(()),
    }
}

/// Whether some etcd member has no server that could tell what it last ran.
pub fn has_absent_member(applied: &AppliedState, observed: &[Observed]) -> bool {
    applied.hibernation.is_some()
        && servers(observed).filter(|(_, it)| it.may_run_etcd()).count() < applied.pins.etcd_size()
}

/// No server holds a control plane's port in place meanwhile, but etcd still knows it by its address.
pub fn same_addresses(Evidence { applied, pins, model, plan, .. }: &Evidence<'_>) -> Result<()> {
    let moves = |port: &&Port| {
        let key = Key::of::<Port>(&port.name);
        port.name != API
            && !model.moved_ports.contains(&port.name)
            && pins.addresses.get(&port.name).is_some_and(|it| port.former_address != Some(*it))
            && plan.changes.iter().any(|it| it.key == key && it.action == Action::Replace)
    };
    let ports = model.blueprint.all::<Port>().filter(|_| applied.hibernation.is_some());
    Error::all(ports.filter(moves).map(|port| {
        Error::new(format!("control plane {} would lose its address", port.name))
            .detail("etcd knows its members by their addresses")
            .hint("put its subnet back")
    }))
}
