//! What an update may do to the members of a live etcd: add to them, and replace a minority.

use super::Evidence;
use crate::engine::{Key, Observed, Plan, Resource};
use crate::error::{Error, Result};
use crate::model::{API, Pins, volume_name};
use crate::resources::{Server, Volume};
use crate::spec::EtcdCluster;

/// Comes before the plan's own refusals, which would suggest deleting the volumes by hand.
pub fn none_removed(Evidence { spec, pins, observed, .. }: &Evidence<'_>) -> Result<()> {
    let etcd_clusters = &spec.cluster.etcd_clusters;
    let refusal = |etcd: &EtcdCluster| {
        let earlier = pins.etcd_members.get(&etcd.name)?.keys();
        let gone = earlier.filter(|name| etcd.members.iter().all(|it| it.name != **name));
        let gone = Vec::from_iter(gone.cloned()).join(", ");
        let name = &etcd.name;
        (!gone.is_empty())
            .then(|| shrinks(format!("members cannot be taken out of etcd cluster {name}: {gone}")))
    };
    Error::all(etcd_clusters.iter().filter_map(refusal))?;
    // An update that was cut short may have added members without recording them.
    let members = || etcd_clusters.iter().flat_map(|it| &it.members);
    let refusal = |item: &Observed| {
        let group = item.details::<Server>().filter(|it| it.may_run_etcd())?.group();
        if members().all(|it| it.instance_group != group) {
            return Some(holds_members(group));
        }
        let slot = item.slot.as_ref().filter(|slot| members().all(|it| it.slot() != **slot))?;
        Some(shrinks(format!("control plane {slot} holds members of the live etcd, and cannot go")))
    };
    Error::all(observed.iter().filter_map(refusal))
}

/// For deleting a group. Its server or its volumes count, whatever the spec says by now.
pub fn none_in_group(group: &str, pins: &Pins, observed: &[Observed]) -> Result<()> {
    let is_pinned = |id| pins.etcd_members.values().flat_map(|it| it.values()).any(|it| it == id);
    let is_member = |item: &Observed| match item.details::<Server>() {
        Some(server) => server.may_run_etcd() && server.group() == group,
        None => item.details::<Volume>().and_then(Volume::group_of) == Some(group),
    };
    let mut held = observed.iter().filter(|item| is_member(item));
    match held.any(|item| item.key.kind == Server::KIND || is_pinned(&item.id)) {
        true => Err(holds_members(group)),
        false => Ok(()),
    }
}

fn holds_members(group: &str) -> Error {
    shrinks(format!("instance group {group} holds members of the live etcd, and cannot go"))
}

fn shrinks(message: String) -> Error {
    Error::new(message)
        .detail("control planes can grow but not shrink: those left could lose their quorum")
        .hint("keep the members and their groups in the spec, or put them back")
        .hint("or take a backup, delete the cluster, create a smaller one and restore into it")
}

/// The other members know each by its address.
pub fn none_moved(Evidence { pins, model, .. }: &Evidence<'_>) -> Result<()> {
    let moved = model.moved_ports.iter().filter(|port| pins.in_service && *port != API);
    Error::all(moved.map(|slot| {
        Error::new(format!("control plane {slot} cannot move to another subnet"))
            .detail("etcd knows its members by their addresses")
            .hint(
                "put its subnet back; or take a backup, and make the change with `restore cluster`",
            )
    }))
}

/// The volumes that held a member's data and are gone. They are compared by id, since an
/// interrupted run may have made blank ones with the same names.
fn lost(etcd: &EtcdCluster, pins: &Pins, plan: &Plan) -> Vec<String> {
    let earlier = pins.etcd_members.get(&etcd.name).into_iter().flatten();
    let volumes = earlier.map(|(member, id)| (volume_name(etcd, member), id));
    let lost = volumes.filter(|(name, id)| plan.known.id_of(&Key::of::<Volume>(name)) != Some(id));
    lost.map(|(name, _)| name).collect()
}

/// A blank member can only join a quorum.
pub fn quorum_left(Evidence { spec, pins, plan, .. }: &Evidence<'_>) -> Result<()> {
    let refusal = |etcd: &EtcdCluster| {
        let (name, cluster, lost) = (&etcd.name, &spec.cluster.name, lost(etcd, pins, plan));
        let error = match pins.etcd_members.get(name) {
            Some(earlier) if lost.len() * 2 < earlier.len() => return None,
            Some(_) => Error::new(format!("etcd cluster {name} has lost its quorum for good"))
                .detail(format!("these volumes are gone: {}", lost.join(", "))),
            None => Error::new(format!("etcd cluster {name} cannot be added to a live cluster"))
                .hint("take it out again, or start all of etcd anew from a fresh backup"),
        };
        Some(error.hint(format!("kopstack restore cluster {cluster} --backup latest")))
    };
    Error::all(spec.cluster.etcd_clusters.iter().filter(|_| pins.in_service).filter_map(refusal))
}

pub fn warnings(Evidence { spec, pins, plan, .. }: &Evidence<'_>) -> Vec<String> {
    let lost = spec.cluster.etcd_clusters.iter().flat_map(|etcd| lost(etcd, pins, plan));
    let warning =
        |name| format!("volume {name} is lost: its member starts blank, and rejoins etcd");
    lost.map(warning).collect()
}
