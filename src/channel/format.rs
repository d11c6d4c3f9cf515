//! The channel file. Every channel is laid over `stable`, so it need only say what differs.

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::yaml;

const FORMAT: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Channel {
    kind: String,
    format: u32,
    pub(super) default_kubernetes: Option<String>,
    pub(super) sources: BTreeMap<String, UrlPatterns>,
    /// By component, for every minor that names no other.
    pub(super) versions: BTreeMap<String, String>,
    pub(super) kubernetes: BTreeMap<String, Minor>,
    /// By the publisher's URL.
    pub(super) sha256: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Minor {
    pub recommended: Option<Version>,
    pub versions: BTreeMap<String, String>,
}

/// Patterns, in which `{version}` and `{arch}` are filled in, and `{url}` in `checksums`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UrlPatterns {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksums: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
}

/// Enough to tell our format from kops's, which has a `spec` and no `format`.
#[derive(Deserialize)]
struct Header {
    format: Option<u32>,
    spec: Option<KopsChannel>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KopsChannel {
    kubernetes_versions: Vec<KopsEntry>,
    kops_versions: Vec<KopsEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct KopsEntry {
    recommended_version: Option<String>,
    kubernetes_version: Option<String>,
}

pub(super) fn minor_of(version: &Version) -> String {
    format!("{}.{}", version.major, version.minor)
}

impl Channel {
    pub(super) fn overlaid(self, text: &str) -> Result<Self> {
        match yaml::from_str(text)? {
            Header { format: Some(FORMAT), .. } => self.merged(yaml::from_str(text)?),
            Header { format: Some(other), .. } => {
                Err(Error::new(format!("it has format {other}; this kopstack reads {FORMAT}"))
                    .hint("install a newer kopstack"))
            }
            Header { spec: Some(kops), .. } => Ok(self.with_recommendations(&kops)),
            _ => Err(Error::new(format!("it has neither `format: {FORMAT}` nor kops's `spec`"))),
        }
    }

    fn merged(mut self, top: Self) -> Result<Self> {
        // A version that `top` gives for all minors also replaces those given for single minors.
        for minor in self.kubernetes.values_mut() {
            minor.versions.retain(|name, _| !top.versions.contains_key(name));
        }
        for (name, upper) in top.kubernetes {
            let minor = self.kubernetes.entry(name).or_default();
            minor.recommended = upper.recommended.or(minor.recommended.take());
            minor.versions.extend(upper.versions);
        }
        self.default_kubernetes = top.default_kubernetes.or(self.default_kubernetes);
        self.sources.extend(top.sources);
        self.versions.extend(top.versions);
        self.sha256.extend(top.sha256);
        Error::all(self.problems().into_iter().map(Error::new))?;
        Ok(self)
    }

    fn problems(&self) -> Vec<String> {
        let per_minor = self.kubernetes.values().flat_map(|minor| minor.versions.keys());
        let unknown = (self.versions.keys().chain(per_minor))
            .filter(|name| !self.sources.contains_key(*name))
            .map(|name| format!("`{name}` has a version but no entry under `sources`"));
        let malformed = (self.sha256.iter())
            .filter(|(_, sum)| sum.len() != 64 || hex::decode(sum).is_err())
            .map(|(url, _)| format!("the sha256 of {url} is not 64 hexadecimal digits"));
        let misplaced = (self.kubernetes.iter())
            .filter(|(name, minor)| minor.recommended.as_ref().map(minor_of).as_ref() != Some(name))
            .map(|(name, _)| format!("Kubernetes {name} needs a `recommended` patch of {name}"));
        unknown.chain(malformed).chain(misplaced).collect()
    }

    /// A kops channel holds no assets or add-ons of ours, so only its Kubernetes versions count.
    fn with_recommendations(mut self, kops: &KopsChannel) -> Self {
        let parse =
            |text: &Option<String>| Version::parse(text.as_deref()?.trim_start_matches('v')).ok();
        // In reverse, because kops takes the first match.
        for entry in kops.kubernetes_versions.iter().rev() {
            if let Some(version) = parse(&entry.recommended_version)
                && let Some(minor) = self.kubernetes.get_mut(&minor_of(&version))
            {
                minor.recommended = Some(version);
            }
        }
        let default =
            (kops.kops_versions.iter().filter_map(|entry| parse(&entry.kubernetes_version)))
                .find(|version| self.kubernetes.contains_key(&minor_of(version)));
        self.default_kubernetes =
            default.map(|version| version.to_string()).or(self.default_kubernetes);
        self
    }
}
