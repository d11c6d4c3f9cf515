//! What the store remembers of earlier applies.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::{Deserialize, Serialize};

use super::{Hibernation, Inventory, Pins, Stage};
use crate::bootstrap::Restore;
use crate::channel::Versions;
use crate::error::Result;
use crate::spec::{Manifests, SlotId};
use crate::store::StoreDocument;

/// By etcd cluster. One whose version is unknown is left out.
pub type EtcdVersions = BTreeMap<String, Version>;

/// How far the cloud has been brought in line with the spec.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Option<u64>", into = "Option<u64>")]
pub enum ApplyStatus {
    /// No apply has begun, so the store has no such document and the cloud holds nothing.
    #[default]
    Draft,
    /// The last apply was cut short, or was limited to a part of the cluster.
    Partial,
    /// With this revision.
    Settled(u64),
}

impl ApplyStatus {
    pub fn revision(self) -> Option<u64> {
        if let Self::Settled(revision) = self { Some(revision) } else { None }
    }
}

impl From<Option<u64>> for ApplyStatus {
    fn from(revision: Option<u64>) -> Self {
        revision.map_or(Self::Partial, Self::Settled)
    }
}

impl From<ApplyStatus> for Option<u64> {
    fn from(status: ApplyStatus) -> Self {
        status.revision()
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AppliedState {
    #[serde(rename = "revision")]
    pub status: ApplyStatus,
    /// The groups that `delete instancegroup` has removed since the last whole update.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub deleted_groups: BTreeSet<String>,
    /// The `minSize` that `delete instance --shrink` has given a group since then.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub min_sizes: BTreeMap<String, u32>,
    /// Only while that command is unfinished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaving: Option<Leaving>,
    pub pins: Pins,
    pub versions: Option<Versions>,
    /// What all control planes last had, while some have yet to get `versions`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interim: Option<Versions>,
    /// The oldest version that a member had, for when no server can tell.
    #[serde(default, skip_serializing_if = "EtcdVersions::is_empty")]
    pub etcd: EtcdVersions,
    /// The digests of the user's encryption keys that any control plane has had.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub encryption_keys: BTreeSet<String>,
    /// While the status is partial: the first and the last revision that the cloud has parts of.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub parts: BTreeSet<u64>,
    #[serde(default)]
    pub inventory: Inventory,
    /// The version of kopstack that made the last whole update. The first release noted none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// Only while a restore is unfinished. An earlier kopstack's restore has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_restore: Option<BeforeRestore>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hibernation: Option<Hibernation>,
}

/// A slot that is being removed on request, as a repeated command needs to know it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Leaving {
    pub slot: SlotId,
    /// Those of its server and its Node.
    pub names: BTreeSet<String>,
    /// Those of all its resources.
    pub ids: BTreeSet<String>,
    /// What its group's `minSize` is lowered to, if it is.
    pub min_size: Option<u32>,
}

impl Leaving {
    pub fn answers_to(&self, given: &str) -> bool {
        self.slot.to_string() == given || self.names.contains(given) || self.ids.contains(given)
    }
}

/// What cancelling a restore needs, and puts back.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BeforeRestore {
    /// The ids of the etcd volumes.
    pub volumes: BTreeSet<String>,
    /// The restore that they started from, if they did.
    pub restore: Option<Restore>,
    pub versions: Option<Versions>,
    pub interim: Option<Versions>,
}

impl AppliedState {
    /// That of its hibernation. `None` if the cluster is awake.
    pub fn stage(&self) -> Option<Stage> {
        self.hibernation.as_ref().map(|it| it.stage)
    }

    /// Whether the cloud may hold resources that the inventory does not name.
    pub fn may_omit_resources(&self) -> bool {
        self.status != ApplyStatus::Draft && !self.inventory.is_complete
    }

    /// How things stood before the unfinished restore. `None` if there is no such restore.
    pub fn before_restore(&self) -> Option<BeforeRestore> {
        let restore = self.pins.unfinished_restore()?;
        let members = self.pins.etcd_members.values().flat_map(BTreeMap::values);
        Some(self.before_restore.clone().unwrap_or_else(|| BeforeRestore {
            volumes: members.filter(|id| restore.discards(id)).cloned().collect(),
            restore: None,
            versions: self.versions.clone(),
            interim: self.interim.clone(),
        }))
    }

    /// Those that the cloud was last brought in line with, in whole or in part.
    pub fn revisions(&self) -> BTreeSet<u64> {
        self.status.revision().map_or_else(|| self.parts.clone(), |revision| [revision].into())
    }

    /// Gives the manifests of the oldest such revision the sizes that were lowered since.
    pub fn lower_sizes(&self, revision: u64, manifests: &mut Manifests) -> Result<()> {
        let is_oldest = self.revisions().first() == Some(&revision);
        for (name, size) in self.min_sizes.iter().filter(|_| is_oldest) {
            if manifests.group(name).is_ok() {
                manifests.set_min_size(name, *size)?;
            }
        }
        Ok(())
    }

    /// The `parts` of the state that follows this one, when `revision` gets that status.
    pub fn parts_after(&self, status: ApplyStatus, revision: u64) -> BTreeSet<u64> {
        let parts = self.revisions().into_iter().take(1).chain([revision]);
        parts.filter(|_| status == ApplyStatus::Partial).collect()
    }

    /// For work on an earlier revision, which must not undo what a later one has chosen.
    pub fn keep_choices(&mut self, before: &Self) {
        let borrowed = std::mem::take(&mut self.pins.borrowed);
        self.pins.clone_from(&before.pins);
        self.pins.borrowed.extend(borrowed);
        self.versions.clone_from(&before.versions);
        self.interim.clone_from(&before.interim);
        self.parts.clone_from(&before.parts);
    }

    /// What all control planes were last seen to have, and so what the add-ons have.
    pub fn running_versions(&self) -> Option<&Versions> {
        self.interim.as_ref().or(self.versions.as_ref())
    }
}

impl StoreDocument for AppliedState {
    const NAME: &str = "applied";
    const FORMAT: u32 = 1;
}
