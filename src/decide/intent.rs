//! What a command asks for.

use std::collections::{BTreeSet, HashSet};

use nodeup_bundle::SlotState;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Destination, HibernateStep, Journal, KeyChange, RollStep, StateKeyChange};
use crate::bootstrap::SecretKind;
use crate::engine::{Key, Observed, Phase, Plan, Sharing};
use crate::resources::traits;
use crate::spec::{Group, Manifests, Members, Role, SlotId};
use crate::store::StoredBackup;

#[derive(Clone)]
pub enum Intent {
    /// Bring the cloud in line with the spec.
    Update(Filter),
    /// The same, but leave an unfinished roll where it is.
    UpdateDuringRoll {
        journal: Journal,
        cloud_only: bool,
        adds_balancer: bool,
    },
    RollStep {
        journal: Journal,
        step: RollStep,
    },
    /// Finish an intent whose surplus servers, with these ids, have now been drained. Only the
    /// changes that were `shown` for it are made.
    DeleteDrained {
        after: Box<Self>,
        servers: BTreeSet<String>,
        shown: HashSet<Key>,
    },
    /// Discard etcd's data, and start again from this backup.
    Restore(StoredBackup),
    CancelRestore,
    Hibernate(HibernateStep),
    Wake,
    RotateCredentials,
    DeleteCluster {
        id: String,
        with_volumes: bool,
    },
    DeleteGroup(String),
    /// That of the worker with this name or id.
    DeleteSlot {
        given: String,
        journal: Journal,
    },
    /// Those of a cluster that is gone.
    DeleteBackups,
    TakeBackup,
    /// `force` goes on even if running servers lose contact.
    ChangeKeys {
        keyset: String,
        change: KeyChange,
        force: bool,
    },
    /// `drop_keys` lets encryption keys go that etcd or a backup may need.
    StoreSecret {
        kind: SecretKind,
        content: Value,
        force: bool,
        drop_keys: bool,
    },
    DeleteSecrets {
        names: Vec<String>,
        drop_keys: bool,
    },
    StoreManifests(Box<Manifests>),
    /// Make this copy of the state store the cluster's own.
    Adopt,
    ChangeStateKey(StateKeyChange),
    /// Carry the state to another store.
    Move(Box<Destination>),
    /// Fill the state store from the copy in a backup store.
    PutStateBack {
        is_stored: bool,
    },
}

/// The user's limits on an update. A saved plan holds them, under the names of their flags.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Filter {
    pub phase: Phase,
    #[serde(rename = "instanceGroups")]
    pub groups: Vec<String>,
    #[serde(rename = "instanceGroupRoles")]
    pub roles: Vec<Role>,
    /// Delete surplus servers without draining them.
    #[serde(rename = "cloudonly")]
    pub cloud_only: bool,
    /// Let a live cluster gain the balancer that its spec asks for.
    #[serde(rename = "addBalancer", default, skip_serializing_if = "std::ops::Not::not")]
    pub adds_balancer: bool,
    /// The lines on add-ons in a plan that an earlier kopstack saved. Other add-ons stay as they are.
    #[serde(skip)]
    pub shown_addons: Option<Vec<String>>,
}

impl Intent {
    pub fn update() -> Self {
        Self::Update(Filter::default())
    }

    pub fn update_during(journal: Journal) -> Self {
        Self::UpdateDuringRoll { journal, cloud_only: false, adds_balancer: false }
    }

    /// The same intent, held to the changes that were `shown` for it.
    pub fn only(self, shown: HashSet<Key>) -> Self {
        Self::DeleteDrained { after: self.into(), servers: [].into(), shown }
    }

    pub(super) fn adds_balancer(&self) -> bool {
        matches!(
            self,
            Self::Update(Filter { adds_balancer: true, .. })
                | Self::UpdateDuringRoll { adds_balancer: true, .. }
        )
    }

    /// Whether it is an update that no filter and no earlier preview limits.
    pub(super) fn is_update_of_all(&self) -> bool {
        matches!(self, Self::Update(_) | Self::UpdateDuringRoll { .. }) && self.is_whole()
    }

    /// The intent itself, or the one that it finishes.
    pub(super) fn original(&self) -> &Self {
        if let Self::DeleteDrained { after, .. } = self { after.original() } else { self }
    }

    pub(super) fn journal(&self) -> Option<&Journal> {
        match self.original() {
            Self::UpdateDuringRoll { journal, .. } | Self::RollStep { journal, .. } => {
                Some(journal)
            }
            _ => None,
        }
    }

    pub(super) fn step(&self) -> Option<&RollStep> {
        if let Self::RollStep { step, .. } = self.original() { Some(step) } else { None }
    }

    pub(super) fn shown_addons(&self) -> Option<&[String]> {
        if let Self::Update(it) = self.original() { it.shown_addons.as_deref() } else { None }
    }

