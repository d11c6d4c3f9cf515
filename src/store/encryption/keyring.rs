//! `keyring.json`: the state key as each recipient can open it, and under it the earlier keys.

use std::collections::{BTreeMap, BTreeSet};

use nodeup_bundle::{SEALED_FORMAT, Sealed};
use serde::{Deserialize, Serialize};

use super::age_keys::{self, Identity};
use super::state_key::StateKey;
use super::{Identities, KeyPin};
use crate::error::{Error, ErrorKind, Result};
use crate::store::envelope;
use crate::text::one_line;

const KIND: &str = "keyring";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipient {
    /// An age public key.
    pub key: String,
    pub preview_only: bool,
}

impl Recipient {
    pub fn new(text: &str, preview_only: bool) -> Result<Self> {
        let key = text.trim().to_lowercase();
        age_keys::recipient(&key).map(|_| Self { key, preview_only })
    }
}

/// All that a keyring says but its keys. Those are named by id, and `None` stands for plain.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sealing {
    /// What is written from now on gets this one.
    pub key: Option<String>,
    /// Counts the keyring's writes.
    pub serial: u64,
    pub recipients: Vec<Recipient>,
    /// Former recipients, so that a removal can be repeated and a typing error is not taken for one.
    pub removed: BTreeSet<String>,
    /// What documents may still have, while a change of key is unfinished.
    pub leaving: BTreeSet<Option<String>>,
    /// What the settings have. It lags until every control plane has `key`.
    pub settings_key: Option<String>,
    /// The keys that `decrypt cluster` has laid open.
    pub exposed: BTreeSet<String>,
}

impl Sealing {
    pub fn pin(&self) -> Option<KeyPin> {
        Some(KeyPin { id: self.key.clone()?, serial: self.serial })
    }

    /// How a plan shows a key.
    pub fn label(key: Option<&str>) -> String {
        key.map_or_else(|| "none".into(), |id| format!("{id:.8}"))
    }
}

#[derive(Clone, Default)]
pub struct Keyring {
    pub sealing: Sealing,
    /// By id. Holding a key proves descent from it, and keeps its backups readable.
    pub keys: BTreeMap<String, StateKey>,
}

#[derive(Serialize, Deserialize)]
struct Content {
    #[serde(flatten)]
    sealing: Sealing,
    keys: Vec<StateKey>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum File {
    Encrypted {
        /// An age file with the key for each. The list that counts is in the sealed content.
        recipients: BTreeMap<String, String>,
        #[serde(flatten)]
        content: Sealed,
    },
    Decrypted {
        kind: String,
        format: u32,
        data: Content,
    },
}

impl Keyring {
    pub fn is_preview_only(&self) -> bool {
        !self.keys.values().all(StateKey::is_root)
    }

    pub fn key(&self, id: Option<&String>) -> Option<&StateKey> {
        self.keys.get(id?)
    }

    /// Whether it is the keyring that was seen, or a later one of the same cluster.
    pub fn follows(&self, seen: &KeyPin) -> bool {
        self.keys.contains_key(&seen.id) && self.sealing.serial >= seen.serial
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let content = |keys| Content { sealing: self.sealing.clone(), keys };
        let whole = content(self.keys.values().cloned().collect());
        let Some(key) = self.key(self.sealing.key.as_ref()) else {
            let file = File::Decrypted { kind: KIND.into(), format: SEALED_FORMAT, data: whole };
            return Ok(serde_json::to_vec_pretty(&file)?);
        };
        let part = |key: &StateKey| Ok(StateKey::Preview(key.for_previews()?.secret));
        let preview = content(self.keys.values().map(part).collect::<Result<_>>()?);
        let wrap = |it: &Recipient| {
            let secret = if it.preview_only { part(key)?.expose() } else { key.expose() };
            Ok((it.key.clone(), age_keys::wrap(&secret, &it.key)?))
        };
        let (whole, preview) = (serde_json::to_vec(&whole)?, serde_json::to_vec(&preview)?);
        Ok(serde_json::to_vec_pretty(&File::Encrypted {
            recipients: self.sealing.recipients.iter().map(wrap).collect::<Result<_>>()?,
            content: key.seal(KIND, &whole, Some(&preview))?,
        })?)
    }

    /// `what` names the thing that it is the keyring of.
    pub async fn decode(bytes: &[u8], url: &str, what: &str, own: &Identities) -> Result<Self> {
        let (recipients, content) = match File::parse(bytes, url)? {
            File::Decrypted { data, .. } => return Self::of(data, None).ok_or_else(|| forged(url)),
            File::Encrypted { recipients, content } => (recipients, content),
        };
        let unwrap = |it: &Identity| StateKey::parse(&it.unwrap(recipients.get(&it.public_key)?)?);
        if let Some(key) = own.all().await?.iter().filter_map(unwrap).max_by_key(StateKey::is_root)
        {
            return Self::open(&content, &key, url);
        }
        let recipients = Vec::from_iter(recipients.into_keys());
        let (public, source) = (own.public_keys().await?, own.source());
        let error = match &public[..] {
            _ if public.iter().any(|key| recipients.contains(key)) => return Err(forged(url)),
            [] => Identities::ask_for_one(Error::new(format!(
                "{what} is encrypted, and no state key was given"
            ))),
            [first, ..] => Error::new(format!("your state key is not a recipient of {what}"))
                .detail(format!("{source} gives {}", public.join(", ")))
                .hint(format!("a recipient can add you:  kopstack create recipient {first}")),
        };
        let error =
            error.detail(format!("its recipients are {}", one_line(&recipients.join(", "))));
        Err(error.with_kind(ErrorKind::Sealed))
    }

    /// For whoever has opened the state key with another program.
    pub fn decode_with(bytes: &[u8], url: &str, key: &StateKey) -> Result<Self> {
        match File::parse(bytes, url)? {
            File::Decrypted { data, .. } => Self::of(data, None).ok_or_else(|| forged(url)),
            File::Encrypted { content, .. } => Self::open(&content, key, url),
        }
    }

    fn open(sealed: &Sealed, key: &StateKey, url: &str) -> Result<Self> {
        let content = key.open(KIND, sealed)?.and_then(|it| serde_json::from_slice(&it).ok());
        content.and_then(|it| Self::of(it, Some(key))).ok_or_else(|| forged(url))
    }

    /// Anyone can wrap a key of their own for us. So the ids are worked out here, and a part for
    /// previews does not pass for a whole key.
    fn of(Content { sealing, keys }: Content, opener: Option<&StateKey>) -> Option<Self> {
        let is_root = opener.is_none_or(StateKey::is_root);
        let entry =
            |key: StateKey| Some((key.id().ok().filter(|_| key.is_root() == is_root)?, key));
        let keys: BTreeMap<_, _> = keys.into_iter().map(entry).collect::<Option<_>>()?;
        let is_sound = sealing.key == opener.map(StateKey::id).transpose().ok()?
            && sealing.key.iter().chain(&sealing.settings_key).all(|id| keys.contains_key(id));
        is_sound.then_some(Self { sealing, keys })
    }
}

impl File {
    fn parse(bytes: &[u8], url: &str) -> Result<Self> {
        envelope::refuse_beyond(SEALED_FORMAT, bytes, url)?;
        serde_json::from_slice(bytes).map_err(|_| forged(url))
    }
}

pub fn forged(url: &str) -> Error {
    Error::new(format!("{url} is damaged or forged"))
        .hint("put back a copy of the object, and find out who can write to the store")
        .with_kind(ErrorKind::Forged)
}
