//! Which keys each server trusts and shows, and when its certificates and credential end.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::{Details, Server};
use crate::bootstrap::CONTROL_PLANE_LIFETIME;
use crate::engine::{Context, Diff, Effect, Observed};
use crate::error::Result;
use crate::pki::{
    self, CertificateInfo, ETCD_SECRETS, KUBERNETES_CA, KeypairId, Keys, SERVICE_ACCOUNT,
    TrustState,
};
use crate::resources::{ClusterKeys, CredentialRecord, Credentials, required};
use crate::spec::Role;
use crate::store::Sealing;

// Metadata keys, and so a stored format.
const KEYSET_PREFIX: &str = "kopstack.keypairs.";
const EXPIRY_KEY: &str = "kopstack.certificatesExpire";
const CREDENTIAL_KEY: &str = "kopstack.credential";
/// The id of a control plane's state key, or `none`. Those of the first release have no such note.
const STATE_KEY: &str = "kopstack.stateKey";
const NO_STATE_KEY: &str = "none";

/// Leaves room for the three rolls of a rotation, even where a cluster is updated once a quarter.
const NOTICE: SignedDuration = SignedDuration::from_hours(365 * 24);

/// The cluster's keys and credential as a plan finds them.
pub struct KeyState {
    keys: Option<Keys>,
    /// By keyset, what the running control planes sign with.
    signers: BTreeMap<&'static str, BTreeSet<KeypairId>>,
    /// `None` unless the recorded store credential works.
    lineage: Option<String>,
    is_retiring: bool,
    /// The warning about a store credential that reaches too far.
    excess: Option<String>,
    /// Whether a control plane's nodeup knows no state keys, no backup store and no index of backups.
    pub has_older_control_plane: bool,
    /// Those that the running control planes have.
    state_keys: BTreeSet<Option<String>>,
    pub sealing: Sealing,
    now: Timestamp,
}

/// What the servers of one role are to hold.
pub struct ExpectedKeys {
    states: BTreeMap<String, TrustState>,
    lineage: Option<String>,
    state_key: Option<String>,
    now: Timestamp,
}

impl KeyState {
    pub fn new(observed: &[Observed], sealing: &Sealing, now: Timestamp) -> Self {
        let servers = || observed.iter().filter_map(Observed::details::<Server>);
        let planes = || servers().filter(|server| server.role() == Some(Role::ControlPlane));
        let has_older_control_plane = planes().any(|plane| plane.noted(STATE_KEY).is_empty());
        let signers = [KUBERNETES_CA, SERVICE_ACCOUNT].map(|keyset| {
            let states = planes().filter_map(|plane| plane.trust_state(keyset));
            (keyset, states.flat_map(|state| state.uses).collect())
        });
        let credentials = observed.iter().find_map(Observed::details::<Credentials>);
        let record = credentials.and_then(|it| it.record());
        Self {
            keys: observed.iter().find_map(Observed::details::<ClusterKeys>).cloned(),
            signers: signers.into(),
            lineage: credentials.and_then(|it| it.lineage()).map(String::from),
            is_retiring: record.is_some_and(|it| !it.retiring.is_empty()),
            excess: record.and_then(|it| it.excess(has_older_control_plane)),
            has_older_control_plane,
            state_keys: planes().map(|plane| plane.state_key().map(String::from)).collect(),
            sealing: sealing.clone(),
            now,
        }
    }

    /// Whether the settings lack the state key, although every control plane has it by now.
    pub fn settings_may_follow(&self) -> bool {
        let Sealing { key, settings_key, .. } = &self.sealing;
        key != settings_key && self.state_keys.iter().all(|held| held == key)
    }

    pub fn expected_keys(&self, role: Role, etcd_clusters: &[String]) -> ExpectedKeys {
        let state = |name: String| {
            let keyset = self.keys.as_ref().and_then(|keys| keys.keyset(&name).ok());
            let mut state = keyset.map(pki::Keyset::trust_state).unwrap_or_default();
            if role == Role::Node {
                // Its kubelet's certificates and its pods' tokens come from any control plane.
                state.uses.extend(self.signers.get(&*name).into_iter().flatten());
            }
            Some((name.clone(), as_held(role, &name, state)?))
        };
        let names = pki::keyset_names(etcd_clusters).into_iter().chain([ETCD_SECRETS.into()]);
        let states = names.filter_map(state).collect();
        let (lineage, state_key) = (self.lineage.clone(), self.sealing.key.clone());
        ExpectedKeys { states, lineage, state_key, now: self.now }
    }

    /// Whether some control plane signs with a key that is no longer the primary.
    pub fn has_former_signer(observed: &[Observed]) -> bool {
        let Self { keys, signers, .. } =
            Self::new(observed, &Sealing::default(), Timestamp::UNIX_EPOCH);
        let primary = |name| Some(keys.as_ref()?.keyset(name).ok()?.primary().ok()?.id);
        signers.iter().any(|(name, ids)| ids.iter().any(|id| Some(*id) != primary(name)))
    }

