//! Reading what kops keeps under a cluster's name. Nothing here writes.

use futures::{StreamExt, TryStreamExt, stream, try_join};

use super::{ClusterStore, PARALLEL_REQUESTS};
use crate::error::{Context, Error, Result};
use crate::pki::{KUBERNETES_CA, Keys};
use crate::spec::{Document, Manifests};

/// What makes a folder a cluster to kops. We never write it.
const CONFIG: &str = "config";

impl ClusterStore {
    pub async fn is_kops(&self) -> Result<bool> {
        self.backend.exists(&self.key(CONFIG)).await
    }

    pub async fn refuse_kops_cluster(&self) -> Result<()> {
        if !self.is_kops().await? {
            return Ok(());
        }
        let name = self.name();
        Err(Error::new(format!("cluster {name} in this store belongs to kops"))
            .detail("kopstack never changes or deletes it: its servers run kops's agent and etcd-manager,")
            .detail("and its cloud resources carry none of the marks by which kopstack knows its own")
            .hint("use kops for this; `get all` and `export kubeconfig` work here")
            .hint(format!("to build a new one from its spec:  kopstack import cluster {name} --as NEW_NAME")))
    }

    pub async fn load_kops(&self) -> Result<Option<Manifests>> {
        let Some(config) = self.file(CONFIG).await? else { return Ok(None) };
        let (groups, addons, keys) = try_join!(
            self.files_in("instancegroup/"),
            self.file("clusteraddons/default"),
            self.files_in("pki/ssh/public/admin/"),
        )?;
        let read_key = |(url, line): &(String, Vec<u8>)| {
            let key =
                crate::text::decode(line).and_then(|it| Document::ssh_credential(self.name(), &it));
            key.context(|| format!("could not read {url}"))
        };
        if keys.len() > 1 {
            tracing::warn!(
                "kops has {} SSH keys for {}; the first is taken",
                keys.len(),
                self.name()
            );
        }
        let key = keys.first().map(read_key).transpose()?;
        let files = Vec::from_iter([config].into_iter().chain(groups).chain(addons));
        let manifests = Manifests::unchecked(&files, key);
        manifests.map(Some).context(|| format!("could not read kops's cluster {}", self.name()))
    }

    /// They hold the cluster's CA alone.
    pub async fn kops_keys(&self) -> Result<Keys> {
        let object = |keyset: &str| format!("pki/private/{keyset}/keyset.yaml");
        // The second is its name up to kops 1.21.
        for keyset in [KUBERNETES_CA, "ca"] {
            if let Some((url, text)) = self.file(&object(keyset)).await? {
                return Keys::from_kops(&text).context(|| format!("could not read {url}"));
            }
        }
        let url = self.backend.url(&self.key(&object(KUBERNETES_CA)));
        Err(Error::new(format!(
            "kops has not built cluster {}, or keeps its keys elsewhere",
            self.name()
        ))
        .detail(format!("{url} does not exist")))
    }

    pub async fn kops_secret_names(&self) -> Result<Vec<String>> {
        self.backend.list(&self.key("secrets/")).await
    }

    /// Its URL and its content.
    async fn file(&self, object: &str) -> Result<Option<(String, Vec<u8>)>> {
        let key = self.key(object);
        Ok(self.backend.get(&key).await?.map(|bytes| (self.backend.url(&key), bytes)))
    }

    async fn files_in(&self, folder: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let mut names = self.backend.list(&self.key(folder)).await?;
        names.retain(|name| !name.ends_with('/'));
        names.sort();
        let files =
            stream::iter(names).map(async |name| self.file(&format!("{folder}{name}")).await);
        let files: Vec<_> = files.buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(files.into_iter().flatten().collect())
    }
}
