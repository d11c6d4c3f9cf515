//! Components that came into the channel after a cluster took its copy.

use super::Versions;
use crate::error::Result;
use crate::spec::Cluster;

impl Versions {
    /// Reads the channel only if one of `components` is missing, and moves nothing that is pinned.
    pub async fn complete(&mut self, cluster: &Cluster, components: &[&str]) -> Result<()> {
        if components.iter().any(|name| !self.sources.contains_key(*name)) {
            self.borrow_from(&Self::pin(cluster, None).await?, components);
        }
        Ok(())
    }

    /// Takes those of `components` that this copy lacks from a newer one.
    pub fn borrow_from(&mut self, newer: &Self, components: &[&str]) {
        for &name in components {
            let (Some(source), Ok(version)) = (newer.sources.get(name), newer.version(name)) else {
                continue;
            };
            if self.sources.contains_key(name) {
                continue;
            }
            self.sources.insert(name.into(), source.clone());
            self.versions.insert(name.into(), version.into());
            let url = source.url.as_ref().map(|url| url.replace("{version}", version));
            self.sha256
                .extend(url.and_then(|url| Some((url.clone(), newer.sha256.get(&url)?.clone()))));
        }
    }
}
