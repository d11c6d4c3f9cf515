//! The add-ons that a cluster should have, and what the control plane reports about them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Download;

/// Holds the cluster's cloud credential.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Addons {
    pub kubernetes: String,
    /// By architecture, in Go's words.
    pub helm: BTreeMap<String, Download>,
    pub pod_network: PodNetwork,
    /// In the order in which they are applied.
    pub list: Vec<Addon>,
}

/// What a live cluster cannot change.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PodNetwork {
    /// The key under `spec.networking`, which is also the add-on's name.
    pub name: String,
    /// By the field's path in the spec.
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Addon {
    pub name: String,
    pub content: AddonContent,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddonContent {
    Bundled(Box<Bundled>),
    /// An entry of `spec.addons`: a manifest or an index, which is read again every minute.
    Url(String),
    /// The objects that were stored with the cluster's manifests.
    Objects(Vec<Value>),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Bundled {
    pub version: Option<String>,
    pub upstream: Option<Upstream>,
    /// Each is merged into the upstream object of its kind and name.
    pub patches: Vec<Value>,
    /// Ours, besides upstream's.
    pub objects: Vec<Value>,
    pub images: ImageMirror,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub growth: Option<Growth>,
}

/// How an add-on follows the number of workers, where the autoscaler and not the spec decides that.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Growth {
    /// Takes the add-on's place while there are several workers.
    pub beyond_one_worker: Option<Box<Bundled>>,
    /// Our Deployments get at least one replica for so many workers.
    pub workers_per_replica: Option<u32>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Upstream {
    Chart { download: Download, values: Value },
    Manifest(Download),
}

/// Where images are pulled from. The names are those that kops gives, so its mirrors serve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageMirror {
    None,
    /// `assets.containerRegistry`: every image in one flat list.
    Registry(String),
    /// `assets.containerProxy`: another host, the same path.
    Proxy(String),
}

impl Addons {
    /// These add-ons for a cluster that has so many workers now. They are counted only if it matters.
    pub fn sized<E>(&self, count: impl FnOnce() -> Result<u32, E>) -> Result<Cow<'_, Self>, E> {
        let grows =
            |it: &Addon| matches!(&it.content, AddonContent::Bundled(it) if it.growth.is_some());
        if !self.list.iter().any(grows) {
            return Ok(Cow::Borrowed(self));
        }
        let (mut sized, workers) = (self.clone(), count()?);
        for addon in &mut sized.list {
            if let AddonContent::Bundled(bundled) = &mut addon.content {
                bundled.grow(workers);
            }
        }
        Ok(Cow::Owned(sized))
    }
}

impl Bundled {
    fn grow(&mut self, workers: u32) {
        let Some(growth) = self.growth.take() else { return };
        if let Some(grown) = growth.beyond_one_worker.filter(|_| workers > 1) {
            *self = *grown;
        }
        let Some(share) = growth.workers_per_replica else { return };
        let needed = u64::from(workers.div_ceil(share.max(1)));
        let replicas = self.objects.iter_mut().filter_map(|it| it.pointer_mut("/spec/replicas"));
        replicas.for_each(|count| *count = needed.max(count.as_u64().unwrap_or(0)).into());
    }
}

impl ImageMirror {
    pub fn rewrite(&self, image: &str) -> String {
        let (Self::Registry(base) | Self::Proxy(base)) = self else { return image.into() };
        let prefix = format!("{}/", base.trim_end_matches('/'));
        if image.starts_with(&prefix) {
            return image.into();
        }
        let path = match (self, image.split_once('/')) {
            (Self::Registry(_), _) => {
                image.trim_start_matches("registry.k8s.io/").replace('/', "-")
            }
            (_, Some((host, path))) if host.contains(['.', ':']) => path.into(),
            _ => image.into(),
        };
        prefix + &path
    }
}

/// Kept in a ConfigMap, where `validate cluster` reads it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AddonStatus {
    /// The newest revision that a control plane has begun to apply.
    pub revision: u64,
    /// The control plane that wrote this; its journal has the details.
    pub node: String,
    pub addons: BTreeMap<String, AddonState>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AddonState {
    /// Why it is not as the spec says, if it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The digest of what was last applied in full. Empty means that it must be applied.
    pub digest: String,
    /// Everything that may exist. An object is listed before it is made.
    pub objects: Vec<ObjectRef>,
}

/// API version, kind, namespace and name. An object outside namespaces has one too, which is unused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectRef(pub String, pub String, pub String, pub String);

impl AddonStatus {
    pub const PATH: &str = "/api/v1/namespaces/kube-system/configmaps/kopstack-addons";

    pub fn from_config_map(config_map: &Value) -> serde_json::Result<Self> {
        serde_json::from_str(config_map["data"]["status"].as_str().unwrap_or("{}"))
    }

    /// The name and the problem of each add-on that has failed or is not applied yet.
    pub fn failures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.addons
            .iter()
            .filter_map(|(name, state)| Some((name.as_str(), state.problem.as_deref()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_get_the_names_that_kops_gives_them() {
        let registry = ImageMirror::Registry("r.test:5000/k/".into());
        let proxy = ImageMirror::Proxy("r.test:5000/k".into());
        for (image, flat, proxied) in [
            ("registry.k8s.io/pause:3.10", "pause:3.10", "pause:3.10"),
            ("registry.k8s.io/dns/cache:1", "dns-cache:1", "dns/cache:1"),
            ("quay.io/a/b:v1@sha256:ab", "quay.io-a-b:v1@sha256:ab", "a/b:v1@sha256:ab"),
            ("calico/node:v3", "calico-node:v3", "calico/node:v3"),
            ("busybox:1.36", "busybox:1.36", "busybox:1.36"),
            ("r.test:5000/k/a/b:1", "a/b:1", "a/b:1"),
        ] {
            assert_eq!(registry.rewrite(image), format!("r.test:5000/k/{flat}"));
            assert_eq!(proxy.rewrite(image), format!("r.test:5000/k/{proxied}"));
            assert_eq!(ImageMirror::None.rewrite(image), image);
        }
    }
}
