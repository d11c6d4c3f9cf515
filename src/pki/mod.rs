//! A cluster's certificate authorities and keys, and the certificates they sign.

mod certificate;
mod certificate_info;
mod encryption_keys;
mod keyset;
mod kops;
mod material;
#[cfg(test)]
mod tests;
mod trust_state;

use std::collections::BTreeMap;

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};

pub use self::certificate::{Issued, Request, Usage};
pub use self::certificate_info::CertificateInfo;
pub use self::encryption_keys::ETCD_SECRETS;
pub use self::keyset::{KeypairId, Keyset};
pub use self::material::{KeyMaterial, PemFiles};
pub use self::trust_state::TrustState;
use crate::crypto::{WITHHELD, exposed};
use crate::error::{Context, Error, Result};

/// How long before a certificate expires that is reported: enough to replace every server without haste.
pub const EXPIRY_NOTICE: jiff::SignedDuration = jiff::SignedDuration::from_hours(90 * 24);

// Keysets have the names that kops gives them.
pub const KUBERNETES_CA: &str = "kubernetes-ca";
pub const AGGREGATOR_CA: &str = "apiserver-aggregator-ca";
pub const SERVICE_ACCOUNT: &str = "service-account";
/// Shared by all etcd clusters, because the API server has one CA file and one certificate for them.
pub const ETCD_CLIENTS_CA: &str = "etcd-clients-ca";

/// The CA under which the members of one etcd cluster trust each other.
pub fn etcd_peers_ca(etcd_cluster: &str) -> String {
    format!("etcd-peers-ca-{etcd_cluster}")
}

/// The names of the keysets with certificates, of a cluster that has these etcd clusters.
pub fn keyset_names(etcd_clusters: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let shared = [KUBERNETES_CA, AGGREGATOR_CA, SERVICE_ACCOUNT, ETCD_CLIENTS_CA];
    let peers = etcd_clusters.into_iter().map(|etcd| etcd_peers_ca(etcd.as_ref()));
    shared.map(String::from).into_iter().chain(peers).collect()
}

/// All of a cluster's key material. It is stored as one object, so it is never half written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keys {
    keysets: BTreeMap<String, Keyset>,
    #[serde(serialize_with = "exposed")]
    encryption_key: SecretString,
}

impl Keys {
    pub fn without_keysets() -> Result<Self> {
        Ok(Self { keysets: BTreeMap::new(), encryption_key: encryption_keys::generate()? })
    }

    pub fn without_secrets(&self) -> Self {
        let keysets = self.keysets.iter().map(|(name, it)| (name.clone(), it.without_secrets()));
        Self { keysets: keysets.collect(), encryption_key: WITHHELD.into() }
    }

    pub fn generate(
        cluster: &str,
        etcd_clusters: impl IntoIterator<Item = impl AsRef<str>>,
        now: Timestamp,
    ) -> Result<Self> {
        let mut keys = Self::without_keysets()?;
        keys.ensure(cluster, etcd_clusters, now)?;
        Ok(keys)
    }

    /// Adds the keysets that are missing, and says whether there were any.
    pub fn ensure(
        &mut self,
        cluster: &str,
        etcd_clusters: impl IntoIterator<Item = impl AsRef<str>>,
        now: Timestamp,
    ) -> Result<bool> {
        let before = self.keysets.len();
        for name in keyset_names(etcd_clusters) {
            if !self.keysets.contains_key(&name) {
                let material = KeyMaterial::new(cluster, &name, 1, &PemFiles::default(), now);
                self.add(&name, material.context(|| format!("could not generate keyset {name}"))?)?;
            }
        }
        Ok(self.keysets.len() > before)
    }

    /// The first keypair of a keyset becomes its primary.
    pub fn add(&mut self, keyset: &str, material: KeyMaterial) -> Result<KeypairId> {
        if let Some(keyset) = self.keysets.get_mut(keyset) {
            return keyset.add(material);
        }
        self.keysets.insert(keyset.into(), Keyset::new(material)?);
        Ok(self.keyset(keyset)?.primary()?.id)
    }

    pub fn keyset(&self, name: &str) -> Result<&Keyset> {
        self.keysets.get(name).ok_or_else(|| no_keyset(name))
    }

    pub fn keyset_mut(&mut self, name: &str) -> Result<&mut Keyset> {
        self.keysets.get_mut(name).ok_or_else(|| no_keyset(name))
    }

    pub fn keysets(&self) -> impl Iterator<Item = (&String, &Keyset)> {
        self.keysets.iter()
    }

    /// The keysets whose certificates matter: of the service account's, only the key is used.
    pub fn authorities(&self) -> impl Iterator<Item = (&String, &Keyset)> {
        self.keysets
            .iter()
            .filter(|(name, _)| ![SERVICE_ACCOUNT, ETCD_SECRETS].contains(&name.as_str()))
    }

    /// Makes a new key, and a certificate for it signed by the keyset's primary.
    pub fn issue(&self, keyset: &str, request: &Request) -> Result<Issued> {
        let signer = self.keyset(keyset)?.primary()?;
        if signer.private_key()?.expose_secret() == WITHHELD {
            return Err(Error::preview_only());
        }
        certificate::issue(&signer.cert_pem, signer.private_key()?, request)
            .context(|| format!("could not issue a certificate for {} from {keyset}", request.cn))
    }

    /// The primary's certificate as signed by each other trusted keypair, in PEM. A server that
    /// sends these along is accepted even by a client that read its CA file before the rotation.
    pub fn cross_certificates(&self, keyset: &str) -> Result<String> {
        let keyset = self.keyset(keyset)?;
        let primary = keyset.primary()?;
        let mut chain = String::new();
        for other in keyset.trusted().filter(|other| other.id != primary.id) {
            if let Ok(key) = other.private_key() {
                chain.extend(certificate::cross_sign(&primary.cert_pem, &other.cert_pem, key)?);
            }
        }
        Ok(chain)
    }
}

fn no_keyset(name: &str) -> Error {
    Error::new(format!("the cluster has no keyset {name}"))
        .hint("`kopstack update cluster --yes` creates it")
}

fn exposed_if_any<S: Serializer>(
    secret: &Option<SecretString>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    secret.as_ref().map(ExposeSecret::expose_secret).serialize(serializer)
}
