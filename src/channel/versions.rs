//! One cluster's pinned copy of its channel.

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::assets::Mirrors;
use super::format::Source;
use super::{Assets, Channel};
use crate::error::{Error, Result};
use crate::spec;

/// Stored with the cluster, so that neither a newer kopstack nor a changed channel moves anything.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    /// `spec.channel` and `spec.kubernetesVersion` as they were written when this was pinned.
    pinned_for: (String, String),
    pub kubernetes: Version,
    pub(super) versions: BTreeMap<String, String>,
    pub(super) sources: BTreeMap<String, Source>,
    pub(super) sha256: BTreeMap<String, String>,
}

impl Versions {
    /// Keeps `stored`, without reading the channel, unless one of the two fields was edited.
    pub async fn pin(cluster: &spec::Cluster, stored: Option<Self>) -> Result<Self> {
        let pinned_for = (cluster.channel.clone(), cluster.kubernetes_version.to_string());
        if let Some(stored) = stored.filter(|stored| stored.pinned_for == pinned_for) {
            return Ok(stored);
        }
        Self::of(Channel::load(&cluster.channel).await?, pinned_for)
    }

    /// What today's `stable` gives for this version of Kubernetes.
    pub(super) fn built_in(&self) -> Result<Self> {
        Self::of(Channel::stable()?, ("stable".into(), self.kubernetes.to_string()))
    }

    fn of(channel: Channel, pinned_for: (String, String)) -> Result<Self> {
        let (kubernetes, minor) = channel.release(&pinned_for.1)?;
        let own = channel.sources.keys().filter(|name| name.starts_with("kube"));
        let versions = (own.map(|name| (name.clone(), kubernetes.to_string())))
            .chain(channel.versions.clone())
            .chain(minor.versions.clone())
            .collect();
        Ok(Self {
            pinned_for,
            kubernetes,
            versions,
            sources: channel.sources,
            sha256: channel.sha256,
        })
    }

    pub fn version(&self, component: &str) -> Result<&str> {
        self.versions
            .get(component)
            .map(String::as_str)
            .ok_or_else(|| self.lacks("version", component))
    }

    pub fn assets<'a>(&'a self, mirrors: &'a spec::Assets) -> Assets<'a> {
        Assets { versions: self, mirrors: Mirrors(mirrors) }
    }

    pub(super) fn lacks(&self, what: &str, component: &str) -> Error {
        let (channel, kubernetes) = &self.pinned_for;
        Error::new(format!(
            "the channel {channel} gives no {what} of {component} for Kubernetes {kubernetes}"
        ))
        .hint("name a channel that does in spec.channel")
    }
}
