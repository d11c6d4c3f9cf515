//! One cluster's pinned copy of its channel.

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::format::UrlPatterns;
use super::{Assets, BUILT_IN, Channel};
use crate::error::{Error, Result};
use crate::spec;

const ETCD: &str = "etcd";

/// Stored with the cluster, so that neither a newer kopstack nor a changed channel moves anything.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    /// `spec.channel` and `spec.kubernetesVersion` as they were written when this was pinned.
    pinned_for: (String, String),
    pub kubernetes: Version,
    pub(super) versions: BTreeMap<String, String>,
    /// The channel's newest patch of each minor of etcd. Earlier versions of kopstack stored none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    etcd_patches: Vec<Version>,
    pub(super) sources: BTreeMap<String, UrlPatterns>,
    pub(super) sha256: BTreeMap<String, String>,
}

impl Versions {
    /// Keeps `stored`, without reading the channel, unless one of the two fields was edited.
    pub async fn pin(cluster: &spec::Cluster, stored: Option<Self>) -> Result<Self> {
        if let Some(stored) = stored.filter(|stored| stored.is_for(cluster)) {
            return Ok(stored);
        }
        let pinned_for = (cluster.channel.clone(), cluster.kubernetes_version.to_string());
        Self::of(Channel::load(&cluster.channel).await?, pinned_for)
    }

    pub fn is_for(&self, cluster: &spec::Cluster) -> bool {
        self.pinned_for == (cluster.channel.clone(), cluster.kubernetes_version.to_string())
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
            etcd_patches: etcd_patches(&channel),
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

    /// What a member that is started now runs. Unknown for an image whose tag does not tell, unless
    /// the spec does.
    pub fn etcd(&self, etcd: &spec::EtcdCluster) -> Option<Version> {
        self.raised_etcd(etcd).or_else(|| self.etcd_as_written(etcd))
    }

    /// The same, but a patch that the spec pins is never raised.
    pub fn etcd_as_written(&self, etcd: &spec::EtcdCluster) -> Option<Version> {
        let pinned = etcd.version.as_deref().and_then(release);
        match &etcd.image {
            Some(image) => {
                let name = image.split('@').next().unwrap_or_default();
                name.rsplit_once(':').and_then(|(_, tag)| release(tag)).or(pinned)
            }
            None => pinned.or_else(|| release(self.version(ETCD).ok()?)),
        }
    }

    /// The channel's patch, if the spec pins an older one. kops does the same, so its manifests
    /// keep pins that nobody has run for years.
    pub fn raised_etcd(&self, etcd: &spec::EtcdCluster) -> Option<Version> {
        let pinned = release(etcd.version.as_deref().filter(|_| etcd.image.is_none())?)?;
        let mut patches = self.etcd_patches.clone();
        if patches.is_empty() && BUILT_IN.contains(&&*self.pinned_for.0) {
            patches.extend(Channel::stable().iter().flat_map(etcd_patches));
        }
        let mut offered = self.version(ETCD).ok().and_then(release).into_iter().chain(patches);
        offered.find(|it| minor(it) == minor(&pinned)).filter(|it| *it > pinned)
    }

    pub fn assets<'a>(&'a self, mirrors: &'a spec::Assets) -> Assets<'a> {
        Assets { versions: self, mirrors }
    }

    pub(super) fn lacks(&self, what: &str, component: &str) -> Error {
        let (channel, kubernetes) = &self.pinned_for;
        Error::new(format!(
            "the channel {channel} gives no {what} of {component} for Kubernetes {kubernetes}"
        ))
        .hint("name a channel that does in spec.channel")
    }
}

/// The version without the `v`, and without the suffix that counts an image's builds.
fn release(text: &str) -> Option<Version> {
    let version = Version::parse(text.trim_start_matches('v')).ok()?;
    Some(Version::new(version.major, version.minor, version.patch))
}

pub fn minor(version: &Version) -> (u64, u64) {
    (version.major, version.minor)
}

fn etcd_patches(channel: &Channel) -> Vec<Version> {
    let tables = channel.kubernetes.values().map(|it| &it.versions).chain([&channel.versions]);
    let mut all = Vec::from_iter(tables.filter_map(|table| release(table.get(ETCD)?)));
    all.sort_by(|left, right| right.cmp(left));
    all.dedup_by_key(|version| minor(version));
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(channel: &str, own: &str, patches: &[&str]) -> Versions {
        let stored = serde_json::json!({
            "pinned_for": [channel, "1.36.3"], "kubernetes": "1.36.3", "versions": {"etcd": own},
            "etcd_patches": patches, "sources": {}, "sha256": {},
        });
        serde_json::from_value(stored).unwrap()
    }

    fn runs(versions: &Versions, version: &str, image: &str) -> String {
        let [version, image] = [version, image].map(|it| (!it.is_empty()).then(|| it.into()));
        let etcd = spec::EtcdCluster { version, image, ..Default::default() };
        versions.etcd(&etcd).map(|it| it.to_string()).unwrap_or_default()
    }

    #[test]
    fn an_old_pin_gets_the_channels_patch_of_its_minor_unless_an_image_is_named() {
        let versions = &versions("stable", "3.6.12", &["3.6.13", "3.5.31"]);
        for (version, image, expected) in [
            ("", "", "3.6.12"),
            ("v3.6.1", "", "3.6.12"),
            ("3.6.14", "", "3.6.14"),
            ("3.5.9-0", "", "3.5.31"),
            ("3.7.0", "", "3.7.0"),
            ("3.6.12", "registry.example:5000/etcd:3.5.21-0@sha256:00", "3.5.21"),
            ("3.5.21", "registry.example:5000/etcd", "3.5.21"),
            ("", "etcd:ours", ""),
        ] {
            assert_eq!(runs(versions, version, image), expected, "{version} {image}");
        }
    }

    #[test]
    fn a_copy_without_patches_takes_them_from_the_built_in_channel_if_that_is_its_own() {
        let stable = etcd_patches(&Channel::stable().unwrap());
        let newest = stable.iter().find(|it| it.minor == 5).unwrap();
        assert_eq!(runs(&versions("", "3.6.12", &[]), "3.5.9", ""), newest.to_string());
        assert_eq!(runs(&versions("file:///own", "3.5.16", &[]), "3.6.2", ""), "3.6.2");
    }
}
