//! Uploads each new server's bundle as an object that expires, and signs temporary URLs.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::try_join_all;
use nodeup_bundle::Verb;
use tokio::sync::Semaphore;

use super::layout::Readers;
use super::object_store::ObjectStore;
use super::removal::is_in_own_folder;
use super::{ClusterStore, Encoded, Lock, Object, PARALLEL_REQUESTS};
use crate::error::{Context, Error, Result};
use crate::openstack::OrMissing;
use crate::openstack::s3::Bucket;
use crate::openstack::swift::PutOptions;
use crate::openstack::temporary_url::Signer;

/// After this a bundle has long expired, and leaves the index. In S3 it is deleted then.
const FORGET_AFTER_SECONDS: i64 = 24 * 3600;

enum Signing {
    Swift(Box<Signer>),
    S3(Bucket),
}

impl Signing {
    async fn for_store(store: &ClusterStore) -> Result<Self> {
        let container = match store.backend.object_store().await? {
            ObjectStore::Folder(_) => return Err(store.unservable()),
            ObjectStore::S3(bucket) => return Ok(Self::S3(bucket)),
            ObjectStore::Swift(container) => container,
        };
        let signer = container.signer(&store.name_of(Object::Manifests)).await;
        let signer = signer.context(|| "could not set up temporary URLs")?;
        signer.map(|signer| Self::Swift(Box::new(signer))).ok_or_else(|| {
            let url = store.backend.url("");
            Error::new("servers cannot read the state store: it serves no temporary URLs")
                .detail(format!("tried {url} with a container key and an account key"))
                .hint(
                    "ask the cloud's operator to turn on Swift's tempurl middleware, \
                     or in Ceph RGW rgw_swift_account_in_url",
                )
                .hint("or keep the state in S3, which RGW also speaks:  --state s3://BUCKET")
                .hint("setting a key takes the role that owns the account, often swiftoperator")
        })
    }
}

/// The bundles of one run.
pub struct BundleUploads {
    store: ClusterStore,
    signing: Signing,
    /// When the run began, in seconds since 1970.
    since: i64,
    /// How many names each slot has been given.
    reserved: RefCell<BTreeMap<String, u32>>,
    /// Whether the store has failed to take several expiring objects in one request.
    lacks_bulk: Cell<bool>,
    /// Shared, since a large cluster has hundreds of calls to [`Self::upload`] under way at once.
    permits: Semaphore,
}

impl BundleUploads {
    /// Adds one bundle for each of `slots` to the index, and drops those of old runs from it.
    /// In Swift it sets a temporary URL key if the container has none.
    pub async fn start(store: &ClusterStore, lock: &Lock, slots: &[String]) -> Result<Self> {
        let signing = Signing::for_store(store).await?;
        let since = store.backend.now().as_second();
        let (reserved, lacks_bulk) = Default::default();
        let permits = Semaphore::new(PARALLEL_REQUESTS);
        let uploads = Self { store: store.clone(), signing, since, reserved, lacks_bulk, permits };
        let prefix = Object::Bundle("").path();
        let is_old = |path: &String| {
            let time = path.strip_prefix(&prefix).and_then(|it| it.split('-').next()?.parse().ok());
            time.is_some_and(|time: i64| time < since - FORGET_AFTER_SECONDS)
        };
        let (mut earlier, mut old) = (BTreeSet::new(), BTreeSet::new());
        let edit = |index: &mut BTreeSet<String>| {
            earlier.clone_from(index);
            old.extend(index.extract_if(.., is_old));
            index.extend(slots.iter().map(|slot| Object::Bundle(&uploads.first_name(slot)).path()));
        };
        store.edit_index(lock, edit).await?;
        store.delete_cut_bundles(lock, &earlier).await?;
        if let Signing::S3(_) = uploads.signing {
            old.retain(|path| is_in_own_folder(path));
            store.delete_all(lock, &old).await?;
        }
        Ok(uploads)
    }

    /// New in each run, so that a server's URL does not open its successor's bundle.
    fn first_name(&self, slot: &str) -> String {
        format!("{}-{slot}", self.since)
    }

    /// The name of the slot's next [`Object::Bundle`].
    pub async fn reserve(&self, lock: &Lock, slot: &str) -> Result<String> {
        let mut name = self.first_name(slot);
        let number =
            *self.reserved.borrow_mut().entry(slot.into()).and_modify(|it| *it += 1).or_insert(1);
        // The server of an earlier try may still appear, and then needs its own bundle.
        if number > 1 {
            name = format!("{name}~{number}");
            self.store.add_to_index(lock, Object::Bundle(&name)).await?;
        }
        Ok(name)
    }

    /// Others can change Swift's key, so there it also checks that a temporary URL works.
    pub async fn upload(
        &self,
        lock: &Lock,
        bundles: Vec<Encoded>,
        lifetime: Duration,
    ) -> Result<()> {
        let backend = &self.store.backend;
        let named = bundles.iter().map(|it| (backend.name(it.key()), it.bytes().to_vec()));
        let objects = Vec::from_iter(named);
        let Some((sample, _)) = objects.last() else { return Ok(()) };
        let closed = || format!("a temporary URL does not open {sample}");
        let place = backend.object_store().await?;
        lock.check()?;
        if let (ObjectStore::Swift(container), Signing::Swift(signer)) = (&place, &self.signing)
            && objects.len() > 1
            && !self.lacks_bulk.get()
        {
            // A store's report may count an object that it did not make, or that never expires.
            if container.put_in_bulk(&objects, lifetime).await?
                && signer.check(sample).await.or_missing().context(closed)? == Some(true)
            {
                return Ok(());
            }
            self.lacks_bulk.set(true);
        }
        let options = PutOptions { expire_after: Some(lifetime), ..PutOptions::default() };
        let puts = objects.iter().map(async |(name, content)| {
            let _permit = self.permits.acquire().await;
            place.put(name, content.clone().into(), options).await
        });
        try_join_all(puts).await?;
        match &self.signing {
            Signing::Swift(signer) => signer.check(sample).await.context(closed).map(drop),
            Signing::S3(_) => Ok(()),
        }
    }

    /// A temporary URL. It ends up in user data, so only what one server may read gets one.
    pub fn url(&self, method: Verb, object: Object, lifetime: Duration) -> Result<String> {
        if !matches!(object.readers(), Readers::OneServer | Readers::Public) {
            return Err(self.store.not_for(object, "the holder of a temporary URL"));
        }
        let name = self.store.name_of(object);
        match &self.signing {
            Signing::Swift(signer) => signer.url(method.to_str(), &name, lifetime),
            Signing::S3(bucket) => bucket.url(method, &name, lifetime),
        }
    }
}
