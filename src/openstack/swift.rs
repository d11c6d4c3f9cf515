//! Swift, and Ceph's RGW through its Swift API: the objects of one container.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::Deserialize;

use super::Service::ObjectStore;
use super::{ApiError, Body, Cloud, OrMissing, Reply, escape, escape_path};

/// Set on a container that we create, so that we never remove someone else's.
const CREATOR_HEADER: &str = "x-container-meta-created-by";
const CREATOR: &str = "kopstack";

#[derive(Clone, Copy, Default)]
pub struct PutOptions {
    /// Best effort: racing writers can both pass, and RGW ignores it.
    pub only_if_absent: bool,
    /// S3 has no such thing.
    pub expire_after: Option<Duration>,
}

#[derive(Clone)]
pub struct Container {
    pub(super) cloud: Cloud,
    pub(super) path: String,
}

/// RGW names itself in no header, but ends a request's id with its instance and its zone.
pub(super) fn is_from_rgw(reply: &Reply) -> bool {
    let id = reply.header("x-trans-id").filter(|_| reply.service == ObjectStore);
    id.is_some_and(|id| id.starts_with("tx") && id.split('-').count() >= 4)
}

impl Container {
    pub fn new(cloud: Cloud, name: &str) -> Self {
        Self { cloud, path: format!("/{}", escape(name)) }
    }

    pub fn urgent(self) -> Self {
        Self { cloud: self.cloud.urgent(), ..self }
    }

    /// Known only after a first request.
    pub fn is_in_rgw(&self) -> bool {
        self.cloud.shared.has_rgw.load(Relaxed)
    }

    /// Percent-encoded, below the account.
    pub fn object_path(&self, name: &str) -> String {
        format!("{}/{}", self.path, escape_path(name))
    }

    /// Asks every replica, since any single one may be behind.
    pub async fn get(&self, name: &str) -> Result<Option<Vec<u8>>, ApiError> {
        let request = self.cloud.get(ObjectStore, self.object_path(name)).header("x-newest", true);
        Ok(request.send().await.or_missing()?.map(|reply| reply.body().to_vec()))
    }

    pub async fn get_part(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>, ApiError> {
        let request = self.cloud.get(ObjectStore, self.object_path(name));
        let range = format!("bytes={}-{}", range.start, range.end - 1);
        let reply = request.header("range", range).send().await.or_none_on(&[404, 416])?;
        Ok(reply.map(|reply| reply.body().to_vec()).unwrap_or_default())
    }

    pub async fn exists(&self, name: &str) -> Result<bool, ApiError> {
        let request = self.cloud.head(ObjectStore, self.object_path(name)).header("x-newest", true);
        Ok(request.send().await.or_missing()?.is_some())
    }

    /// Creates the container if it must. `false` means that another write won.
    pub async fn put(
        &self,
        name: &str,
        content: Body,
        options: PutOptions,
    ) -> Result<bool, ApiError> {
        let mut request = self.cloud.put(ObjectStore, self.object_path(name)).bytes(content);
        if options.only_if_absent {
            request = request.header("if-none-match", "*");
        }
        if let Some(life) = options.expire_after {
            request = request.header("x-delete-after", life.as_secs());
        }
        let outcome = match request.clone().send().await {
            Err(error) if error.status() == Some(404) => {
                let create = self.cloud.put(ObjectStore, &self.path);
                create.header(CREATOR_HEADER, CREATOR).send().await?;
                request.send().await
            }
            outcome => outcome,
        };
        match outcome {
            Err(error) if error.status() == Some(412) && options.only_if_absent => Ok(false),
            // 202 means that a newer write exists, and ours was dropped.
            outcome => Ok(outcome?.status() != 202),
        }
    }

    pub async fn delete(&self, name: &str) -> Result<(), ApiError> {
        self.cloud.delete(ObjectStore, self.object_path(name)).send().await.or_missing().map(drop)
    }

    /// The names directly under `prefix`, with it removed; those of folders end in `/`.
    /// A listing may lag behind both writes and deletes. Only an empty page shows its end, so one
    /// that need not go beyond `last` may cost a request less.
    pub async fn list(&self, prefix: &str, last: Option<&str>) -> Result<Vec<String>, ApiError> {
        #[derive(Deserialize)]
        struct Item {
            #[serde(alias = "subdir")]
            name: String,
        }
        let listing = self.cloud.get(ObjectStore, &self.path).query("format", "json");
        let listing = listing.query("prefix", prefix).query("delimiter", "/");
        let mut names: Vec<String> = Vec::new();
        loop {
            let marker = names.last().cloned().unwrap_or_default();
            let reply = listing.clone().query("marker", &marker).send().await.or_missing()?;
            let reply = reply.filter(|reply| !reply.body().is_empty());
            let page: Vec<Item> = reply.map(|reply| reply.parse()).transpose()?.unwrap_or_default();
            let known = names.len();
            names.extend(page.into_iter().map(|item| item.name).filter(|name| *name > marker));
            let reached = names.last().and_then(|name| name.strip_prefix(prefix));
            if names.len() == known || last.is_some_and(|last| reached >= Some(last)) {
                let relative = names.iter().filter_map(|name| name.strip_prefix(prefix));
                return Ok(relative.map(str::to_owned).collect());
            }
        }
    }

    /// Removes the container if we created it and Swift finds it empty.
    pub async fn remove_if_unused(&self) -> Result<(), ApiError> {
        let request = self.cloud.head(ObjectStore, &self.path).header("x-newest", true);
        let reply = request.send().await.or_missing()?;
        if reply.is_none_or(|reply| reply.header(CREATOR_HEADER) != Some(CREATOR)) {
            return Ok(());
        }
        self.cloud.delete(ObjectStore, &self.path).send().await.or_none_on(&[404, 409]).map(drop)
    }
}
