//! What a command does, worked out from what was read and what was asked. Nothing here reads,
//! writes, waits or looks at a clock.

mod adopt;
mod blockers;
mod choices;
mod credentials;
mod delete;
mod disruption;
mod edits;
mod hibernate;
mod in_service;
mod intent;
mod journal;
mod keys;
mod members;
mod new_balancer;
mod outline;
mod pace;
mod relocation;
mod restore;
mod roll;
mod secrets;
mod selection;
pub mod shrink;
mod snapshot;
pub mod state_key;
mod step;
#[cfg(test)]
mod tests;
mod update;
mod versions;
mod wake;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub use self::adopt::Adoption;
pub use self::disruption::has_one_control_plane;
pub use self::edits::{Setting, SpecChanges};
pub use self::hibernate::HibernateStep;
pub use self::intent::{Filter, Intent};
pub use self::journal::Journal;
pub use self::keys::{KeyChange, KeyOutcome, chosen_keysets};
pub use self::members::Slots;
pub use self::outline::{FOR_THE_SURGE, Outline};
pub use self::pace::Pace;
pub use self::relocation::Destination;
pub use self::restore::{KeptKeys, restored_cluster};
pub use self::roll::{GroupRoll, Replacement, RollPlan, RollRequest};
pub use self::secrets::named_secrets;
pub use self::selection::{Chosen, Selection};
pub use self::snapshot::{Snapshot, UpdateInputs};
pub use self::state_key::{KeyringChange, KeyringStep, StateKeyChange};
pub use self::step::RollStep;
pub use self::update::{UpdateTarget, require_applied};
pub use self::versions::VersionMove;
use crate::bootstrap::Secrets;
use crate::engine::{Action, Change, Key, Observed, Plan};
use crate::error::{Error, Result};
use crate::guards::{self, protection};
use crate::model::{AppliedState, ApplyStatus};
use crate::pki::Keys;
use crate::resources::{Flux, Instance, StoreRules, StoredSettings};
use crate::spec::{Manifests, Members};

#[derive(Default)]
pub struct Decision {
    /// The changes to the cloud.
    pub plan: Plan,
    pub spec_changes: SpecChanges,
    /// The revisions that servers were made from. It holds only once the snapshot has them.
    pub revisions_wanted: BTreeSet<u64>,
    /// The resources that the plan is about.
    pub observed: Vec<Observed>,
    /// How far the cloud was in line with the spec before.
    pub applied: ApplyStatus,
    /// What an update brings the cloud in line with.
    pub target: Option<UpdateTarget>,
    /// Whether it only applies a revision, which the servers of a hibernating cluster will get.
    pub awaits_wake: bool,
    pub takes_backup: bool,
    /// What to store before the first task.
    pub state_first: Option<AppliedState>,
    pub settings_first: Option<StoredSettings>,
    /// New documents for the store.
    pub state: Option<AppliedState>,
    pub secrets: Option<Secrets>,
    pub keys: Option<Keys>,
    pub manifests: Option<Manifests>,
    pub adoption: Option<Adoption>,
    pub key_outcomes: Vec<KeyOutcome>,
    pub keyring: Option<KeyringChange>,
    /// The rules of the new store credential, if the credentials are to be made anew.
    pub new_credentials: Option<StoreRules>,
    pub warnings: Vec<String>,
    /// The slots that are left to the cluster.
    pub in_flux: Vec<Flux>,
    /// Others' resources that will keep some of ours from being deleted.
    pub blockers: Vec<String>,
    /// With any, nothing may be done. They come with the plan, so that what the cloud would refuse
    /// of it can be reported in the same pass.
    pub refusals: Vec<Error>,
}

impl Decision {
    /// Whether `--yes` would change anything in the cloud, now or when the cluster wakes.
    pub fn has_work(&self) -> bool {
        !self.plan.tasks.is_empty() || !self.plan.undrained.is_empty() || self.awaits_wake
    }

    pub fn has_outdated(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.has_outdated)
    }

    /// Only an update has any.
    pub fn members(&self) -> Members {
        self.target.as_ref().map(|target| target.members.clone()).unwrap_or_default()
    }

    pub fn instances(&self) -> Vec<Instance> {
        Instance::all(&self.observed)
    }

    pub fn is_outdated(&self, instance: &Instance) -> bool {
        self.plan.changes.iter().any(|it| it.key == instance.key && it.action == Action::Outdated)
    }
}