    /// The only groups whose edits it applies, if not all. A roll applies none, so it can speak for
    /// a group only where there are none to apply.
    pub(super) fn applied_groups(
        &self,
        groups: &[Group],
        is_settled: bool,
    ) -> Option<BTreeSet<String>> {
        match self.original() {
            Self::Update(filter) if !filter.has_all_groups() => {
                let by_role = groups.iter().filter(|it| filter.roles.contains(&it.role));
                Some(by_role.map(|it| &it.name).chain(&filter.groups).cloned().collect())
            }
            Self::RollStep { .. } if !is_settled => Some(BTreeSet::new()),
            _ => None,
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        if let Self::Update(it) = self.original() { it.is_whole() } else { self.step().is_none() }
    }

    /// What it may not change is taken as it is found, so no other change can bring it along.
    pub(super) fn may_change(
        &self,
        item: &Observed,
        groups @ (_, members): (&[Group], &Members),
        is_overtaken: bool,
    ) -> bool {
        item.slot.as_ref().is_none_or(|slot| !members.is_in_flux(slot))
            && !matches!(self, Self::DeleteDrained { shown, .. } if !shown.contains(&item.key))
            && self.step().is_none_or(|step| step.may_change(item, groups, is_overtaken))
    }

    /// Keeps the part of the plan that is asked for.
    pub(super) fn restrict(&self, plan: &mut Plan, groups: &[Group]) {
        match self.original() {
            Self::Update(filter) => plan.restrict(|key, slot| filter.includes(groups, key, slot)),
            Self::RollStep { step, .. } => step.restrict(plan),
            _ => {}
        }
        if let Self::DeleteDrained { shown, .. } = self {
            plan.restrict(|key, _| shown.contains(key));
        }
    }

    /// Whether it changes the user's encryption config, without leave to lose keys.
    pub fn may_drop_keys(&self) -> bool {
        let config = SecretKind::EncryptionConfig;
        match self {
            Self::StoreSecret { kind, drop_keys: false, .. } => *kind == config,
            Self::DeleteSecrets { names, drop_keys: false } => names.contains(&config.name()),
            _ => false,
        }
    }

    pub fn backup(&self) -> Option<&StoredBackup> {
        if let Self::Restore(backup) = self { Some(backup) } else { None }
    }

    /// Whether it may be carried out in the middle of a restore. The spec and the secrets may be
    /// what that is waiting for.
    pub(super) fn is_allowed_during_restore(&self) -> bool {
        matches!(
            self,
            Self::Restore(_)
                | Self::CancelRestore
                | Self::DeleteCluster { .. }
                | Self::TakeBackup
                | Self::StoreSecret { .. }
                | Self::DeleteSecrets { .. }
                | Self::StoreManifests(_)
                | Self::Adopt
        )
    }

    /// Whether a hibernating cluster must wake first. Only its servers could show that a new
    /// primary keypair was made by an earlier run of the same command.
    pub(super) fn needs_servers(&self) -> bool {
        matches!(
            self.original(),
            Self::UpdateDuringRoll { .. }
                | Self::RollStep { .. }
                | Self::DeleteSlot { .. }
                | Self::RotateCredentials
                | Self::TakeBackup
                | Self::ChangeKeys { change: KeyChange::Create { primary: true, .. }, .. }
        )
    }

    /// The control planes that began these are gone. A restore leaves the rest to the new ones,
    /// since it can neither drain a server nor make sure that it has stopped.
    pub(super) fn takes_over(&self) -> &'static [SlotState] {
        use SlotState::{Building, Failed, Healing, Leaving};
        match self {
            Self::Wake => &[Building, Healing, Failed, Leaving],
            Self::Restore(_) => &[Building],
            _ => &[],
        }
    }

    /// Whether the server with this id may go without a drain.
    pub(super) fn skips_drain(&self, id: &str) -> bool {
        match self {
            Self::Update(Filter { cloud_only, .. })
            | Self::UpdateDuringRoll { cloud_only, .. }
            | Self::RollStep { step: RollStep { cloud_only, .. }, .. } => *cloud_only,
            Self::DeleteDrained { after, servers, .. } => {
                servers.contains(id) || after.skips_drain(id)
            }
            _ => false,
        }
    }
}

impl Filter {
    fn has_all_groups(&self) -> bool {
        self.groups.is_empty() && self.roles.is_empty()
    }

    fn is_whole(&self) -> bool {
        self.phase == Phase::Cluster && self.has_all_groups()
    }

    fn includes(&self, groups: &[Group], key: &Key, slot: Option<&SlotId>) -> bool {
        let is_chosen = |slot: &SlotId| {
            self.groups.iter().any(|it| **it == *slot.group)
                || slot.role(groups).is_some_and(|role| self.roles.contains(&role))
        };
        let (phase, sharing) = traits(key);
        let stands_alone = !matches!(sharing, Sharing::Server | Sharing::Servers);
        phase <= self.phase && (self.has_all_groups() || slot.map_or(stands_alone, is_chosen))
    }
}
