//! The generations of one key: the primary signs, and all that are not distrusted verify.

use std::collections::BTreeSet;

use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::{KeyMaterial, TrustState};
use crate::crypto::WITHHELD;
use crate::error::{Error, Result};

/// Counts from 1 in each keyset, so a plan knows the ids of keys that its apply will make.
pub type KeypairId = u32;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keyset {
    primary_id: KeypairId,
    keys: Vec<Keypair>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keypair {
    pub id: KeypairId,
    pub cert_pem: String,
    /// A keypair without a private key can be trusted, but cannot sign.
    #[serde(default, serialize_with = "super::exposed_if_any")]
    key_pem: Option<SecretString>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distrusted_at: Option<Timestamp>,
}

impl Keypair {
    pub fn private_key(&self) -> Result<&SecretString> {
        let missing = || Error::new(format!("keypair {} has no private key", self.id));
        self.key_pem.as_ref().ok_or_else(missing)
    }
}

impl Keyset {
    pub fn new(first: KeyMaterial) -> Result<Self> {
        let mut keyset = Self { primary_id: 0, keys: Vec::new() };
        let id = keyset.add(first)?;
        keyset.promote(id).map(|()| keyset)
    }

    pub(super) fn without_secrets(&self) -> Self {
        let withheld = |key: &Keypair| Keypair {
            key_pem: key.key_pem.as_ref().map(|_| WITHHELD.into()),
            ..key.clone()
        };
        Self { primary_id: self.primary_id, keys: self.keys.iter().map(withheld).collect() }
    }

    pub fn primary(&self) -> Result<&Keypair> {
        let id = self.primary_id;
        self.trusted().find(|key| key.id == id).ok_or_else(|| {
            Error::new(format!("the stored keys are damaged: primary key {id} is missing"))
        })
    }

    /// The trusted certificates, as a PEM bundle.
    pub fn certificates(&self) -> String {
        self.trusted().map(|key| key.cert_pem.as_str()).collect()
    }

    pub fn all(&self) -> &[Keypair] {
        &self.keys
    }

    pub fn trusted(&self) -> impl Iterator<Item = &Keypair> {
        self.keys.iter().filter(|key| key.distrusted_at.is_none())
    }

    /// What a server that is created now will trust and use.
    pub fn trust_state(&self) -> TrustState {
        let trusts = self.trusted().map(|key| key.id).collect();
        TrustState { trusts, uses: BTreeSet::from([self.primary_id]) }
    }

    pub fn next_id(&self) -> KeypairId {
        self.keys.iter().map(|key| key.id).max().unwrap_or(0).saturating_add(1)
    }

    pub fn add(&mut self, KeyMaterial { cert_pem, key_pem }: KeyMaterial) -> Result<KeypairId> {
        if let Some(same) =
            self.keys.iter().find(|key| !cert_pem.is_empty() && key.cert_pem == cert_pem)
        {
            return Err(Error::new(format!("keypair {} has this certificate already", same.id)));
        }
        let id = self.next_id();
        self.keys.push(Keypair { id, cert_pem, key_pem, distrusted_at: None });
        Ok(id)
    }

    /// Whether the keypair has this private key.
    pub fn holds(&self, id: KeypairId, material: &KeyMaterial) -> bool {
        let own = self.keys.iter().find(|key| key.id == id).and_then(|key| key.key_pem.as_ref());
        own.zip(material.key_pem.as_ref())
            .is_some_and(|(a, b)| a.expose_secret() == b.expose_secret())
    }

    /// The newest keypair that could sign, if it is newer than the primary.
    pub fn successor(&self) -> Option<KeypairId> {
        let able = self.trusted().filter(|key| key.key_pem.is_some());
        able.map(|key| key.id).max().filter(|id| *id > self.primary_id)
    }

    /// The trusted keypairs that are older than the primary.
    pub fn predecessors(&self) -> Vec<KeypairId> {
        self.trusted().map(|key| key.id).filter(|id| *id < self.primary_id).collect()
    }

    pub fn promote(&mut self, id: KeypairId) -> Result<()> {
        let key = self.find(id)?;
        if key.distrusted_at.is_some() {
            return Err(Error::new(format!("keypair {id} is distrusted"))
                .hint("`kopstack trust keypair` brings it back"));
        }
        key.private_key()?;
        self.primary_id = id;
        Ok(())
    }

    /// Returns whether the keypair was trusted before.
    pub fn distrust(&mut self, id: KeypairId, now: Timestamp) -> Result<bool> {
        if id == self.primary_id {
            return Err(Error::new(format!("keypair {id} is the primary"))
                .hint("promote another first, with `kopstack promote keypair`"));
        }
        let mark = &mut self.find(id)?.distrusted_at;
        let was_trusted = mark.is_none();
        mark.get_or_insert(now);
        Ok(was_trusted)
    }

    /// Returns whether the keypair was distrusted before.
    pub fn trust(&mut self, id: KeypairId) -> Result<bool> {
        Ok(self.find(id)?.distrusted_at.take().is_some())
    }

    fn find(&mut self, id: KeypairId) -> Result<&mut Keypair> {
        self.keys.iter_mut().find(|key| key.id == id).ok_or_else(|| {
            Error::new(format!("there is no keypair {id}"))
                .hint("`kopstack get keypairs --distrusted` lists them")
        })
    }
}
