//! The one way in which a cluster's objects are encoded for the store, and read back.
//!
//! A document is for kopstack alone, and has the format of [`envelope`]. A message is exchanged
//! with nodeup, and has the format of [`nodeup_bundle`]. Two things go round this module: the
//! lock, which must be readable before anything else is, and snapshots, which nodeup writes and
//! kopstack only hashes.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ClusterStore, Lock, Object, StoreDocument, envelope};
use crate::error::Result;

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

impl ClusterStore {
    /// All content passes here on its way to the store.
    pub(super) fn encode(&self, object: Object, content: impl Into<Bytes>) -> Encoded {
        Encoded { key: self.key_of(object), bytes: content.into() }
    }

    pub(super) fn encode_document(
        &self,
        object: Object,
        it: &impl StoreDocument,
    ) -> Result<Encoded> {
        Ok(self.encode(object, envelope::encode(it)?))
    }

    pub fn encode_message(&self, object: Object, it: &impl Serialize) -> Result<Encoded> {
        Ok(self.encode(object, nodeup_bundle::encode(it)?))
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
        encoded: Encoded,
    ) -> Result<()> {
        let bytes = encoded.bytes.clone();
        self.put(lock, encoded).await?;
        lock.enter(object, &bytes).await;
        Ok(())
    }

    /// All content passes here on its way back.
    pub(super) async fn get(&self, object: Object<'_>) -> Result<Option<Vec<u8>>> {
        let key = self.key_of(object);
        let read = self.ahead.lock().await.remove(&key);
        match read {
            Some(bytes) => Ok(bytes),
            None => self.backend.get(&key).await,
        }
    }

    /// Asks the store, and keeps its answer for the next [`Self::get`].
    pub(super) async fn read_ahead(&self, object: Object<'_>) -> Result<Option<Vec<u8>>> {
        let key = self.key_of(object);
        let bytes = self.backend.get(&key).await?;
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
        self.get(object).await?.map(decode).transpose()
    }

    /// The inner error may quote the content, so the caller decides how much of it to show.
    pub(super) async fn get_message<T: DeserializeOwned>(
        &self,
        object: Object<'_>,
    ) -> Result<serde_json::Result<Option<T>>> {
        Ok(self.get(object).await?.map(|bytes| nodeup_bundle::decode(&bytes)).transpose())
    }
}
