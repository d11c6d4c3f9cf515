//! Changes to a cluster's keyring, and the sealing anew that follows. Each can be stopped anywhere.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use nodeup_bundle::{Sealed, StateKeys};

use super::keyring::Keyring;
use super::state_key::StateKey;
use super::{Content, KeyPin, Recipient, Sealing, Vault};
use crate::error::{Error, ErrorKind, Result};
use crate::store::codec::{Preview, preview_of, settings_preview};
use crate::store::layout::DOCUMENTS;
use crate::store::{
    ClusterStore, Lock, Object, PARALLEL_REQUESTS, PublishedDocument, StoreDocument, Stored,
};

/// How to make each document's part for previews. A document that is not named here gets none.
pub struct Previews {
    documents: BTreeMap<&'static str, Preview>,
    settings: Preview,
}

impl Previews {
    pub fn new<P: PublishedDocument>() -> Self {
        Self { documents: BTreeMap::new(), settings: settings_preview::<P> }.and::<Stored>()
    }

    pub fn and<D: StoreDocument>(mut self) -> Self {
        self.documents.insert(D::NAME, preview_of::<D>);
        self
    }
}

impl ClusterStore {
    /// As of the last object that was read. Makes no request.
    pub fn sealing(&self) -> Sealing {
        self.vault.known().map(|it| it.sealing.clone()).unwrap_or_default()
    }

    /// The same, but it also finds a keyring that no object has led to.
    pub async fn read_sealing(&self) -> Result<Sealing> {
        self.vault.keyring().await.map(|_| self.sealing())
    }

    /// Fails for a recipient who may only preview.
    pub fn require_whole_key(&self) -> Result<()> {
        match self.vault.known() {
            Some(keyring) if keyring.is_preview_only() => Err(Error::preview_only()),
            _ => Ok(()),
        }
    }

    /// Whether the keyring is the one that was seen, or a later one.
    pub async fn keyring_follows(&self, seen: &KeyPin) -> Result<bool> {
        if self.vault.keyring().await?.is_some_and(|it| it.follows(seen)) {
            return Ok(true);
        }
        self.vault.refresh().await?;
        Ok(self.vault.known().is_some_and(|it| it.follows(seen)))
    }

    /// What a control plane that is made now gets.
    pub async fn state_keys(&self) -> Result<StateKeys> {
        let Sealing { key, settings_key, .. } = self.sealing();
        let shared = async |id: Option<String>| match id {
            Some(id) => self.vault.shared_key(&id).await,
            None => Ok(None),
        };
        Ok(StateKeys { own: shared(key).await?, former: shared(settings_key).await? })
    }

    async fn edit_keyring(&self, lock: &Lock, edit: impl FnOnce(&mut Keyring)) -> Result<()> {
        let mut keyring = self.vault.known().as_deref().cloned().unwrap_or_default();
        edit(&mut keyring);
        keyring.sealing.serial = keyring.sealing.serial.saturating_add(1);
        lock.confirm().await?;
        self.put(lock, self.encode(Object::Keyring, keyring.encode()?)).await?;
        self.vault.take(Some(keyring));
        Ok(())
    }

    /// Comes before a cluster's first revision. Without recipients it stays plain.
    pub async fn begin(&self, lock: &Lock, recipients: &[Recipient]) -> Result<()> {
        self.vault.forget();
        if recipients.is_empty() {
            // A create or a delete that was killed may have left one.
            return self.delete_one(lock, &Object::Keyring.path()).await;
        }
        let key = StateKey::generate()?;
        let id = key.id()?;
        let edit = |Keyring { sealing, keys }: &mut Keyring| {
            (sealing.key, sealing.settings_key) = (Some(id.clone()), Some(id.clone()));
            sealing.recipients = recipients.into();
            keys.insert(id, key);
        };
        self.edit_keyring(lock, edit).await
    }

    /// Wraps the same key for other recipients.
    pub async fn set_recipients(&self, lock: &Lock, recipients: &[Recipient]) -> Result<()> {
        self.edit_keyring(lock, |it| it.sealing.recipients = recipients.into()).await
    }

    /// Seals all documents under a new key. A keyring that is there already may have been planted,
    /// so even an unfinished change starts afresh.
    pub async fn rekey(&self, lock: &Lock, to: &[Recipient], previews: &Previews) -> Result<()> {
        let key = StateKey::generate()?;
        let id = key.id()?;
        let edit = |Keyring { sealing, keys }: &mut Keyring| {
            if sealing.key.is_none() {
                sealing.exposed.extend(keys.keys().cloned());
                // A decryption may be unfinished.
                sealing.leaving.extend(keys.keys().cloned().map(Some));
            }
            sealing.leaving.insert(sealing.key.replace(id.clone()));
            let before = std::mem::replace(&mut sealing.recipients, to.into());
            sealing.removed.extend(before.into_iter().map(|it| it.key));
            sealing.removed.retain(|key| to.iter().all(|it| it.key != *key));
            keys.insert(id, key);
        };
        self.edit_keyring(lock, edit).await?;
        // From here on an earlier release keeps out.
        self.reseal(lock, Object::Manifests, previews).await?;
        self.reseal_rest(lock, previews).await?;
        self.edit_keyring(lock, |it| it.sealing.leaving.clear()).await
    }

