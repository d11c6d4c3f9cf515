//! Deleting a cluster's resources, or one group's, by their marks alone.

use std::collections::{BTreeSet, HashMap};

use super::{blockers, guards};
use crate::apply::{self, Context};
use crate::error::{Error, Result};
use crate::model::group_of;
use crate::openstack::Cloud;
use crate::plan::{Key, Plan};
use crate::resources::leftovers::{self, Aliases};
use crate::resources::{
    FloatingIp, KeyPair, Network, Observed, Owner, Removal, Resource, Server, ServerGroup, Subnet,
    Survey,
};
use crate::spec::Group;
use crate::store::{ClusterStore, Lock, Stored};

/// A cluster to delete.
pub struct Target {
    pub owner: Owner,
    pub aliases: Aliases,
    /// A draft's name proves nothing about what the cloud holds.
    pub was_applied: bool,
    /// Whether the volumes of PersistentVolumes go too.
    pub with_volumes: bool,
}

pub struct Teardown {
    pub doomed: Vec<Observed>,
    /// Others' resources that stand in the way.
    pub blockers: Vec<String>,
    /// What is the cluster's, or looks like it, but will stay.
    pub notices: Vec<String>,
    cloud: Cloud,
    owner: Owner,
}

/// The ids under which the project holds resources of a cluster with this name.
pub async fn ids_in_cloud(cloud: &Cloud, name: &str) -> Result<BTreeSet<String>> {
    let nobody = Owner { cluster: name.into(), id: String::new() };
    let survey = Survey::new(cloud, &nobody, None);
    survey.everything().await?;
    Ok(survey.namesakes())
}

/// Neutron deletes a network with its subnets, so the network waits for whatever uses them.
fn leave_subnets_to_their_network(doomed: &mut [Observed]) {
    let networks = doomed.iter().filter(|item| item.key.kind == Network::KIND);
    let networks: Vec<String> = networks.map(|network| network.id.clone()).collect();
    let mut network_of = HashMap::new();
    for item in doomed.iter_mut() {
        if let Some(subnet) =
            item.details::<Subnet>().filter(|it| networks.contains(&it.network_id))
        {
            network_of.insert(subnet.id.clone(), subnet.network_id.clone());
            item.removal = Removal::Implied;
        }
    }
    for id in doomed.iter_mut().flat_map(|item| &mut item.uses) {
        if let Some(network) = network_of.get(id) {
            id.clone_from(network);
        }
    }
}

impl Teardown {
    pub async fn of_cluster(cloud: &Cloud, target: &Target) -> Result<Self> {
        let owner = &target.owner;
        let survey = Survey::new(cloud, owner, None);
        let mut doomed = survey.everything().await?;
        doomed.retain(|item| item.removal != Removal::Implied);

        let mut aliases = target.aliases.clone();
        let has_twin =
            !survey.namesakes().is_empty() || guards::kops_built_a_namesake(&survey).await?;
        if has_twin || (doomed.is_empty() && !target.was_applied) {
            aliases.unique = None;
        }
        leftovers::add(&survey, &aliases, &mut doomed).await?;
        let stays =
            |item: &mut Observed| leftovers::DATA.contains(&item.key.kind) && !target.with_volumes;
        let volumes = doomed.extract_if(.., stays).map(|Observed { key, id, .. }| {
            format!("{key} ({id}) holds your data, and stays unless you pass --delete-volumes")
        });
        let volumes: Vec<String> = volumes.collect();
        let blockers = blockers::find(&survey, &doomed).await?;
        if blockers.is_empty() {
            leave_subnets_to_their_network(&mut doomed);
        }

        let servers = doomed.iter().filter_map(Observed::details::<Server>);
        let key_pairs = servers.filter_map(|found| found.server.key_name.as_deref());
        let is_mine =
            |name: &str| doomed.iter().any(|it| it.key.kind == KeyPair::KIND && it.id == name);
        let others: BTreeSet<&str> =
            key_pairs.filter(|name| owner.read_name(name).is_some() && !is_mine(name)).collect();
        let key_pairs = others.into_iter().map(|name| {
            format!("key pair {name} is another user's; only they can remove it:  openstack keypair delete {name}")
        });
        let namesakes = survey.namesakes().into_iter();
        let namesakes = namesakes
            .map(|id| format!("another cluster of this name, with id {id}, is left alone"));
        let addresses = doomed.iter().filter_map(|it| it.details::<FloatingIp>()?.why_kept());
        let notices = key_pairs.chain(namesakes).chain(addresses).chain(volumes).collect();
        Ok(Self { doomed, blockers, notices, cloud: cloud.clone(), owner: owner.clone() })
    }

    /// The group's slots, and its server group unless another instance group shares that.
    pub async fn of_group(cloud: &Cloud, stored: &Stored, name: &str) -> Result<Self> {
        let groups = stored.manifests.view()?.groups;
        let server_group = |group: &Group| {
            let resource = ServerGroup::new(&group.server_group_name, &group.server_group_policy);
            Key::of::<ServerGroup>(resource.name())
        };
        let (this, others): (Vec<&Group>, Vec<&Group>) =
            groups.iter().partition(|it| it.name == name);
        let shared: Vec<Key> = others.into_iter().map(server_group).collect();
        let own: Vec<Key> =
            this.into_iter().map(server_group).filter(|it| !shared.contains(it)).collect();

        let owner = super::owner(stored);
        let mut doomed = Survey::new(cloud, &owner, None).everything().await?;
        doomed.retain(|item| group_of(&item.key) == Some(name) || own.contains(&item.key));
        Ok(Self { doomed, blockers: Vec::new(), notices: Vec::new(), cloud: cloud.clone(), owner })
    }

    pub fn is_empty(&self) -> bool {
        self.doomed.is_empty()
    }

    /// `state` is absent when the cluster's state is lost.
    pub async fn apply(&self, state: Option<(&ClusterStore, &Lock)>) -> Result<()> {
        let Plan { tasks, known, .. } = Plan::teardown(&self.doomed);
        let outcome =
            apply::run(&tasks, &Context::new(&self.cloud, &self.owner, state, known)).await;
        outcome.map_err(|error| self.blockers.iter().fold(error, Error::detail))
    }
}
