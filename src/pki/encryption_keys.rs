//! The keys that encrypt Secrets in etcd. The first is a field of its own, as the first release
//! stored it. A rotation turns them into a keyset whose entries have no certificate.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};

use super::{KeyMaterial, KeypairId, Keys, Keyset};
use crate::crypto::random;
use crate::error::Result;

pub const ETCD_SECRETS: &str = "etcd-secrets";

/// 32 bytes, in base64 as an EncryptionConfiguration takes them.
pub(super) fn generate() -> Result<SecretString> {
    Ok(BASE64_STANDARD.encode(random::<32>()?).into())
}

impl Keys {
    pub fn has_rotated_encryption_key(&self) -> bool {
        self.keysets.get(ETCD_SECRETS).is_some_and(|it| it.all().len() > 1)
    }

    /// Makes the keyset, if there is none yet.
    pub fn with_encryption_keyset(mut self) -> Result<Self> {
        if !self.keysets.contains_key(ETCD_SECRETS) {
            let first =
                KeyMaterial { cert_pem: String::new(), key_pem: Some(self.encryption_key.clone()) };
            self.keysets.insert(ETCD_SECRETS.into(), Keyset::new(first)?);
        }
        Ok(self)
    }

    /// The trusted ones. The primary comes first, since that one encrypts.
    pub fn encryption_keys(&self) -> Result<Vec<(KeypairId, &SecretString)>> {
        let Ok(keyset) = self.keyset(ETCD_SECRETS) else {
            return Ok(vec![(1, &self.encryption_key)]);
        };
        let primary = keyset.primary()?;
        let others = keyset.trusted().filter(|key| key.id != primary.id);
        [primary].into_iter().chain(others).map(|key| Ok((key.id, key.private_key()?))).collect()
    }

    /// Whether these hold every key that `other` has ever had for Secrets.
    pub fn can_read_secrets_of(&self, other: &Self) -> bool {
        let all = |keys: &Self| -> Vec<String> {
            let later = keys.keysets.get(ETCD_SECRETS).into_iter().flat_map(Keyset::all);
            let all = later.filter_map(|key| key.private_key().ok()).chain([&keys.encryption_key]);
            all.map(|key| key.expose_secret().to_owned()).collect()
        };
        let own = all(self);
        all(other).iter().all(|key| own.contains(key))
    }

    /// Trusts again the ones that were distrusted after that time. Returns their ids.
    pub fn trust_encryption_keys_since(&mut self, time: Timestamp) -> Result<Vec<KeypairId>> {
        let Some(keyset) = self.keysets.get_mut(ETCD_SECRETS) else { return Ok(Vec::new()) };
        let needed =
            keyset.all().iter().filter(|key| key.distrusted_at.is_some_and(|it| it > time));
        let ids = Vec::from_iter(needed.map(|key| key.id));
        ids.iter().try_for_each(|id| keyset.trust(*id).map(drop)).map(|()| ids)
    }
}
