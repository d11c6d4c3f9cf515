//! The one way in which a cluster's objects are encoded for the store, and read back.
//!
//! A document is for kopstack alone, and has the format of [`envelope`]. A message is exchanged
//! with nodeup, and has the format of [`nodeup_bundle`]. In an encrypted cluster both may be sealed.
//! Two things go round this module: the lock, which must be readable before anything else is, and
//! snapshots, which nodeup writes and kopstack only checks.

use bytes::Bytes;
use nodeup_bundle::{Bundle, Sealed, SecretKey};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ClusterStore, Lock, Object, PublishedDocument, StoreDocument, envelope};
use crate::error::{Error, ErrorKind, Result};

/// An object as the store holds it. Only this module makes one, and writes take nothing else.
pub struct Encoded {
    key: String,
    bytes: Bytes,
}

impl Encoded {
    pub(super) fn key(&self) -> &str {
        &self.key
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }
}

/// Makes of an object's content what a preview-only recipient gets to see.
pub type Preview = fn(&[u8]) -> Result<Vec<u8>>;

pub fn preview_of<D: StoreDocument>(bytes: &[u8]) -> Result<Vec<u8>> {
    let Some(without_secrets) = D::WITHOUT_SECRETS else { return Ok(bytes.into()) };
    let (name, cure) = (format!("{}.json", D::NAME), "put back a copy of it");
    let document = without_secrets(&envelope::decode(bytes, &name, cure)?);
    envelope::encode_numbered(&document, envelope::serial(bytes))
}

pub fn settings_preview<P: PublishedDocument>(bytes: &[u8]) -> Result<Vec<u8>> {
    let settings: P = nodeup_bundle::decode(bytes).map_err(unreadable_settings)?;
    Ok(nodeup_bundle::encode(&settings.without_secrets())?.into())
}

/// The parser's own words could quote a credential.
pub fn unreadable_settings(error: serde_json::Error) -> Error {
    let column = error.column();
    Error::new("cannot read published.json in the state store")
        .detail(format!("it is damaged near column {column}, or a newer kopstack wrote it"))
        .hint("use the newest kopstack, or delete the object: an update writes it anew")
}

impl ClusterStore {
    /// For what is never sealed, or is so already.
    pub(super) fn encode(&self, object: Object, content: impl Into<Bytes>) -> Encoded {
        Encoded { key: self.key_of(object), bytes: content.into() }
    }

    /// For an object that is copied as it is.
    pub(super) fn encode_copy(&self, path: &str, content: impl Into<Bytes>) -> Encoded {
        Encoded { key: self.key(path), bytes: content.into() }
    }

    fn seal(&self, object: Object, bytes: Vec<u8>, preview: Preview) -> Result<Encoded> {
        let Some(content) = object.content() else { return Ok(self.encode(object, bytes)) };
        let is_for_previews = !matches!(object, Object::Backups(..));
        let preview = |bytes: &[u8]| is_for_previews.then(|| preview(bytes)).transpose();
        Ok(self.encode(object, self.vault.seal(content, bytes, preview)?))
    }

    pub(super) fn encode_document<D: StoreDocument>(
        &self,
        object: Object,
        it: &D,
    ) -> Result<Encoded> {
        self.seal(object, envelope::encode(it)?, preview_of::<D>)
    }

    /// For the messages that hold no secret.
    pub(super) fn encode_message(&self, object: Object, it: &impl Serialize) -> Result<Encoded> {
        Ok(self.encode(object, nodeup_bundle::encode(it)?))
    }

    /// Only its server is told the key, whether the cluster is encrypted or not.
    pub fn encode_bundle(&self, name: &str, bundle: &Bundle, key: &SecretKey) -> Result<Encoded> {
        let sealed = key.seal(Sealed::BUNDLE, nodeup_bundle::encode(bundle)?.as_bytes())?;
        Ok(self.encode(Object::Bundle(name), sealed))
    }

    pub(super) async fn put(&self, lock: &Lock, encoded: Encoded) -> Result<()> {
        lock.check()?;
        self.ahead.lock().await.remove(&encoded.key);
        self.backend.put(&encoded.key, encoded.bytes).await
    }

    /// For the objects that the ledger covers.
    pub(super) async fn put_and_enter(
        &self,
        lock: &Lock,
        object: Object<'_>,
        bytes: Vec<u8>,
        preview: Preview,
    ) -> Result<()> {
        self.put(lock, self.seal(object, bytes.clone(), preview)?).await?;
        lock.enter(object, &bytes).await;
        Ok(())
    }

    /// As the store holds it.
    pub(super) async fn get_stored(&self, object: Object<'_>) -> Result<Option<Vec<u8>>> {
        self.backend.get(&self.key_of(object)).await
    }

    /// All content passes here on its way back.
    pub(super) async fn get(&self, object: Object<'_>) -> Result<Option<Vec<u8>>> {
        let key = self.key_of(object);
        let known = self.ahead.lock().await.remove(&key);
        let bytes = match known {
            Some(bytes) => bytes,
            None => self.get_anew(object).await?,
        };
        let is_document =
            matches!(object, Object::Document(_) | Object::Manifests | Object::Published);
        if self.reads_once && is_document {
            self.ahead.lock().await.insert(key, bytes.clone());
        }
        Ok(bytes)
    }

    async fn get_anew(&self, object: Object<'_>) -> Result<Option<Vec<u8>>> {
        match self.get_opened(object).await {
            // A reader has no lock, so the key may have changed between the keyring and the object.
            Err(error) if error.kind() == ErrorKind::Forged && self.vault.has_looked() => {
                self.vault.refresh().await?;
                self.get_opened(object).await
            }
            outcome => outcome,
        }
    }

    async fn get_opened(&self, object: Object<'_>) -> Result<Option<Vec<u8>>> {
        let Some(bytes) = self.get_stored(object).await? else { return Ok(None) };
        if matches!(object, Object::Manifests) {
            self.refuse_moved(&bytes)?;
        }
        match object.content() {
            Some(content) => {
                Box::pin(self.vault.open(content, &self.url_of(object), bytes)).await.map(Some)
            }
            None => Ok(Some(bytes)),
        }
    }

    /// Asks the store, and keeps its answer for the next [`Self::get`].
    pub(super) async fn read_ahead(&self, object: Object<'_>) -> Result<Option<Vec<u8>>> {
        let key = self.key_of(object);
        self.ahead.lock().await.remove(&key);
        let bytes = self.get_anew(object).await?;
        self.ahead.lock().await.insert(key, bytes.clone());
        Ok(bytes)
    }

    /// `cure` is the hint to give if the document is damaged.
    pub(super) async fn get_document<D: StoreDocument>(
        &self,
        object: Object<'_>,
        cure: &str,
    ) -> Result<Option<D>> {
        let decode = |bytes: Vec<u8>| envelope::decode(&bytes, &self.url_of(object), cure);
        let hinted = |error: Error| match (error.kind(), object) {
            (ErrorKind::Forged, Object::Manifests) if self.vault.has_looked() => {
                error.hint(format!("or {cure}"))
            }
            _ => error,
        };
        self.get(object).await.map_err(hinted)?.map(decode).transpose()
    }

    /// The inner error may quote the content, so the caller decides how much of it to show.
    pub(super) async fn get_message<T: DeserializeOwned>(
        &self,
        object: Object<'_>,
    ) -> Result<serde_json::Result<Option<T>>> {
        Ok(self.get(object).await?.map(|bytes| nodeup_bundle::decode(&bytes)).transpose())
    }
}
