//! Reading what kops keeps under a cluster's name. Nothing here writes.

use futures::{StreamExt, TryStreamExt, stream, try_join};

use super::{ClusterStore, PARALLEL_REQUESTS};
use crate::error::{Context, Error, Result};
use crate::pki::{KUBERNETES_CA, Keys};
use crate::spec::{Document, Manifests};

/// What makes a folder a cluster to kops. We never write it.
const CONFIG: &str = "config";

#[derive(Clone, Copy)]
pub struct KopsState<'a> {
    pub(super) store: &'a ClusterStore,
}

impl KopsState<'_> {
    pub async fn exists(self) -> Result<bool> {
        self.store.backend.exists(&self.store.key(CONFIG)).await
    }

    pub async fn require_absent(self) -> Result<()> {
        if !self.exists().await? {
            return Ok(());
        }
        let name = self.store.name();
        Err(Error::new(format!("cluster {name} in this store belongs to kops"))
            .detail("kopstack never changes or deletes it: its servers run kops's agent and etcd-manager,")
            .detail("and its cloud resources carry none of the marks by which kopstack knows its own")
            .hint("use kops for this; `get all` and `export kubeconfig` work here")
            .hint(format!("to build a new one from its spec:  kopstack import cluster {name} --as NEW_NAME")))
    }

    pub async fn load(self) -> Result<Option<Manifests>> {
        let Some(config) = self.file(CONFIG).await? else { return Ok(None) };
        let (groups, addons, keys) = try_join!(
            self.files_in("instancegroup/"),
            self.file("clusteraddons/default"),
            self.files_in("pki/ssh/public/admin/"),
        )?;
        let name = self.store.name();
        let read_key = |(url, line): &(String, Vec<u8>)| {
            let key = crate::text::decode(line).and_then(|it| Document::ssh_credential(name, &it));
            key.context(|| format!("could not read {url}"))
        };
        if keys.len() > 1 {
            tracing::warn!("kops has {} SSH keys for {name}; the first is taken", keys.len());
        }
        let key = keys.first().map(read_key).transpose()?;
        let files = Vec::from_iter([config].into_iter().chain(groups).chain(addons));
        let manifests = Manifests::unchecked(&files, key);
        manifests.map(Some).context(|| format!("could not read kops's cluster {name}"))
    }

    /// Only the cluster's CA is read.
    pub async fn keys(self) -> Result<Keys> {
        let object = |keyset: &str| format!("pki/private/{keyset}/keyset.yaml");
        // The second is its name up to kops 1.21.
        for keyset in [KUBERNETES_CA, "ca"] {
            if let Some((url, text)) = self.file(&object(keyset)).await? {
                return Keys::from_kops(&text).context(|| format!("could not read {url}"));
            }
        }
        let url = self.store.backend.url(&self.store.key(&object(KUBERNETES_CA)));
        let name = self.store.name();
        Err(Error::new(format!("kops has not built cluster {name}, or keeps its keys elsewhere"))
            .detail(format!("{url} does not exist")))
    }

    pub async fn secret_names(self) -> Result<Vec<String>> {
        self.store.backend.list(&self.store.key("secrets/")).await
    }

    /// An object's URL and content.
    async fn file(self, object: &str) -> Result<Option<(String, Vec<u8>)>> {
        let key = self.store.key(object);
        Ok(self.store.backend.get(&key).await?.map(|bytes| (self.store.backend.url(&key), bytes)))
    }

    async fn files_in(self, folder: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let mut names = self.store.backend.list(&self.store.key(folder)).await?;
        names.retain(|name| !name.ends_with('/'));
        names.sort();
        let files =
            stream::iter(names).map(async |name| self.file(&format!("{folder}{name}")).await);
        let files: Vec<_> = files.buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(files.into_iter().flatten().collect())
    }
}
