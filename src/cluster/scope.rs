//! Limits an update to a phase, or to some instance groups.

use crate::error::Result;
use crate::model::group_of;
use crate::plan::Key;
use crate::resources::{
    KeyPair, Network, Resource, Router, RouterInterface, Rules, SecurityGroup, ServerGroup, Subnet,
    Volume,
};
use crate::spec::{Manifests, Resolved, Role};

/// Each phase includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, clap::ValueEnum)]
pub enum Phase {
    Network,
    Security,
    #[default]
    Cluster,
}

#[derive(Default)]
pub struct Scope {
    pub phase: Phase,
    pub groups: Vec<String>,
    pub roles: Vec<Role>,
    /// Delete surplus servers without draining them.
    pub cloud_only: bool,
}

impl Scope {
    pub(super) fn check(&self, manifests: &Manifests) -> Result<()> {
        self.groups.iter().try_for_each(|name| manifests.group(name).map(drop))
    }

    fn has_all_groups(&self) -> bool {
        self.groups.is_empty() && self.roles.is_empty()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.phase == Phase::Cluster && self.has_all_groups()
    }

    pub(super) fn includes(&self, spec: &Resolved, key: &Key) -> bool {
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
