//! One keyring in the store, and the objects that it seals and opens.

use std::sync::{Arc, Mutex, PoisonError};

use nodeup_bundle::{SEALED_FORMAT, Sealed, SealingKey};

use super::keyring::{Keyring, forged};
use super::{Keychain, Sealing};
use crate::error::{Error, ErrorKind, Result};
use crate::store::backend::Backend;
use crate::store::envelope;

/// What a sealed object holds. Its path plays no part, so it can be copied and moved.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    Document(&'a str),
    Settings,
    /// It lies with the backups, and so may have any key that the cluster has had.
    Kept(&'a str),
}

impl<'a> Content<'a> {
    pub(super) fn kind(self) -> &'a str {
        match self {
            Self::Document(kind) | Self::Kept(kind) => kind,
            Self::Settings => Sealed::PUBLISHED,
        }
    }

    /// A former recipient still has a former key, so that must not pass for the current one.
    fn may_have(self, key: &Option<String>, sealing: &Sealing) -> bool {
        let is_current = sealing.key.is_none() || sealing.key == *key;
        is_current
            || match self {
                Self::Document(_) => sealing.leaving.contains(key),
                Self::Settings => sealing.settings_key == *key,
                Self::Kept(_) => key.is_some(),
            }
    }
}

#[derive(Clone, Default)]
enum State {
    /// A plain cluster gives no reason to look.
    #[default]
    Unread,
    Absent,
    Read(Arc<Keyring>),
}

pub struct Vault {
    backend: Backend,
    /// Where the backend has the keyring.
    place: String,
    /// Names its owner in errors.
    what: String,
    pub keychain: Arc<Keychain>,
    state: Mutex<State>,
    turn: tokio::sync::Mutex<()>,
}

impl Vault {
    pub fn new(backend: Backend, place: String, what: String, keychain: Arc<Keychain>) -> Self {
        Self { backend, place, what, keychain, state: Mutex::default(), turn: Default::default() }
    }

    fn url(&self) -> String {
        self.backend.url(&self.place)
    }

    fn state(&self) -> State {
        self.state.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn has_looked(&self) -> bool {
        !matches!(self.state(), State::Unread)
    }

    /// As it was last read. Makes no request.
    pub(super) fn known(&self) -> Option<Arc<Keyring>> {
        if let State::Read(keyring) = self.state() { Some(keyring) } else { None }
    }

    pub(super) async fn keyring(&self) -> Result<Option<Arc<Keyring>>> {
        let _turn = self.turn.lock().await;
        if !self.has_looked() {
            self.read().await?;
        }
        Ok(self.known())
    }

    /// Another command may have written the keyring since it was read.
    pub async fn refresh(&self) -> Result<()> {
        let _turn = self.turn.lock().await;
        if self.has_looked() { self.read().await } else { Ok(()) }
    }

    async fn read(&self) -> Result<()> {
        let (url, Keychain { identities, pins }) = (&self.url(), &*self.keychain);
        let keyring = match self.backend.get(&self.place).await? {
            Some(bytes) => Some(Keyring::decode(&bytes, url, &self.what, identities).await?),
            None => None,
        };
        pins.check(url, &self.what, keyring.as_ref())?;
        self.take(keyring);
        Ok(())
    }

    /// From now on, this is what the store has.
    pub(super) fn take(&self, keyring: Option<Keyring>) {
        let pin = keyring.as_ref().and_then(|it| it.sealing.pin());
        pin.iter().for_each(|it| self.keychain.pins.trust(&it.id));
        self.keychain.pins.remember(&self.url(), pin);
        let state = keyring.map_or(State::Absent, |it| State::Read(it.into()));
        *self.state.lock().unwrap_or_else(PoisonError::into_inner) = state;
    }

    pub async fn is_encrypted(&self) -> Result<bool> {
        Ok(self.keyring().await?.is_some_and(|it| it.sealing.key.is_some()))
    }

    /// The keyring's own bytes.
    pub async fn stored(&self) -> Result<Option<Vec<u8>>> {
        if self.keyring().await?.is_some() { self.backend.get(&self.place).await } else { Ok(None) }
    }

    /// For a cluster that is gone, or begins without encryption.
    pub fn forget(&self) {
        self.take(None);
    }

    /// The one under that state key for snapshots and settings. `None` if the keyring lacks it.
    pub async fn shared_key(&self, id: &str) -> Result<Option<SealingKey>> {
        let Some(keyring) = self.keyring().await? else { return Ok(None) };
        keyring.keys.get(id).map(|it| it.for_kind(Sealed::SNAPSHOT)).transpose()
    }

    /// Whether only recipients and control planes can have sealed with this key.
    pub fn vouches_for(&self, id: &str) -> bool {
        self.known().is_some_and(|it| {
            it.sealing.key.is_some() && it.keys.contains_key(id) && !it.sealing.exposed.contains(id)
        })
    }

    /// `preview` makes what a preview-only recipient gets to see, if anything.
    pub fn seal(
        &self,
        content: Content<'_>,
        bytes: Vec<u8>,
        preview: impl FnOnce(&[u8]) -> Result<Option<Vec<u8>>>,
    ) -> Result<Vec<u8>> {
        let Some(keyring) = self.known() else { return Ok(bytes) };
        let id = match content {
            Content::Settings => &keyring.sealing.settings_key,
            _ => &keyring.sealing.key,
        };
        let Some(key) = keyring.key(id.as_ref()) else { return Ok(bytes) };
        let sealed = key.seal(content.kind(), &bytes, preview(&bytes)?.as_deref())?;
        Ok(serde_json::to_vec_pretty(&sealed)?)
    }

    pub async fn open(&self, content: Content<'_>, url: &str, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let (sealed, Keychain { identities, pins }) = (Sealed::parse(&bytes), &*self.keychain);
        let may_be_encrypted = sealed.is_some()
            || self.has_looked()
            || matches!(content, Content::Kept(_))
            || identities.are_given()
            || pins.expect_keyring(&self.url());
        if !may_be_encrypted {
            return Ok(bytes);
        }
        if sealed.as_ref().is_some_and(|it| it.format > SEALED_FORMAT) {
            envelope::refuse_beyond(SEALED_FORMAT, &bytes, url)?;
        }
        let Some(keyring) = self.keyring().await? else {
            return sealed.map_or(Ok(bytes), |_| Err(self.missing()));
        };
        let id = sealed.as_ref().map(|it| it.key.clone());
        if !content.may_have(&id, &keyring.sealing) {
            let how = id.map_or("it is not sealed", |_| "it is not sealed with the current key");
            return Err(forged(url).detail(format!("{} is encrypted, and {how}", self.what)));
        }
        let Some(sealed) = sealed else { return Ok(bytes) };
        let opened = keyring.key(id.as_ref()).map(|key| key.open(content.kind(), &sealed));
        opened.transpose()?.flatten().ok_or_else(|| forged(url))
    }

    pub fn missing(&self) -> Error {
        Error::new(format!("{} is encrypted, and {} is missing", self.what, self.url()))
            .hint("put back a copy of it: nothing can be opened without it")
            .with_kind(ErrorKind::Forged)
    }
}
