//! What every verb starts from: the cloud, the store, the cluster that is meant, and its lock.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use futures::FutureExt;
use serde::Deserialize;
use tokio::time::timeout;

use super::Globals;
use super::interrupt::Shield;
use super::output::note;
use crate::error::{Context, Error, Result};
use crate::kubernetes::kubeconfig::Kubeconfig;
use crate::openstack::{Cloud, LazyCloud};
use crate::spec::Manifests;
use crate::store::{self, ClusterStore, Holder, Lock, Store, Stored};
use crate::yaml;

/// After this, a lock that we may have written is left to expire.
const WITHDRAWAL_TIMEOUT: Duration = Duration::from_secs(15);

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

pub struct Session {
    globals: Globals,
    cloud: LazyCloud,
}

impl Session {
    pub fn new(globals: Globals) -> Self {
        Self { cloud: LazyCloud::new(globals.os_cloud.clone()), globals }
    }

    /// Logs in on first use.
    pub async fn cloud(&self) -> Result<Cloud> {
        self.cloud.get().await
    }

    /// The cloud as this cluster's spec wants it treated.
    pub async fn cloud_for(&self, stored: &Stored) -> Result<Cloud> {
        self.cloud_for_spec(&stored.manifests).await
    }

    pub async fn cloud_for_spec(&self, manifests: &Manifests) -> Result<Cloud> {
        let skip = manifests.view()?.cluster.openstack().insecure_skip_verify;
        self.cloud.get_skipping_verification(skip).await
    }

    pub async fn read_from_store(&self, url: &str) -> Result<Vec<u8>> {
        store::read_url(url, &self.cloud).await
    }

    /// Never empty.
    pub async fn all_cluster_names(&self) -> Result<Vec<String>> {
        let names = self.store()?.cluster_names().await?;
        if names.is_empty() {
            return Err(Error::new(format!("no clusters were found in {}", self.store_url()?)));
        }
        Ok(names)
    }

    pub fn store(&self) -> Result<Store> {
        self.store_at(&self.store_url()?)
    }

    pub fn store_at(&self, url: &str) -> Result<Store> {
        Store::open(url, &self.cloud)
    }

    /// The flags that lead a later run, from any folder, to this store.
    pub fn store_flags(&self) -> Result<Vec<String>> {
        let cloud = self.globals.os_cloud.clone().or_else(|| env::var("OS_CLOUD").ok());
        let cloud = given(&cloud).map(|name| format!("--os-cloud={name}"));
        Ok([format!("--state={}", self.store()?.url())].into_iter().chain(cloud).collect())
    }

    fn store_url(&self) -> Result<String> {
        let url = match given(&self.globals.state) {
            Some(url) => Some(url.to_owned()),
            None => self.configured_store()?,
        };
        let tidy = |url: String| match url.strip_suffix('/') {
            Some(shorter) if !shorter.ends_with('/') => shorter.to_owned(),
            _ => url,
        };
        url.map(tidy).ok_or_else(|| {
            Error::new("no state store was named")
                .hint("pass --state, or:  export KOPS_STATE_STORE=swift://kops")
        })
    }

    /// The URL of a cluster's own folder in the store.
    pub fn config_base(&self, cluster: &str) -> Result<String> {
        Ok(format!("{}/{cluster}", self.store_url()?))
    }

