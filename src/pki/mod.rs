//! A cluster's certificate authorities and keys, and the certificates they sign.

mod certificate;
mod keyset;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, Serializer};

pub use self::certificate::{Issued, Request, Usage};
pub use self::keyset::Keyset;
use crate::error::{Context, Error, Result};
use crate::store::Document;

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

/// All of a cluster's key material. It is stored as one object, so it is never half written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keys {
    keysets: BTreeMap<String, Keyset>,
    #[serde(serialize_with = "exposed")]
    encryption_key: SecretString,
}

impl Document for Keys {
    const NAME: &str = "keys";
    const FORMAT: u32 = 1;
}

impl Keys {
    pub fn generate(
        cluster: &str,
        etcd_clusters: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let encryption_key = BASE64_STANDARD.encode(random::<32>()?).into();
        let mut keys = Self { keysets: BTreeMap::new(), encryption_key };
        keys.ensure(cluster, etcd_clusters)?;
        Ok(keys)
    }

    /// Adds the keysets that are missing, and says whether there were any.
    pub fn ensure(
        &mut self,
        cluster: &str,
        etcd_clusters: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<bool> {
        let before = self.keysets.len();
        let shared = [KUBERNETES_CA, AGGREGATOR_CA, SERVICE_ACCOUNT, ETCD_CLIENTS_CA];
        let peers = etcd_clusters.into_iter().map(|etcd| etcd_peers_ca(etcd.as_ref()));
        for name in shared.map(String::from).into_iter().chain(peers) {
            if let Entry::Vacant(missing) = self.keysets.entry(name.clone()) {
                let keyset = Keyset::generate(cluster, &name);
                missing.insert(keyset.context(|| format!("could not generate keyset {name}"))?);
            }
        }
        Ok(self.keysets.len() > before)
    }

    pub fn keyset(&self, name: &str) -> Result<&Keyset> {
        self.keysets.get(name).ok_or_else(|| {
            Error::new(format!("the cluster has no keyset {name}"))
                .hint("`kopstack update cluster --yes` creates it")
        })
    }

    /// The keysets whose certificates matter: of the service account's, only the key is used.
    pub fn authorities(&self) -> impl Iterator<Item = (&String, &Keyset)> {
        self.keysets.iter().filter(|(name, _)| *name != SERVICE_ACCOUNT)
    }

    /// Makes a new key, and a certificate for it signed by the keyset's primary.
    pub fn issue(&self, keyset: &str, request: &Request) -> Result<Issued> {
        let signer = self.keyset(keyset)?.primary()?;
        certificate::issue(&signer.cert_pem, &signer.key_pem, request)
            .context(|| format!("could not issue a certificate for {} from {keyset}", request.cn))
    }

    /// The 32 bytes that encrypt Secrets in etcd, in base64 as an EncryptionConfiguration takes them.
    pub fn encryption_key(&self) -> &SecretString {
        &self.encryption_key
    }
}

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    aws_lc_rs::rand::fill(&mut bytes).context(|| "could not get random numbers")?;
    Ok(bytes)
}

pub fn exposed<S: Serializer>(secret: &SecretString, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(secret.expose_secret())
}
