//! Named objects, wherever the store's URL puts them. Keys are relative and use `/`.

use std::ops::Range;

use jiff::Timestamp;

use super::folder::Folder;
use super::object_store::ObjectStore;
use crate::error::{Context, Error, Result};
use crate::openstack::s3::Bucket;
use crate::openstack::swift::{Container, PutOptions};
use crate::openstack::{Body, LazyCloud, Service, escape_path};

#[derive(Clone)]
pub enum Backend {
    Folder(Folder),
    Remote(Remote),
}

#[derive(Clone)]
pub struct Remote {
    cloud: LazyCloud,
    /// `swift` or `s3`.
    pub scheme: String,
    container: String,
    /// Empty, or ending in `/`.
    prefix: String,
}

impl Remote {
    fn name(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// `container/object`, percent-encoded: how a control plane names it.
    pub fn path(&self, key: &str) -> String {
        escape_path(&format!("{}/{}", self.container, self.name(key)))
    }
}

impl Backend {
    pub fn open(url: &str, cloud: &LazyCloud) -> Result<Self> {
        let refuse = |why: &str| {
            Error::new(format!("cannot use {url:?} as a state store: {why}")).hint(
                "use swift://CONTAINER[/PREFIX], s3://BUCKET[/PREFIX], or file:///PATH for drafts",
            )
        };
        match url.split_once("://") {
            Some(("file", "")) => Err(refuse("it names no folder")),
            Some(("file", path)) if path.starts_with('~') => Err(refuse("write $HOME for `~`")),
            Some(("file", path)) => Ok(Self::Folder(Folder { root: std::path::absolute(path)? })),
            Some((scheme @ ("swift" | "s3"), rest)) => {
                let segments: Vec<&str> = rest.trim_end_matches('/').split('/').collect();
                let is_odd = |segment: &&str| matches!(*segment, "" | "." | "..");
                match segments.as_slice() {
                    [container, prefix @ ..] if !segments.iter().any(is_odd) => {
                        Ok(Self::Remote(Remote {
                            cloud: cloud.clone(),
                            scheme: scheme.into(),
                            container: (*container).to_owned(),
                            prefix: prefix.iter().map(|segment| format!("{segment}/")).collect(),
                        }))
                    }
                    _ => Err(refuse("a part of its path is empty, `.` or `..`")),
                }
            }
            Some((scheme, _)) => Err(refuse(&format!("{scheme}:// is not supported"))),
            None => Err(refuse("it has no scheme")),
        }
    }

    pub fn url(&self, key: &str) -> String {
        match self {
            Self::Folder(folder) => format!("file://{}", folder.path(key).display()),
            Self::Remote(it) => format!("{}://{}/{}", it.scheme, it.container, it.name(key)),
        }
    }

    /// By the cloud's clock, where there is a cloud.
    pub fn now(&self) -> Timestamp {
        match self {
            Self::Folder(_) => Timestamp::now(),
            Self::Remote(remote) => remote.cloud.now(),
        }
    }

    /// An object store's own name for the key.
    pub fn name(&self, key: &str) -> String {
        match self {
            Self::Folder(_) => key.into(),
            Self::Remote(remote) => remote.name(key),
        }
    }

    pub async fn object_store(&self) -> Result<ObjectStore> {
        let remote = match self {
            Self::Folder(folder) => return Ok(ObjectStore::Folder(folder.clone())),
            Self::Remote(remote) => remote,
        };
        let name = remote.container.clone();
        if remote.scheme == "s3" {
            return Ok(ObjectStore::S3(Bucket { client: remote.cloud.s3().await?, name }));
        }
        // As in kops, this variable concerns Swift alone.
        let skip = std::env::var("KOPS_OS_TLS_INSECURE_SKIP_VERIFY");
        let skip = matches!(skip.as_deref(), Ok("true" | "1"));
        let cloud = remote.cloud.get_skipping_verification(skip).await?;
        cloud.url(Service::ObjectStore, "").map_err(|error| {
            error.hint("on a cloud without Swift, keep the state in S3:  --state s3://BUCKET")
        })?;
        Ok(ObjectStore::Swift(Container::new(cloud, &name)))
    }

    fn failed_to(&self, verb: &str, key: &str) -> impl FnOnce() -> String {
        move || format!("could not {verb} {}", self.url(key))
    }

    pub async fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.object_store().await?.get(&self.name(key)).await.context(self.failed_to("read", key))
    }

    /// Empty if there is nothing in that range. A store that knows no ranges gives all of it.
    pub async fn get_part(&self, key: &str, range: Range<u64>) -> Result<Vec<u8>> {
        let part = self.object_store().await?.get_part(&self.name(key), range).await;
        part.context(self.failed_to("read", key))
    }

    pub async fn exists(&self, key: &str) -> Result<bool> {
        let exists = self.object_store().await?.exists(&self.name(key)).await;
        exists.context(self.failed_to("read", key))
    }

    /// Replaces the object as a whole or not at all.
    pub async fn put(&self, key: &str, content: impl Into<Body>) -> Result<()> {
        let (content, failed) = (content.into(), self.failed_to("write", key));
        let store = self.object_store().await?;
        let kept = store.put(&self.name(key), content, PutOptions::default()).await;
        let superseded = || {
            Error::new("Swift holds a version with a later time, and dropped this one")
                .hint("run the command again; if this lasts, Swift's own clocks disagree")
        };
        kept.and_then(|kept| kept.then_some(()).ok_or_else(superseded)).context(failed)
    }

    /// Succeeds if the object is already gone.
    pub async fn delete(&self, key: &str) -> Result<()> {
        let deleted = self.object_store().await?.delete(&self.name(key)).await;
        deleted.context(self.failed_to("delete", key))
    }

    /// What lies directly in `folder`, which is empty or ends in `/`, as do the names of folders.
    /// Listings can lag, so they never prove that something is absent.
    pub async fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.list_up_to(folder, None).await
    }

    /// The same, but names after `last` may be left out.
    pub async fn list_up_to(&self, folder: &str, last: Option<&str>) -> Result<Vec<String>> {
        let listed = self.object_store().await?.list(&self.name(folder), last).await;
        listed.context(self.failed_to("list", folder))
    }

    /// Takes away a Swift container that we created, once nothing is left in it.
    pub async fn remove_if_unused(&self) -> Result<()> {
        if let ObjectStore::Swift(container) = self.object_store().await? {
            container.remove_if_unused().await?;
        }
        Ok(())
    }
}
