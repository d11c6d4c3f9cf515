//! What a server is given at boot: user data that fetches nodeup, and the bundle that nodeup fetches.

mod agent;
mod assets;
mod autoscaler;
mod bundle;
mod components;
mod encryption;
mod flags;
mod host;
mod inputs;
mod kubelet;
mod restore;
mod scheduler;
mod secrets;
#[cfg(test)]
mod tests;
mod user_data;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use nodeup_bundle::{Bundle, Egress};
use serde_json::Value;

pub use self::agent::{Agent, supply};
pub use self::assets::assets;
pub use self::autoscaler::autoscaler;
pub use self::bundle::{CONTROL_PLANE_LIFETIME, ControlPlaneFacts, ServerFacts};
pub use self::components::opened_metrics_ports;
pub use self::encryption::EncryptionKey;
pub use self::inputs::{EMPTY_INPUT, NTP_INPUT, unused_on_bastion};
pub use self::kubelet::labels;
pub use self::restore::{Restore, SeedPin};
pub use self::secrets::{SecretKind, Secrets};
pub use self::user_data::script;
use crate::channel::{Assets, Versions};
use crate::crypto::sha256;
use crate::error::{Error, Result};
use crate::pki::Keys;
use crate::spec::{Cluster, Group, Resolved, Role, SshKey};

/// How long a new server's URLs and first certificate are good for.
pub const BOOT_WINDOW: Duration = Duration::from_hours(1);

/// What all of a cluster's servers are made from.
pub struct BootConfig {
    cluster: Cluster,
    /// All the stored keys if there are several, since a key pair in Nova carries only one.
    team_keys: Vec<SshKey>,
    pub versions: Versions,
    secrets: Secrets,
    pub egress: Egress,
    /// What `insecureSkipVerify` was before its first edit, if it has had one.
    pub first_skip_verify: Option<bool>,
    /// Where the operator named the CA file in `egress`.
    pub ca_place: Option<String>,
}

impl BootConfig {
    /// `trust` says how the cloud's certificates are checked; the spec adds the proxy.
    pub fn new(spec: &Resolved, versions: &Versions, secrets: &Secrets, trust: &Egress) -> Self {
        let Resolved { cluster, ssh_keys, .. } = spec;
        let egress = Egress { proxy: host::proxy(cluster), ..trust.clone() };
        Self {
            cluster: cluster.clone(),
            team_keys: if ssh_keys.len() > 1 { ssh_keys.clone() } else { Vec::new() },
            versions: versions.clone(),
            secrets: secrets.clone(),
            egress,
            first_skip_verify: None,
            ca_place: None,
        }
    }

    fn assets(&self) -> Assets<'_> {
        self.versions.assets(&self.cluster.assets)
    }

    /// The user's own, if the spec asks for it.
    fn encryption_config(&self) -> Result<Option<&Value>> {
        let missing = || {
            let name = &self.cluster.name;
            Error::new("spec.encryptionConfig is true, but there is no secret encryptionconfig")
                .hint(format!("store it:  kopstack create secret encryptionconfig {name} -f FILE"))
                .hint("or remove the field: Secrets are encrypted either way")
        };
        let given = || self.secrets.get(SecretKind::EncryptionConfig).ok_or_else(missing);
        self.cluster.encryption_config.then(given).transpose()
    }
}

/// Shared by the servers of one group.
pub struct Boot {
    pub config: Rc<BootConfig>,
    group: Group,
    /// `amd64` or `arm64`.
    pub arch: &'static str,
    /// About how many bytes a server's user data has, less the cloud's CA.
    pub user_data_size: usize,
    /// By the name of the field, so that an outdated server can name its reason.
    pub inputs: BTreeMap<String, String>,
    /// The inputs that the spec asks for, where a server cannot have them yet.
    pub awaited: BTreeMap<String, String>,
}

impl Boot {
    /// Finds now what would otherwise fail at the launch.
    pub fn new(config: &Rc<BootConfig>, group: &Group, arch: &'static str) -> Result<Self> {
        if group.role != Role::Bastion {
            let containerd = host::containerd_settings(&config.cluster, group)?;
            host::programs(&containerd, group.role, &config.assets(), arch)?;
            host::check_containerd(&containerd, group, &config.assets())?;
        }
        let user_data_size = user_data::checked_size(config, group, &Egress::default())?;
        let inputs = inputs::of(config, group)?;
        let (config, group, awaited) = (Rc::clone(config), group.clone(), BTreeMap::new());
        Ok(Self { config, group, arch, user_data_size, inputs, awaited })
    }

    /// What would keep this kopstack, with this login, from starting the servers.
    pub fn obstacles(&self) -> impl Iterator<Item = Error> + use<> {
        // Only now is the operator's CA counted: its size matters to no other run.
        let BootConfig { egress, ca_place, .. } = &*self.config;
        let fits = user_data::checked_size(&self.config, &self.group, egress);
        let too_large = fits.err().map(|error| match ca_place {
            Some(place) => error.hint(format!("or set {place} to a file with only the cloud's CA")),
            None => error,
        });
        Agent::for_architecture(self.arch).err().into_iter().chain(too_large)
    }

    pub fn bundle(&self, server: &ServerFacts, keys: &Keys) -> Result<Bundle> {
        bundle::build(&self.config, &self.group, self.arch, server, keys)
    }

    /// A bastion has no `script`.
    pub fn user_data(&self, script: Option<&str>) -> String {
        user_data::assemble(&self.config, &self.group, script)
    }

    /// For workers that boot with the older Kubernetes: they count as outdated until they have what
    /// `later` gives.
    pub fn until(self, later: &BootConfig) -> Result<Self> {
        Ok(Self { awaited: inputs::of(later, &self.group)?, ..self })
    }

    /// What its members run, by etcd cluster.
    pub fn etcd_versions(&self) -> impl Iterator<Item = (&String, semver::Version)> {
        let BootConfig { cluster, versions, .. } = &*self.config;
        let own = cluster.etcd_clusters.iter().filter(|_| self.group.role == Role::ControlPlane);
        own.filter_map(|etcd| Some((&etcd.name, versions.etcd(etcd)?)))
    }
}

/// Stands for a value that is too long, or too secret, to keep on a server.
pub fn digest(text: &str) -> String {
    format!("#{:.12}", sha256(text.as_bytes()))
}

pub fn is_digest(text: &str) -> bool {
    text.strip_prefix('#').is_some_and(|rest| rest.len() == 12 && hex::decode(rest).is_ok())
}
