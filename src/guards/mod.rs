//! Every state in which a command would do harm, and so is refused. Pure.

pub mod encryption;
pub mod etcd_members;
pub mod etcd_skew;
pub mod fields;
pub mod hibernation;
pub mod home;
mod identity;
pub mod keys;
pub mod neighbours;
pub mod network;
pub mod protection;
pub mod restore;
pub mod servers;
pub mod skew;
pub mod stale;

use std::collections::BTreeMap;

pub use self::identity::Namesakes;
use crate::bootstrap::Secrets;
use crate::channel::Versions;
use crate::engine::{Observed, Owner, Plan};
use crate::error::{Error, Result};
use crate::model::{AppliedState, EtcdVersions, Model, Pins};
use crate::spec::Resolved;
use crate::store::StoredBackup;

/// What the guards of an update judge.
pub struct Evidence<'a> {
    pub owner: &'a Owner,
    pub namesakes: &'a Namesakes,
    pub observed: &'a [Observed],
    pub applied: &'a AppliedState,
    /// The oldest version that a member of each etcd cluster has.
    pub etcd: &'a EtcdVersions,
    pub spec: &'a Resolved,
    pub revision: u64,
    /// The revisions that were applied last, or that servers were made from.
    pub earlier: &'a BTreeMap<u64, fields::Earlier>,
    pub versions: &'a Versions,
    /// The applied ones, with the restore that is asked for.
    pub pins: &'a Pins,
    pub secrets: &'a Secrets,
    /// The user's encryption config that was kept with the backup being restored.
    pub backup_encryption: Option<&'a serde_json::Value>,
    /// The backup that this command names.
    pub backup: Option<&'a StoredBackup>,
    pub model: &'a Model,
    pub plan: &'a Plan,
}

/// A restore discards what runs, so the guards that protect it do not apply then.
#[derive(Clone, Copy, PartialEq)]
enum During {
    Any,
    Update,
    Restore,
}

type Guard = (During, fn(&Evidence<'_>) -> Result<()>);

/// If one of these fails, the plan means nothing. Only the first failure is reported.
const PREMISES: &[Guard] = &[
    (During::Any, identity::same_cluster),
    (During::Any, identity::documents_kept),
    (During::Restore, restore::compatible),
    (During::Update, etcd_members::none_removed),
];

/// These judge the plan. All their failures are reported together.
const CONSEQUENCES: &[Guard] = &[
    (During::Any, network::same_pod_network),
    (During::Any, fields::none_refused),
    (During::Any, |it| Error::all(it.plan.refusals.clone())),
    (During::Update, skew::supported),
    (During::Update, etcd_skew::supported),
    (During::Update, etcd_members::none_moved),
    (During::Update, hibernation::same_addresses),
    (During::Update, etcd_members::quorum_left),
    (During::Restore, etcd_skew::opens_backup),
    (During::Any, network::same_api_address),
    (During::Any, encryption::keys_stay_given),
];

impl Evidence<'_> {
    pub fn check_premises(&self) -> Result<()> {
        self.failures(PREMISES).next().map_or(Ok(()), Err)
    }

    pub fn refusals(&self) -> Vec<Error> {
        self.failures(CONSEQUENCES).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.pins
            .unfinished_restore()
            .map_or_else(|| etcd_members::warnings(self), restore::warnings)
    }

    fn failures(&self, guards: &'static [Guard]) -> impl Iterator<Item = Error> {
        let now = self.pins.unfinished_restore().map_or(During::Update, |_| During::Restore);
        let applying = guards.iter().filter(move |(during, _)| [During::Any, now].contains(during));
        applying.filter_map(|(_, guard)| guard(self).err())
    }
}