    /// The keyring stays, with its keys in the clear, for the backups and the running control planes.
    pub async fn decrypt(&self, lock: &Lock, previews: &Previews) -> Result<()> {
        if self.sealing().key.is_some() {
            let edit = |Keyring { sealing, .. }: &mut Keyring| {
                sealing.leaving.insert(sealing.key.take());
                sealing.recipients.clear();
            };
            self.edit_keyring(lock, edit).await?;
        }
        self.reseal_rest(lock, previews).await?;
        self.reseal(lock, Object::Manifests, previews).await?;
        self.edit_keyring(lock, |it| it.sealing.leaving.clear()).await
    }

    async fn reseal_rest(&self, lock: &Lock, previews: &Previews) -> Result<()> {
        let paths = self.all_objects().await?;
        let names = paths.iter().filter_map(|it| it.strip_prefix(DOCUMENTS)?.strip_suffix(".json"));
        let names = BTreeSet::from_iter(names.chain(previews.documents.keys().copied()));
        // A killed save may have left one beyond the current.
        let last = self.load().await?.map_or(0, |it| it.revision).saturating_add(1);
        let objects =
            names.into_iter().map(Object::Document).chain((1..=last).map(Object::Revision));
        let each = async |object| match self.reseal(lock, object, previews).await {
            Err(error)
                if error.kind() == ErrorKind::Forged && matches!(object, Object::Revision(_)) =>
            {
                tracing::warn!("{}, and is left as it is", error.headline());
                Ok(())
            }
            outcome => outcome,
        };
        stream::iter(objects).map(each).buffer_unordered(PARALLEL_REQUESTS).try_collect().await
    }

    /// The content stays the same to the byte, so the ledger sees no change.
    async fn reseal(&self, lock: &Lock, object: Object<'_>, previews: &Previews) -> Result<()> {
        let (Some(content), Some(stored)) = (object.content(), self.get_stored(object).await?)
        else {
            return Ok(());
        };
        if Sealed::parse(&stored).map(|it| it.key) == self.sealing().key {
            return Ok(());
        }
        let bytes = self.vault.open(content, &self.url_of(object), stored).await?;
        let preview = previews.documents.get(content.kind());
        let sealed =
            self.vault.seal(content, bytes, |it| preview.map(|make| make(it)).transpose())?;
        self.put(lock, self.encode(object, sealed)).await
    }

    /// Gives the settings the current key. Every running control plane must have that.
    pub async fn reseal_settings(&self, lock: &Lock, previews: &Previews) -> Result<()> {
        let Some(keyring) = self.vault.known() else { return Ok(()) };
        let Sealing { key, settings_key, .. } = &keyring.sealing;
        if key == settings_key {
            return Ok(());
        }
        if let Some(mut bytes) = self.get(Object::Published).await? {
            if let Some(key) = keyring.key(key.as_ref()) {
                let preview = (previews.settings)(&bytes)?;
                let sealed = key.seal(Content::Settings.kind(), &bytes, Some(&preview))?;
                bytes = serde_json::to_vec_pretty(&sealed)?;
            }
            lock.confirm().await?;
            self.put(lock, self.encode(Object::Published, bytes)).await?;
        }
        self.edit_keyring(lock, |it| it.sealing.settings_key.clone_from(key)).await
    }

    /// Catches up with a run that was killed within [`Self::reseal_settings`].
    pub async fn note_settings_key(&self, lock: &Lock) -> Result<()> {
        let Sealing { key, settings_key, .. } = self.sealing();
        if key == settings_key {
            return Ok(());
        }
        match self.get_stored(Object::Published).await? {
            Some(stored) if Sealed::parse(&stored).map(|it| it.key) == key => {
                self.vault.open(Content::Settings, &self.url_of(Object::Published), stored).await?;
                self.edit_keyring(lock, |it| it.sealing.settings_key = key).await
            }
            _ => Ok(()),
        }
    }

    /// Takes over the keys of an earlier cluster, whose backup is being restored.
    pub(in crate::store) async fn inherit_keys(&self, lock: &Lock, earlier: &Vault) -> Result<()> {
        let Some(theirs) = earlier.keyring().await? else { return Ok(()) };
        let own = self.vault.keyring().await?;
        if own.is_some_and(|own| theirs.keys.keys().all(|id| own.keys.contains_key(id))) {
            return Ok(());
        }
        let edit = |Keyring { sealing, keys }: &mut Keyring| {
            let new = theirs.keys.keys().filter(|id| !keys.contains_key(*id));
            sealing.exposed.extend(new.filter(|id| !earlier.vouches_for(id)).cloned());
            keys.extend(theirs.keys.clone());
        };
        self.edit_keyring(lock, edit).await
    }
}