/// A line of a plan that no comparison gives.
fn line(action: Action, key: Key, reason: &str) -> Change {
    Change { action, key, reason: reason.into(), fields: Vec::new(), disruptions: Vec::new() }
}

fn created_meanwhile(name: &str) -> Error {
    Error::new(format!("cluster {name} was created anew meanwhile"))
}

pub fn decide(snapshot: &Snapshot, intent: &Intent, now: Timestamp) -> Result<Decision> {
    let name = &snapshot.owner.cluster;
    match (&snapshot.stored, intent) {
        (Some(it), Intent::Restore(_)) => protection::require_off(&it.manifests, "restored")?,
        (Some(it), Intent::DeleteCluster { .. }) => {
            protection::require_off(&it.manifests, "deleted")?
        }
        (None, Intent::DeleteCluster { .. }) => {
            protection::require_off_in_cloud(&snapshot.owner, &snapshot.observed)?;
        }
        _ => {}
    }
    if !intent.is_allowed_during_restore() {
        guards::restore::none_unfinished(name, &snapshot.applied.pins)?;
    }
    if intent.needs_servers() {
        guards::hibernation::require_awake(name, &snapshot.applied)?;
    }
    let mut decision = match intent {
        Intent::Update(_)
        | Intent::UpdateDuringRoll { .. }
        | Intent::RollStep { .. }
        | Intent::DeleteDrained { .. }
        | Intent::Restore(_) => update::decide(snapshot, intent, now)?,
        Intent::Hibernate(step) => hibernate::decide(snapshot, step, now)?,
        Intent::Wake => wake::decide(snapshot, now)?,
        Intent::CancelRestore => restore::cancel(snapshot)?,
        Intent::RotateCredentials => credentials::rotate(snapshot, now)?,
        Intent::DeleteCluster { id, with_volumes } => delete::cluster(snapshot, id, *with_volumes)?,
        Intent::DeleteGroup(group) => delete::group(snapshot, group)?,
        Intent::DeleteSlot { given, journal } => shrink::slot(snapshot, given, journal, now)?,
        Intent::DeleteBackups if snapshot.stored.is_some() => return Err(created_meanwhile(name)),
        Intent::PutStateBack { is_stored: true } => return Err(created_meanwhile(name)),
        Intent::ChangeStateKey(change) => state_key::change(snapshot, change)?,
        Intent::Move(destination) => relocation::decide(snapshot, destination)?,
        Intent::TakeBackup if snapshot.applied.status == ApplyStatus::Draft => {
            return Err(Error::new(format!(
                "cluster {name} has not been built, so it has no etcd"
            ))
            .hint(format!("kopstack update cluster {name} --yes")));
        }
        Intent::DeleteBackups | Intent::TakeBackup | Intent::PutStateBack { .. } => {
            Decision::default()
        }
        Intent::ChangeKeys { keyset, change, force } => {
            keys::change(snapshot, keyset, change, *force, now)?
        }
        Intent::StoreSecret { kind, content, force, drop_keys } => {
            secrets::change(snapshot, secrets::with(snapshot, *kind, content, *force)?, *drop_keys)?
        }
        Intent::DeleteSecrets { names, drop_keys } => {
            secrets::change(snapshot, secrets::without(snapshot, names)?, *drop_keys)?
        }
        Intent::Adopt => {
            let (store, cloud) = snapshot.whereabouts.as_ref().ok_or_else(|| snapshot.unread())?;
            Decision { adoption: adopt::decide(store, cloud)?, ..Decision::default() }
        }
        Intent::StoreManifests(manifests) => {
            let differs = snapshot.stored.as_ref().is_none_or(|it| it.manifests != **manifests);
            let before = snapshot.stored.iter().map(|it| &it.manifests);
            let warnings = before.filter_map(|it| protection::warning(it, manifests)).collect();
            Decision {
                manifests: differs.then(|| (**manifests).clone()),
                warnings,
                ..Decision::default()
            }
        }
    };
    decision.warnings.extend(snapshot.outages());
    Ok(Decision { applied: snapshot.applied.status, ..decision })
}
