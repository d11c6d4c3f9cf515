//! Which keys each server trusts and shows, and when its certificates and credential end.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::{Details, Server};
use crate::bootstrap::CONTROL_PLANE_LIFETIME;
use crate::engine::{Context, Diff, Effect, Observed};
use crate::error::Result;
use crate::pki::{
    self, CertificateInfo, KUBERNETES_CA, KeypairId, Keys, SERVICE_ACCOUNT, TrustState,
};
use crate::resources::{ClusterKeys, CredentialRecord, Credentials, required};
use crate::spec::Role;

// Metadata keys, and so a stored format.
const KEYSET_PREFIX: &str = "kopstack.keypairs.";
const EXPIRY_KEY: &str = "kopstack.certificatesExpire";
const CREDENTIAL_KEY: &str = "kopstack.credential";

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
    now: Timestamp,
}

/// What the servers of one role are to hold.
pub struct ExpectedKeys {
    states: BTreeMap<String, TrustState>,
    lineage: Option<String>,
    now: Timestamp,
}

impl KeyState {
    pub fn new(observed: &[Observed], now: Timestamp) -> Self {
        let servers = || observed.iter().filter_map(Observed::details::<Server>);
        let signers = [KUBERNETES_CA, SERVICE_ACCOUNT].map(|keyset| {
            let planes = servers().filter(|server| server.role() == Some(Role::ControlPlane));
            let states = planes.filter_map(|plane| plane.trust_state(keyset));
            (keyset, states.flat_map(|state| state.uses).collect())
        });
        let credentials = observed.iter().find_map(Observed::details::<Credentials>);
        Self {
            keys: observed.iter().find_map(Observed::details::<ClusterKeys>).cloned(),
            signers: signers.into(),
            lineage: credentials.and_then(|it| it.lineage()).map(String::from),
            is_retiring: credentials
                .and_then(|it| it.record())
                .is_some_and(|it| !it.retiring.is_empty()),
            now,
        }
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
        let states = pki::keyset_names(etcd_clusters).into_iter().filter_map(state).collect();
        ExpectedKeys { states, lineage: self.lineage.clone(), now: self.now }
    }

    /// Whether some control plane signs with a key that is no longer the primary.
    pub fn has_former_signer(observed: &[Observed]) -> bool {
        let Self { keys, signers, .. } = Self::new(observed, Timestamp::UNIX_EPOCH);
        let primary = |name| Some(keys.as_ref()?.keyset(name).ok()?.primary().ok()?.id);
        signers.iter().any(|(name, ids)| ids.iter().any(|id| Some(*id) != primary(name)))
    }

    /// Warns of CAs that will soon expire, and of former credentials that still work.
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
        self.keys.iter().flat_map(Keys::authorities).filter_map(warning).chain(retiring).collect()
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
    let (now, mut notes) = (server.machine.expected_keys.now, BTreeMap::new());
    if server.machine.role == Role::ControlPlane {
        let record = required::<CredentialRecord>(context.state()?.0).await?;
        let end = now.checked_add(CONTROL_PLANE_LIFETIME)?;
        notes.insert(CREDENTIAL_KEY.into(), record.lineage);
        notes.insert(EXPIRY_KEY.into(), format!("{end:.0}"));
    }
    Ok(notes)
}

pub fn compare(wanted: &Server, found: &Details, diff: &mut Diff<'_>) {
    let ExpectedKeys { states, lineage, now } = &wanted.machine.expected_keys;
    for (keyset, state) in states {
        if let Some(held) = found.trust_state(keyset) {
            diff.value(Effect::Outdated, &ExpectedKeys::field(keyset), &held, state);
        }
    }
    let end = found.noted(EXPIRY_KEY).parse::<Timestamp>().ok();
    if let Some(end) = end.filter(|end| end.duration_since(*now) < NOTICE) {
        let until = format!("valid until {}", end.strftime("%F"));
        diff.report(Effect::Outdated, "certificates", until, "new ones".into());
    }
    let follows = lineage.as_ref().is_some_and(|lineage| found.follows(lineage));
    if found.role() == Some(Role::ControlPlane) && !follows {
        let (field, old, new) = match lineage {
            Some(it) if it.contains(CredentialRecord::MOVED) => {
                ("stateStore", "the former", "this one")
            }
            _ => ("credentials", "revoked", "new ones"),
        };
        diff.report(Effect::Outdated, field, old.into(), new.into());
    }
}