    /// Warns of CAs that will soon expire, of credentials that reach too far or should have gone,
    /// and of state that is not sealed as it is to be.
    pub fn warnings(&self) -> Vec<String> {
        let warning = |(name, keyset): (&String, &pki::Keyset)| {
            let end = CertificateInfo::of(&keyset.primary().ok()?.cert_pem).ok()?.not_after;
            let expires = if end < self.now { "expired" } else { "expires" };
            (end.duration_since(self.now) < NOTICE).then(|| {
                let day = end.strftime("%F");
                format!("{name} {expires} on {day}; rotate it:  kopstack create keypair {name}")
            })
        };
        let retiring = self.is_retiring.then(|| {
            "former credentials still work; to retire them:  kopstack rotate credentials --yes"
                .into()
        });
        let expiring = self.keys.iter().flat_map(Keys::authorities).filter_map(warning);
        expiring.chain(retiring).chain(self.excess.clone()).chain(self.sealing_warning()).collect()
    }

    fn sealing_warning(&self) -> Option<String> {
        let Sealing { key, settings_key, leaving, .. } = &self.sealing;
        if !leaving.is_empty() {
            let verb = if key.is_some() { "rotate state-key" } else { "decrypt cluster" };
            return Some(format!(
                "a change of the state key was cut short; to finish it:  kopstack {verb} --yes"
            ));
        }
        let how = settings_key.as_ref().map_or("unsealed", |_| "under the former state key");
        (key.is_some() && key != settings_key && !self.settings_may_follow()).then(|| {
            format!(
                "the settings, with the cloud credentials, and new backups stay {how} until the \
                 control planes are replaced:  kopstack reconcile cluster --yes"
            )
        })
    }
}

/// The part of a state that concerns a server of this role.
fn as_held(role: Role, keyset: &str, state: TrustState) -> Option<TrustState> {
    match (role, keyset) {
        (Role::ControlPlane, _) | (Role::Node, KUBERNETES_CA) => Some(state),
        (Role::Node, SERVICE_ACCOUNT) => Some(TrustState { trusts: BTreeSet::new(), ..state }),
        _ => None,
    }
}

impl Details {
    /// `None` if it has nothing to do with the keyset.
    pub fn trust_state(&self, keyset: &str) -> Option<TrustState> {
        let noted = self.server.metadata.get(&format!("{KEYSET_PREFIX}{keyset}"));
        as_held(self.role()?, keyset, noted.map(|text| TrustState::parse(text)).unwrap_or_default())
    }

    /// When a control plane's own certificates expire. A worker renews its own.
    pub fn certificates_end(&self) -> Option<Timestamp> {
        self.noted(EXPIRY_KEY).parse().ok()
    }

    fn state_key(&self) -> Option<&str> {
        Some(self.noted(STATE_KEY)).filter(|id| !["", NO_STATE_KEY].contains(id))
    }

    /// Whether the server can read the store: it follows each new credential as long as the one
    /// before still works.
    pub fn follows(&self, lineage: &str) -> bool {
        self.server.metadata.get(CREDENTIAL_KEY).is_none_or(|noted| noted == lineage)
    }
}

impl ExpectedKeys {
    /// As a plan names them, and a template's inputs.
    pub fn field(keyset: &str) -> String {
        format!("keypairs.{keyset}")
    }

    pub fn by_field(&self) -> impl Iterator<Item = (String, String)> {
        self.states.iter().map(|(keyset, state)| (Self::field(keyset), state.to_string()))
    }

    pub fn notes(&self) -> impl Iterator<Item = (String, String)> {
        self.states
            .iter()
            .map(|(name, state)| (format!("{KEYSET_PREFIX}{name}"), state.to_string()))
    }
}

/// The further metadata of a control plane that is about to be created.
pub async fn notes(server: &Server, context: &Context<'_>) -> Result<BTreeMap<String, String>> {
    let (ExpectedKeys { now, state_key, .. }, mut notes) =
        (&server.machine.expected_keys, BTreeMap::new());
    if server.machine.role == Role::ControlPlane {
        let record = required::<CredentialRecord>(context.state()?.0).await?;
        let end = now.checked_add(CONTROL_PLANE_LIFETIME)?;
        notes.insert(CREDENTIAL_KEY.into(), record.lineage);
        notes.insert(STATE_KEY.into(), state_key.as_deref().unwrap_or(NO_STATE_KEY).into());
        notes.insert(EXPIRY_KEY.into(), format!("{end:.0}"));
    }
    Ok(notes)
}

pub fn compare(wanted: &Server, found: &Details, diff: &mut Diff<'_>) {
    let ExpectedKeys { states, lineage, state_key, now } = &wanted.machine.expected_keys;
    for (keyset, state) in states {
        if let Some(held) = found.trust_state(keyset) {
            diff.value(Effect::Outdated, &ExpectedKeys::field(keyset), &held, state);
        }
    }
    if let Some(end) = found.certificates_end().filter(|end| end.duration_since(*now) < NOTICE) {
        let until = format!("valid until {}", end.strftime("%F"));
        diff.report(Effect::Outdated, "certificates", &until, "new ones");
    }
    if found.role() == Some(Role::ControlPlane) && found.state_key() != state_key.as_deref() {
        let [held, wanted] = [found.state_key(), state_key.as_deref()].map(Sealing::label);
        diff.report(Effect::Outdated, "stateKey", &held, &wanted);
    }
    let follows = lineage.as_ref().is_some_and(|lineage| found.follows(lineage));
    if found.role() == Some(Role::ControlPlane) && !follows {
        let (field, old, new) = match lineage {
            Some(it) if it.contains(CredentialRecord::MOVED) => {
                ("stateStore", "the former", "this one")
            }
            _ => ("credentials", "revoked", "new ones"),
        };
        diff.report(Effect::Outdated, field, old, new);
    }
}
