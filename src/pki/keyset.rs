//! The generations of one key: the primary signs, and all that are not distrusted verify.

use jiff::Timestamp;
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_RSA_SHA256, RsaKeySize};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::{SERVICE_ACCOUNT, certificate, exposed, random};
use crate::error::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keyset {
    primary_id: String,
    keys: Vec<Key>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    id: String,
    pub cert_pem: String,
    #[serde(serialize_with = "exposed")]
    pub key_pem: SecretString,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    distrusted_at: Option<Timestamp>,
}

impl Keyset {
    pub(super) fn generate(cluster: &str, name: &str) -> Result<Self> {
        let pair = match name {
            // RS256 is the one algorithm that every verifier of OIDC tokens supports.
            SERVICE_ACCOUNT => KeyPair::generate_rsa_for(&PKCS_RSA_SHA256, RsaKeySize::_2048)?,
            _ => KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?,
        };
        let key = Key {
            id: new_id()?,
            cert_pem: certificate::authority(cluster, name, &pair)?,
            key_pem: pair.serialize_pem().into(),
            distrusted_at: None,
        };
        Ok(Self { primary_id: key.id.clone(), keys: vec![key] })
    }

    pub fn primary(&self) -> Result<&Key> {
        let id = &self.primary_id;
        self.trusted().find(|key| key.id == *id).ok_or_else(|| {
            Error::new(format!("the stored keys are damaged: primary key {id} is missing"))
        })
    }

    /// The trusted certificates, as a PEM bundle.
    pub fn certificates(&self) -> String {
        self.trusted().map(|key| key.cert_pem.as_str()).collect()
    }

    fn trusted(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter().filter(|key| key.distrusted_at.is_none())
    }
}

/// A decimal number that grows with time, as kops's ids do.
fn new_id() -> Result<String> {
    let suffix = i128::from(u32::from_be_bytes(random()?));
    Ok((Timestamp::now().as_nanosecond() << 32 | suffix).to_string())
}
