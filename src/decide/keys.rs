//! Adding, promoting, distrusting and trusting keypairs. All chosen keysets change, or none.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Decision, Snapshot};
use crate::engine::Observed;
use crate::error::{Context, Error, Result};
use crate::guards::keys::KeyGuard;
use crate::model::ApplyStatus;
use crate::pki::{self, ETCD_SECRETS, KeyMaterial, KeypairId, Keys};
use crate::resources::Server;
use crate::spec::Manifests;

#[derive(Clone)]
pub enum KeyChange {
    /// One new keypair for each keyset. The caller makes them, since that takes randomness.
    Create {
        keypairs: BTreeMap<String, KeyMaterial>,
        primary: bool,
        /// Whether the user gave a certificate or a key.
        is_given: bool,
    },
    /// By default the newest.
    Promote(Option<KeypairId>),
    /// By default all that are older than the primary.
    Distrust(Vec<KeypairId>),
    Trust(Vec<KeypairId>),
}

/// What happened to a keyset, which the first field names.
#[derive(Debug, PartialEq)]
pub enum KeyOutcome {
    Changed(String, KeypairId),
    /// An earlier run made the keypair that was asked for.
    Exists(String, KeypairId),
    NoneNewerThan(String, KeypairId),
    NoneOlder(String),
}

impl KeyChange {
    pub const ALL: &str = "all";

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Create { .. } => "create",
            Self::Promote(_) => "promote",
            Self::Distrust(_) => "distrust",
            Self::Trust(_) => "trust",
        }
    }

    pub fn can_cut_off_servers(&self) -> bool {
        !matches!(self, Self::Create { primary: false, .. } | Self::Trust(_))
    }
}

/// The keysets that `wanted` stands for. `all` leaves out the one whose rotation needs the API.
pub fn chosen_keysets(manifests: &Manifests, wanted: &str) -> Result<Vec<String>> {
    let etcd_clusters = manifests.view()?.cluster.etcd_clusters;
    let mut names = pki::keyset_names(etcd_clusters.iter().map(|it| &it.name));
    names.push(ETCD_SECRETS.into());
    let unknown = Error::new(format!("there is no keyset {wanted:?}")).hint(format!(
        "name one of: {}, {}",
        KeyChange::ALL,
        names.join(", ")
    ));
    names.retain(|name| wanted == name || (wanted == KeyChange::ALL && name != ETCD_SECRETS));
    if names.is_empty() { Err(unknown) } else { Ok(names) }
}

pub fn change(
    snapshot: &Snapshot,
    wanted: &str,
    change: &KeyChange,
    force: bool,
    now: Timestamp,
) -> Result<Decision> {
    let mut keys = snapshot.keys.clone().ok_or_else(|| snapshot.unread())?;
    if wanted == ETCD_SECRETS {
        keys = keys.with_encryption_keyset()?;
    }
    let observed = if force { &[][..] } else { &snapshot.observed };
    let mut key_outcomes = Vec::new();
    for keyset in &chosen_keysets(&snapshot.stored()?.manifests, wanted)? {
        let guard = KeyGuard { cluster: &snapshot.owner.cluster, keyset, observed };
        if let Some(id) = made_already(snapshot, &keys, keyset, change) {
            key_outcomes.push(KeyOutcome::Exists(keyset.clone(), id));
            continue;
        }
        let outcomes = change_keyset(&mut keys, change, &guard, now);
        key_outcomes.extend(
            outcomes.context(|| format!("cannot {} a keypair of {keyset}", change.verb()))?,
        );
    }
    let has_changed = key_outcomes.iter().any(|it| matches!(it, KeyOutcome::Changed(..)));
    Ok(Decision { keys: has_changed.then_some(keys), key_outcomes, ..Decision::default() })
}

/// The keypair that the same `create` has left, as long as the rotation has not gone on from there.
fn made_already(
    Snapshot { applied, observed, .. }: &Snapshot,
    keys: &Keys,
    name: &str,
    change: &KeyChange,
) -> Option<KeypairId> {
    let KeyChange::Create { keypairs, primary, is_given } = change else { return None };
    let keyset = keys.keyset(name).ok()?;
    if name == ETCD_SECRETS && !keys.has_rotated_encryption_key() {
        return None;
    }
    let id = match (primary, keyset.successor()) {
        (false, staged) => staged?,
        (true, None) => keyset.primary().ok()?.id,
        (true, Some(_)) => return None,
    };
    if *is_given {
        return keyset.holds(id, keypairs.get(name)?).then_some(id);
    }
    let servers = observed.iter().filter_map(Observed::details::<Server>);
    let held = Vec::from_iter(servers.filter_map(|it| it.trust_state(name)));
    let is_unused = applied.status == ApplyStatus::Draft
        || (!held.is_empty() && held.iter().all(|it| !it.uses.contains(&id)));
    (!primary || is_unused).then_some(id)
}

fn change_keyset(
    keys: &mut Keys,
    change: &KeyChange,
    guard: &KeyGuard<'_>,
    now: Timestamp,
) -> Result<Vec<KeyOutcome>> {
    let name = guard.keyset;
    let mut changed = Vec::new();
    match change {
        KeyChange::Create { primary: false, .. } if keys.keyset(name).is_err() => {
            return Err(Error::new("the first keypair of a keyset must be primary")
                .hint("add --primary, or let `kopstack update cluster --yes` make it"));
        }
        KeyChange::Create { keypairs, primary, .. } => {
            changed.extend(keypairs.get(name).map(|it| keys.add(name, it.clone())).transpose()?);
            for &id in changed.iter().filter(|_| *primary) {
                guard.check_promotion(id).map_err(|_| {
                    Error::new("the running servers do not trust a new keypair")
                        .hint("leave out --primary, reconcile the cluster, then `promote keypair`")
                        .hint("--force goes on, at the price of an outage until all are replaced")
                })?;
                keys.keyset_mut(name)?.promote(id)?;
            }
        }
        KeyChange::Promote(id) => {
            let keyset = keys.keyset_mut(name)?;
            let Some(id) = id.or(keyset.successor()) else {
                return Ok(vec![KeyOutcome::NoneNewerThan(name.into(), keyset.primary()?.id)]);
            };
            keyset.promote(id)?;
            guard.check_promotion(id)?;
            changed.push(id);
        }
        KeyChange::Distrust(ids) => {
            let keyset = keys.keyset_mut(name)?;
            let ids = if ids.is_empty() { keyset.predecessors() } else { ids.clone() };
            if ids.is_empty() {
                return Ok(vec![KeyOutcome::NoneOlder(name.into())]);
            }
            for id in ids {
                if keyset.distrust(id, now)? {
                    guard.check_distrust(id)?;
                    changed.push(id);
                }
            }
        }
        KeyChange::Trust(ids) => {
            for &id in ids {
                changed.extend(keys.keyset_mut(name)?.trust(id)?.then_some(id));
            }
        }
    }
    Ok(changed.into_iter().map(|id| KeyOutcome::Changed(name.into(), id)).collect())
}
