//! What every operation starts from: a login, a state store, and someone to report to.

use std::cell::RefCell;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use tokio::time::timeout;

use super::{ClusterHandle, Event};
use crate::error::{Error, Result};
use crate::interrupt::Shield;
use crate::openstack::{Cloud, LazyCloud};
use crate::spec::Manifests;
use crate::store::{ClusterStore, Keychain, Lock, LockHolder, Store, Stored};

/// After this, a lock that we may have written is left to expire.
const WITHDRAWAL_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub enum Listed {
    Ours(Stored),
    Kops(Manifests),
}

impl Listed {
    pub fn manifests(&self) -> &Manifests {
        match self {
            Self::Ours(Stored { manifests, .. }) | Self::Kops(manifests) => manifests,
        }
    }
}

/// What a lock is taken for.
#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    name: &'a str,
    freezes_workers: bool,
}

impl<'a> Operation<'a> {
    /// One during which the cluster must not add, remove or repair a worker.
    pub(super) fn freezing(name: &'a str) -> Self {
        Self { name, freezes_workers: true }
    }
}

impl<'a> From<&'a str> for Operation<'a> {
    fn from(name: &'a str) -> Self {
        Self { name, freezes_workers: false }
    }
}

pub struct Operator {
    pub cloud: LazyCloud,
    /// The error matters only to a command that needs the store.
    pub store_url: Result<String>,
    pub keychain: Arc<Keychain>,
    pub lock_timeout: Duration,
    pub skips_preflight: bool,
    pub report: Box<dyn Fn(Event<'_>)>,
}

impl Operator {
    pub(super) fn status(&self, line: impl Display) {
        (self.report)(Event::Status(line.to_string()));
    }

    /// [`Self::status`] for the looks of one wait: no line is told twice in a row.
    pub(super) fn status_on_change(&self) -> impl Fn(String) {
        let told = RefCell::new(String::new());
        move |line| {
            if told.replace(line.clone()) != line {
                self.status(line);
            }
        }
    }

    pub(super) fn warn(&self, warning: impl Display) {
        (self.report)(Event::Warning(warning.to_string()));
    }

    /// Logs in on first use.
    pub async fn cloud(&self) -> Result<Cloud> {
        self.cloud.get().await
    }

    /// By the cloud's clock, once the cloud or the store has answered.
    pub fn now(&self) -> Timestamp {
        self.cloud.now()
    }

    /// The cloud as this cluster's spec wants it treated.
    pub async fn cloud_for(&self, manifests: &Manifests) -> Result<Cloud> {
        let skip = manifests.view()?.cluster.openstack().insecure_skip_verify;
        self.cloud.get_skipping_verification(skip).await
    }

    /// Never empty.
    pub async fn all_cluster_names(&self) -> Result<Vec<String>> {
        let names = self.store()?.cluster_names().await?;
        if names.is_empty() {
            let url = self.store_url.clone()?;
            return Err(Error::new(format!("no clusters were found in {url}")));
        }
        Ok(names)
    }

    pub fn store(&self) -> Result<Store> {
        self.store_at(&self.store_url.clone()?)
    }

    pub fn store_at(&self, url: &str) -> Result<Store> {
        Ok(Store::open(url, &self.cloud)?.with_keychain(&self.keychain))
    }

    /// The URL of a cluster's own folder in the store.
    pub fn config_base(&self, cluster: &str) -> Result<String> {
        Ok(format!("{}/{cluster}", self.store_url.clone()?))
    }

    /// The current revision of a cluster that must exist.
    pub async fn open(&self, name: &str) -> Result<ClusterHandle<'_>> {
        self.reopen(&self.store()?.cluster(name)?).await
    }

    pub async fn reopen(&self, store: &ClusterStore) -> Result<ClusterHandle<'_>> {
        match store.load().await? {
            Some(stored) => Ok(ClusterHandle::new(self, store.clone(), stored)),
            None => Err(self.not_found(store).await),
        }
    }

    /// For the verbs that also work on a cluster of kops's.
    pub async fn find(&self, name: &str) -> Result<(ClusterStore, Listed)> {
        let store = self.store()?.cluster(name)?;
        let listed = match store.load().await? {
            Some(stored) => Listed::Ours(stored),
            None => Listed::Kops(store.kops().load().await?.ok_or_else(|| self.absent(name))?),
        };
        Ok((store, listed))
    }

    /// Why there is no cluster of ours by this name.
    pub async fn not_found(&self, store: &ClusterStore) -> Error {
        store.kops().require_absent().await.err().unwrap_or_else(|| self.absent(store.name()))
    }

    pub fn absent(&self, name: &str) -> Error {
        let url = self.store_url.clone().unwrap_or_default();
        Error::new(format!("cluster {name} was not found in {url}"))
            .hint("`kopstack get clusters` lists those that are there")
    }

    /// Runs `work` under the cluster's lock, which is released on errors and on Ctrl-C too.
    /// Ctrl-C and the loss of the lock both drop `work`.
    pub(super) async fn locked<T>(
        &self,
        store: &ClusterStore,
        operation: impl Into<Operation<'_>>,
        work: impl AsyncFnOnce(&Lock) -> Result<T>,
    ) -> Result<T> {
        store.require_whole_key()?;
        let mut shield = Shield::raise()?;
        let waiting =
            |holder: &str| self.status(format_args!("Waiting for the lock held by {holder}"));
        let operation = operation.into();
        let mut holder = LockHolder::this_process(operation.name);
        holder.freezes_workers = operation.freezes_workers;
        let lock = match shield.run(store.lock(&holder, self.lock_timeout, waiting)).await {
            Ok(lock) => lock,
            Err(error) => {
                let withdraw = self.cloud.settled().then(|()| store.withdraw(&holder));
                let _ = timeout(WITHDRAWAL_TIMEOUT, shield.run(withdraw)).await;
                return Err(error);
            }
        };
        let work = async {
            store.refresh_keyring().await?;
            Box::pin(work(&lock)).await
        };
        let outcome = shield.run(lock.guard(work)).await;
        // The next holder must see what was sent. After a second Ctrl-C the lock expires instead.
        let release = self.cloud.settled().then(|()| lock.release());
        shield.insist(release).await;
        outcome
    }
}