    fn configured_store(&self) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Config {
            #[serde(alias = "KOPS_STATE_STORE")]
            kops_state_store: Option<String>,
        }
        let in_home =
            |name| Some(env::home_dir()?.join(name)).filter(|path: &PathBuf| path.exists());
        let usual = || [".kops.yaml", ".kops/config"].into_iter().find_map(in_home);
        let Some(path) = self.globals.config.clone().or_else(usual) else { return Ok(None) };
        let read = || yaml::from_str::<Option<Config>>(&crate::text::decode(&fs::read(&path)?)?);
        let config = read().context(|| format!("could not read {}", path.display()))?;
        Ok(config.and_then(|config| config.kops_state_store))
    }

    /// The cluster that the user named, if any: by argument, --name or KOPS_CLUSTER_NAME.
    pub fn named_cluster(&self, positional: Option<&str>) -> Result<Option<String>> {
        match (positional, given(&self.globals.name)) {
            (Some(argument), Some(flag)) if argument != flag => Err(Error::new(format!(
                "two clusters were named: {argument} as an argument, and {flag} by --name or KOPS_CLUSTER_NAME"
            ))
            .hint("drop one of them; --name overrides the variable")),
            (argument, flag) => Ok(argument.or(flag).map(String::from)),
        }
    }

    /// For verbs that must not guess, because they create or delete the cluster.
    pub fn explicit_cluster_name(&self, positional: Option<&str>) -> Result<String> {
        self.named_cluster(positional)?.ok_or_else(no_name)
    }

    /// The cluster that the user named, else that of kubectl's current context.
    pub fn cluster_name(&self, positional: Option<&str>) -> Result<String> {
        if let Some(name) = self.named_cluster(positional)? {
            return Ok(name);
        }
        let name = Kubeconfig::load(None)?.current_cluster().ok_or_else(no_name)?.to_owned();
        note(format_args!("Using cluster from kubectl context: {name}\n"));
        Ok(name)
    }

    pub async fn load(&self, positional: Option<&str>) -> Result<(ClusterStore, Stored)> {
        self.load_named(&self.cluster_name(positional)?).await
    }

    pub async fn load_named(&self, name: &str) -> Result<(ClusterStore, Stored)> {
        let store = self.store()?.cluster(name)?;
        let stored = self.reload(&store).await?;
        Ok((store, stored))
    }

    /// The current revision of a cluster that must exist.
    pub async fn reload(&self, store: &ClusterStore) -> Result<Stored> {
        match store.load().await? {
            Some(stored) => Ok(stored),
            None => Err(self.not_found(store).await),
        }
    }

    /// For the verbs that also work on a cluster of kops's.
    pub async fn find(&self, name: &str) -> Result<(ClusterStore, Listed)> {
        let store = self.store()?.cluster(name)?;
        let listed = match store.load().await? {
            Some(stored) => Listed::Ours(stored),
            None => Listed::Kops(store.load_kops().await?.ok_or_else(|| self.absent(name))?),
        };
        Ok((store, listed))
    }

    /// Why there is no cluster of ours by this name.
    pub async fn not_found(&self, store: &ClusterStore) -> Error {
        store.refuse_kops_cluster().await.err().unwrap_or_else(|| self.absent(store.name()))
    }

    pub fn absent(&self, name: &str) -> Error {
        let url = self.store_url().unwrap_or_default();
        Error::new(format!("cluster {name} was not found in {url}"))
            .hint("`kopstack get clusters` lists those that are there")
    }

    /// Runs `work` under the cluster's lock, which is released on errors and on Ctrl-C too.
    /// Ctrl-C and the loss of the lock both drop `work`.
    pub async fn locked<T>(
        &self,
        store: &ClusterStore,
        operation: &str,
        work: impl AsyncFnOnce(&Lock) -> Result<T>,
    ) -> Result<T> {
        let mut shield = Shield::raise()?;
        let waiting = |holder: &str| note(format_args!("Waiting for the lock held by {holder}"));
        let holder = Holder::this_process(operation);
        let lock = match shield.run(store.lock(&holder, self.globals.lock_timeout, waiting)).await {
            Ok(lock) => lock,
            Err(error) => {
                let withdraw = self.cloud.settled().then(|()| store.withdraw(&holder));
                let _ = timeout(WITHDRAWAL_TIMEOUT, shield.run(withdraw)).await;
                return Err(error);
            }
        };
        let outcome = shield.run(lock.guard(Box::pin(work(&lock)))).await;
        // The next holder must see what was sent. After a second Ctrl-C the lock expires instead.
        let release = self.cloud.settled().then(|()| lock.release());
        shield.insist(release).await;
        outcome
    }

    /// Stores what `change` makes of the cluster's newest manifests. Says whether they differ.
    pub async fn change(
        &self,
        store: &ClusterStore,
        operation: &str,
        change: impl FnOnce(Option<&Manifests>) -> Result<Manifests>,
    ) -> Result<bool> {
        self.locked(store, operation, async |lock| {
            let base = store.load().await?;
            let before = base.as_ref().map(|stored| &stored.manifests);
            let after = change(before)?;
            if before == Some(&after) {
                return Ok(false);
            }
            store.save(lock, base.as_ref(), &after).await.map(|_| true)
        })
        .await
    }

    /// Like [`Self::change`], for a cluster that must still exist.
    pub async fn amend(
        &self,
        store: &ClusterStore,
        operation: &str,
        change: impl FnOnce(&Manifests) -> Result<Manifests>,
    ) -> Result<bool> {
        let gone = || self.absent(store.name());
        self.change(store, operation, |before| change(before.ok_or_else(gone)?)).await
    }
}

/// A variable that is set but empty counts as unset.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

fn no_name() -> Error {
    Error::new("no cluster was named").hint("pass --name, or set KOPS_CLUSTER_NAME")
}
