//! Deleting a cluster's resources, or one group's, by their marks alone.

use std::collections::{BTreeSet, HashMap};

use super::{Decision, Snapshot, blockers};
use crate::engine::{Key, Observed, Plan, Removal, Resource};
use crate::error::{Error, Result};
use crate::guards::servers::has_role;
use crate::guards::{etcd_members, neighbours};
use crate::resources::leftovers::Aliases;
use crate::resources::{
    FloatingIp, Flux, KeyPair, Network, Server, ServerGroup, Subnet, leftovers,
};
use crate::spec::{Group, Role};

pub fn cluster(snapshot: &Snapshot, id: &str, with_volumes: bool) -> Result<Decision> {
    let owner = &snapshot.owner;
    if owner.id != id {
        let name = &owner.cluster;
        return Err(Error::new(format!("cluster {name} was deleted and created anew meanwhile")));
    }
    let stays = |item: &Observed| leftovers::DATA.contains(&item.key.kind) && !with_volumes;
    let (volumes, mut observed): (Vec<_>, Vec<_>) =
        snapshot.observed.iter().cloned().partition(stays);
    let volumes = volumes.iter().map(|Observed { key, id, .. }| {
        format!("{key} ({id}) holds your data, and stays unless you pass --delete-volumes")
    });
    let blockers = blockers::find(snapshot, &observed);
    if blockers.is_empty() {
        leave_subnets_to_their_network(&mut observed);
    }

    let servers = observed.iter().filter_map(Observed::details::<Server>);
    let key_pairs = servers.filter_map(|found| found.server.key_name.as_deref());
    let is_mine =
        |name: &str| observed.iter().any(|it| it.key.kind == KeyPair::KIND && it.id == name);
    let others: BTreeSet<&str> =
        key_pairs.filter(|name| owner.read_name(name).is_some() && !is_mine(name)).collect();
    let key_pairs = others.into_iter().map(|name| {
        format!("key pair {name} is another user's; only they can remove it:  openstack keypair delete {name}")
    });
    let namesakes = (snapshot.namesakes.ids.iter())
        .map(|id| format!("another cluster of this name, with id {id}, is left alone"));
    let addresses = observed.iter().filter_map(|it| it.details::<FloatingIp>()?.why_kept());
    let stored = snapshot.stored.as_ref().map(|it| Aliases::in_manifests(&it.manifests));
    let aliases = stored.unwrap_or_else(|| Aliases::of(&owner.cluster, None));
    let shared = neighbours::left_behind(&aliases, &snapshot.neighbours);
    let warnings =
        key_pairs.chain(namesakes).chain(shared).chain(addresses).chain(volumes).collect();
    let plan = match snapshot.may_make_workers {
        true => Plan::teardown(&servers_first(&observed)),
        false => Plan::teardown(&observed),
    };
    Ok(Decision { plan, observed, warnings, blockers, ..Decision::default() })
}

/// The control planes and then the other servers. The rest waits for the next survey, which finds
/// what the cluster has made until then. But some volumes are known only by their server.
fn servers_first(observed: &[Observed]) -> Vec<Observed> {
    let goes =
        |it: &&Observed| it.key.kind == Server::KIND || leftovers::DATA.contains(&it.key.kind);
    let (mut planes, rest): (Vec<_>, Vec<_>) =
        observed.iter().filter(goes).cloned().partition(|it| has_role(it, Role::ControlPlane));
    for plane in &mut planes {
        plane.uses.extend(rest.iter().map(|it| it.id.clone()));
    }
    [planes, rest].concat()
}

/// The group's slots go, and its server group unless another instance group shares that.
pub fn group(snapshot: &Snapshot, name: &str) -> Result<Decision> {
    let mut manifests = snapshot.stored()?.manifests.clone();
    let groups = manifests.view()?.groups;
    manifests.group(name)?;
    etcd_members::none_in_group(name, &snapshot.applied.pins, &snapshot.observed)?;
    manifests.remove_group(name)?;
    let server_group = |group: &Group| {
        let resource = ServerGroup::new(&group.server_group_name, &group.server_group_policy);
        Key::of::<ServerGroup>(resource.name())
    };
    let (this, others): (Vec<&Group>, Vec<&Group>) = groups.iter().partition(|it| it.name == name);
    let shared: Vec<Key> = others.into_iter().map(server_group).collect();
    let own = this.into_iter().map(server_group).find(|it| !shared.contains(it));
    let goes = |item: &&Observed| {
        item.slot.as_ref().is_some_and(|slot| *slot.group == *name)
            || own.as_ref() == Some(&item.key)
    };
    let observed = Vec::from_iter(snapshot.observed.iter().filter(goes).cloned());
    let (plan, manifests) = (Plan::teardown(&observed), Some(manifests));
    let mut state = snapshot.applied.clone();
    state.inventory = state.inventory.after(&plan);
    state.leaving.take_if(|it| *it.slot.group == *name);
    let state = Some(state).filter(|it| *it != snapshot.applied);
    let warnings = Flux::all(&observed).iter().filter_map(Flux::removal_warning).collect();
    Ok(Decision { plan, observed, state, manifests, warnings, ..Decision::default() })
}

/// Neutron deletes a network with its subnets, so the network waits for whatever uses them.
fn leave_subnets_to_their_network(to_delete: &mut [Observed]) {
    let networks = to_delete.iter().filter(|item| item.key.kind == Network::KIND);
    let networks: Vec<String> = networks.map(|network| network.id.clone()).collect();
    let mut network_of = HashMap::new();
    for item in to_delete.iter_mut() {
        if let Some(subnet) =
            item.details::<Subnet>().filter(|it| networks.contains(&it.network_id))
        {
            network_of.insert(subnet.id.clone(), subnet.network_id.clone());
            item.removal = Removal::Implied;
        }
    }
    for id in to_delete.iter_mut().flat_map(|item| &mut item.uses) {
        if let Some(network) = network_of.get(id) {
            id.clone_from(network);
        }
    }
}
