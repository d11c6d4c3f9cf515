//! Short-lived blobs, each left for one server and opened by a signed URL.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::try_join_all;
use jiff::Timestamp;
use nodeup_bundle::Verb;
use tokio::sync::Semaphore;

use super::blobs::object;
use super::cluster::MANIFESTS;
use super::objects::Objects;
use super::removal::is_in_own_folder;
use super::{ClusterStore, Lock, PARALLEL_REQUESTS};
use crate::error::{Context, Error, Result};
use crate::openstack::s3::Bucket;
use crate::openstack::swift::PutOptions;
use crate::openstack::temporary_url::Signer;

/// Starts the name of a blob that expires; the time at which it was announced follows.
const PASSING: &str = "passing-";
/// After this such a blob has long expired, and the index forgets it. In S3 it is deleted then.
const FORGET_AFTER_SECONDS: i64 = 24 * 3600;

impl ClusterStore {
    async fn signing(&self) -> Result<Signing> {
        let container = match self.remote()?.objects().await? {
            Objects::S3(bucket) => return Ok(Signing::S3(bucket)),
            Objects::Swift(container) => container,
        };
        let signer = container.signer(&self.remote()?.name(&self.key(MANIFESTS))).await;
        let signer = signer.context(|| "could not set up temporary URLs")?;
        signer.map(|signer| Signing::Swift(Box::new(signer))).ok_or_else(|| {
            Error::new("servers cannot read the state store: it serves no temporary URLs")
                .detail(format!(
                    "tried {} with a container key and an account key",
                    self.backend.url("")
                ))
                .hint("ask the cloud's operator to turn on Swift's tempurl middleware")
                .hint("setting a key takes the role that owns the account, often swiftoperator")
        })
    }

    /// Gets ready to hand out one expiring blob for each of `recipients`. In Swift it sets a
    /// temporary URL key if the container has none.
    pub async fn handout(&self, lock: &Lock, recipients: &[String]) -> Result<Handout> {
        let signing = self.signing().await?;
        let since = Timestamp::now().as_second();
        let (left, lacks_bulk) = Default::default();
        let uploads = Semaphore::new(PARALLEL_REQUESTS);
        let handout = Handout { store: self.clone(), signing, since, left, lacks_bulk, uploads };
        let is_forgotten = |entry: &String| {
            let time = entry
                .strip_prefix(&object(PASSING))
                .and_then(|rest| rest.split('-').next()?.parse().ok());
            time.is_some_and(|time: i64| time < handout.since - FORGET_AFTER_SECONDS)
        };
        let mut forgotten = BTreeSet::new();
        self.edit_index(lock, |index| {
            forgotten.extend(index.extract_if(.., is_forgotten));
            index.extend(recipients.iter().map(|recipient| object(&handout.blob_for(recipient))));
        })
        .await?;
        if let Signing::S3(_) = handout.signing {
            forgotten.retain(|object| is_in_own_folder(object));
            self.delete_all(lock, &forgotten).await?;
        }
        Ok(handout)
    }
}

enum Signing {
    Swift(Box<Signer>),
    S3(Bucket),
}

pub struct Handout {
    store: ClusterStore,
    signing: Signing,
    since: i64,
    /// How many blobs each recipient was left.
    left: RefCell<BTreeMap<String, u32>>,
    /// Whether the store was seen not to take several expiring blobs in one request.
    lacks_bulk: Cell<bool>,
    /// Shared, since a large cluster has hundreds of calls to [`Self::leave`] under way at once.
    uploads: Semaphore,
}

impl Handout {
    /// New in each run, so that a server's URL does not open its successor's blob.
    fn blob_for(&self, recipient: &str) -> String {
        format!("{PASSING}{}-{recipient}", self.since)
    }

    fn name(&self, blob: &str) -> Result<String> {
        Ok(self.store.remote()?.name(&self.store.key(&object(blob))))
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

    /// In Swift, whose key others can change, it returns once a temporary URL has been seen
    /// to open one of the blobs.
    pub async fn leave(
        &self,
        lock: &Lock,
        blobs: Vec<(String, Vec<u8>)>,
        lifetime: Duration,
    ) -> Result<()> {
        let named = blobs.into_iter().map(|(blob, content)| Ok((self.name(&blob)?, content)));
        let objects = named.collect::<Result<Vec<_>>>()?;
        let Some((sample, _)) = objects.last() else { return Ok(()) };
        let opens_and_expires = async |signer: &Signer| {
            let outcome = signer.check(sample).await;
            outcome.context(|| format!("a temporary URL does not open {sample}"))
        };
        let place = self.store.remote()?.objects().await?;
        lock.check()?;
        if let (Objects::Swift(container), Signing::Swift(signer)) = (&place, &self.signing)
            && objects.len() > 1
            && !self.lacks_bulk.get()
        {
            if container.put_in_bulk(&objects, lifetime).await? && opens_and_expires(signer).await?
            {
                return Ok(());
            }
            self.lacks_bulk.set(true);
        }
        let options = PutOptions { expire_after: Some(lifetime), ..PutOptions::default() };
        let puts = objects.iter().map(async |(name, content)| {
            let _turn = self.uploads.acquire().await;
            place.put(name, content.clone().into(), options).await
        });
        try_join_all(puts).await?;
        match &self.signing {
            Signing::Swift(signer) => opens_and_expires(signer).await.map(drop),
            Signing::S3(_) => Ok(()),
        }
    }

    pub fn url(&self, method: Verb, blob: &str, lifetime: Duration) -> Result<String> {
        match &self.signing {
            Signing::Swift(signer) => signer.url(method.to_str(), &self.name(blob)?, lifetime),
            Signing::S3(bucket) => bucket.url(method, &self.name(blob)?, lifetime),
        }
    }
}
