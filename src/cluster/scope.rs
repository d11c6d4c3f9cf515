//! Limits an update to a phase, to some instance groups, or to one step of a roll.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::model::{group_of, slot_of};
use crate::plan::Key;
use crate::resources::{
    Balancer, KeyPair, Network, Observed, Publication, Removal, Resource, Router, RouterInterface,
    Rules, SecurityGroup, Server, ServerGroup, Subnet, Volume,
};
use crate::spec::{Manifests, Resolved, Role};
use crate::store::StoredBackup;

/// Each phase includes those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    PartialOrd,
    clap::ValueEnum,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Network,
    Security,
    #[default]
    Cluster,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub phase: Phase,
    pub groups: Vec<String>,
    pub roles: Vec<Role>,
    /// Delete surplus servers without draining them.
    pub cloud_only: bool,
    /// The ids of surplus servers that have been drained.
    pub drained: BTreeSet<String>,
    /// The ids of resources to replace, whether they differ or not.
    pub replace: BTreeSet<String>,
    /// Servers beyond their size, by group.
    pub surge: BTreeMap<String, u32>,
    /// The slots of control planes that stay out of the balancer.
    pub resting: BTreeSet<String>,
    /// For a step of a roll: only these slots, and what follows the servers.
    pub slots: Option<BTreeSet<String>>,
    /// Discard etcd's data, and start again from this.
    pub restore: Option<StoredBackup>,
}

impl Scope {
    pub(super) fn check(&self, manifests: &Manifests) -> Result<()> {
        self.groups.iter().try_for_each(|name| manifests.group(name).map(drop))
    }

    pub(super) fn widen(&self, mut spec: Resolved) -> Resolved {
        for group in &mut spec.groups {
            group.min_size += self.surge.get(&group.name).unwrap_or(&0);
        }
        spec
    }

    /// Tells the planner what may go, and what must.
    pub(super) fn sentence(&self, item: &mut Observed) {
        item.condemned |= self.replace.contains(&item.id);
        let Some(server) = item.details::<Server>() else { return };
        let is_empty = server.role() == Some(Role::Bastion) || self.drained.contains(&item.id);
        if is_empty || self.cloud_only {
            item.removal = Removal::Freely;
        }
    }

    fn has_all_groups(&self) -> bool {
        self.groups.is_empty() && self.roles.is_empty()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.phase == Phase::Cluster && self.has_all_groups() && self.slots.is_none()
    }

    pub(super) fn includes(&self, spec: &Resolved, key: &Key) -> bool {
        if let Some(slots) = &self.slots {
            let follows = [Balancer::KIND, Publication::KIND, ServerGroup::KIND, KeyPair::KIND];
            return follows.contains(&key.kind)
                || slot_of(key).is_some_and(|it| slots.contains(&it));
        }
        let phase = match key.kind {
            Network::KIND | Subnet::KIND | Router::KIND | RouterInterface::KIND => Phase::Network,
            SecurityGroup::KIND | Rules::KIND => Phase::Security,
            _ => Phase::Cluster,
        };
        let chosen = |name: &str| {
            let mut groups = spec.groups.iter().filter(|group| group.name == name);
            self.groups.iter().any(|group| group == name)
                || groups.any(|group| self.roles.contains(&group.role))
        };
        // These come along with the servers that need them.
        let for_servers = [Volume::KIND, ServerGroup::KIND, KeyPair::KIND].contains(&key.kind);
        phase <= self.phase && (self.has_all_groups() || group_of(key).map_or(!for_servers, chosen))
    }
}
