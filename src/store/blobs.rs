//! Objects that servers read: kept as they are given, and only on a store that servers can reach.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use jiff::Timestamp;

use super::backend::{Backend, Swift};
use super::cluster::{BLOBS, MANIFESTS};
use super::{ClusterStore, Lock};
use crate::error::{Context, Error, Result};
use crate::openstack::swift::PutOptions;
use crate::openstack::temporary_url::Signer;

/// Starts the name of a blob that expires; the time at which it was announced follows.
const PASSING: &str = "passing-";
/// After this such a blob has long expired, and the index forgets it.
const FORGET_AFTER_SECONDS: i64 = 24 * 3600;

fn object(blob: &str) -> String {
    format!("{BLOBS}{blob}")
}

impl ClusterStore {
    fn swift(&self) -> Result<&Swift> {
        match &self.backend {
            Backend::Swift(swift) => Ok(swift),
            Backend::Folder(_) => Err(Error::new("servers cannot read a file:// state store")
                .hint(format!(
                    "move the cluster to Swift:  kopstack get all {} -o yaml | \
                     kopstack create --state swift://CONTAINER -f -",
                    self.name()
                ))),
        }
    }

    /// Makes no request.
    pub fn require_servable(&self) -> Result<()> {
        self.swift().map(drop)
    }

    pub async fn read_blob(&self, blob: &str) -> Result<Option<Vec<u8>>> {
        self.backend.get(&self.key(&object(blob))).await
    }

    pub async fn has_blob(&self, blob: &str) -> Result<bool> {
        self.backend.exists(&self.key(&object(blob))).await
    }

    pub async fn write_blob(&self, lock: &Lock, blob: &str, content: Vec<u8>) -> Result<()> {
        lock.confirm().await?;
        self.enter(lock, &object(blob)).await?;
        self.backend.put(&self.key(&object(blob)), content).await
    }

    /// The blob's path within the Swift account, percent-encoded.
    pub async fn blob_path(&self, blob: &str) -> Result<String> {
        let swift = self.swift()?;
        Ok(swift.container().await?.object_path(&swift.name(&self.key(&object(blob)))))
    }

    /// Gets ready to hand out one expiring blob for each of `recipients`. It sets a temporary URL
    /// key if the container has none.
    pub async fn handout(&self, lock: &Lock, recipients: &[String]) -> Result<Handout> {
        let swift = self.swift()?;
        let signer = swift.container().await?.signer(&swift.name(&self.key(MANIFESTS))).await;
        let signer = signer.context(|| "could not set up temporary URLs")?.ok_or_else(|| {
            Error::new("servers cannot read the state store: it serves no temporary URLs")
                .detail(format!(
                    "tried {} with a container key and an account key",
                    self.backend.url("")
                ))
                .hint("ask the cloud's operator to turn on Swift's tempurl middleware")
                .hint("setting a key takes the role that owns the account, often swiftoperator")
        })?;
        let since = Timestamp::now().as_second();
        let (left, lacks_bulk) = Default::default();
        let handout = Handout { store: self.clone(), signer, since, left, lacks_bulk };
        let is_forgotten = |entry: &String| {
            let time = entry
                .strip_prefix(&object(PASSING))
                .and_then(|rest| rest.split('-').next()?.parse().ok());
            time.is_some_and(|time: i64| time < handout.since - FORGET_AFTER_SECONDS)
        };
        self.edit_index(lock, |index| {
            index.retain(|entry| !is_forgotten(entry));
            index.extend(recipients.iter().map(|recipient| object(&handout.blob_for(recipient))));
        })
        .await?;
        Ok(handout)
    }
}

pub struct Handout {
    store: ClusterStore,
    signer: Signer,
    since: i64,
    /// How many blobs each recipient was left.
    left: RefCell<BTreeMap<String, u32>>,
    /// Whether the store was seen not to take several expiring blobs in one request.
    lacks_bulk: Cell<bool>,
}

impl Handout {
    /// New in each run, so that a server's URL does not open its successor's blob.
    fn blob_for(&self, recipient: &str) -> String {
        format!("{PASSING}{}-{recipient}", self.since)
    }

    fn name(&self, blob: &str) -> Result<String> {
        Ok(self.store.swift()?.name(&self.store.key(&object(blob))))
    }

    /// The name of the recipient's next blob.
    pub async fn reserve(&self, lock: &Lock, recipient: &str) -> Result<String> {
        let mut blob = self.blob_for(recipient);
        let number =
            *self.left.borrow_mut().entry(recipient.into()).and_modify(|it| *it += 1).or_insert(1);
        // The server of an earlier try may yet come to be, and needs its own.
        if number > 1 {
            blob = format!("{blob}~{number}");
            self.store.enter(lock, &object(&blob)).await?;
        }
        Ok(blob)
    }

    /// Returns once a temporary URL has been seen to open one of the blobs.
    pub async fn leave(
        &self,
        lock: &Lock,
        blobs: Vec<(String, Vec<u8>)>,
        lifetime: Duration,
    ) -> Result<()> {
        let named = blobs.into_iter().map(|(blob, content)| Ok((self.name(&blob)?, content)));
        let objects = named.collect::<Result<Vec<_>>>()?;
        let Some((sample, _)) = objects.last() else { return Ok(()) };
        let opens_and_expires = async || {
            let outcome = self.signer.check(sample).await;
            outcome.context(|| format!("a temporary URL does not open {sample}"))
        };
        let container = self.store.swift()?.container().await?;
        lock.check()?;
        if objects.len() > 1 && !self.lacks_bulk.get() {
            if container.put_in_bulk(&objects, lifetime).await? && opens_and_expires().await? {
                return Ok(());
            }
            self.lacks_bulk.set(true);
        }
        let options = PutOptions { expire_after: Some(lifetime), ..PutOptions::default() };
        let puts =
            objects.iter().map(|(name, content)| container.put(name, content.clone(), options));
        try_join_all(puts).await?;
        opens_and_expires().await.map(drop)
    }

    pub fn url(&self, method: &str, blob: &str, lifetime: Duration) -> Result<String> {
        self.signer.url(method, &self.name(blob)?, lifetime)
    }
}
