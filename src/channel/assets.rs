//! Where servers get each file and image: from its publisher, or from the cluster's mirrors.

use nodeup_bundle::{Checksum, Download, ImageMirror};
use url::Url;

use super::Versions;
use super::format::UrlPatterns;
use crate::error::{Context, Error, Result};
use crate::spec;

/// Wherever a `version` is taken, it is the spec's choice, and `None` means the channel's.
pub struct Assets<'a> {
    pub versions: &'a Versions,
    pub(super) mirrors: &'a spec::Assets,
}

impl Assets<'_> {
    /// The mirror has the publisher's path, less the host.
    fn mirrored_url(&self, upstream: &str) -> Result<String> {
        let parsed = Url::parse(upstream).context(|| format!("{upstream} is not a URL"))?;
        Ok(match &self.mirrors.file_repository {
            Some(base) => format!("{}{}", base.trim_end_matches('/'), parsed.path()),
            None => parsed.into(),
        })
    }

    pub fn image_mirror(&self) -> ImageMirror {
        match (&self.mirrors.container_registry, &self.mirrors.container_proxy) {
            (Some(registry), _) => ImageMirror::Registry(registry.clone()),
            (None, Some(proxy)) => ImageMirror::Proxy(proxy.clone()),
            (None, None) => ImageMirror::None,
        }
    }

    pub fn mirrored_image(&self, upstream: &str) -> String {
        self.image_mirror().rewrite(upstream)
    }

    /// A hash that the channel records is checked on a mirror too.
    pub fn file(&self, name: &str, version: Option<&str>, arch: &str) -> Result<Download> {
        let url = self.upstream_url(name, version, arch)?;
        let checksum = match self.versions.sha256.get(&url) {
            Some(hash) => Checksum::Sha256(hash.clone()),
            None => {
                let checksums =
                    (self.pattern(name, version, |source| &source.checksums, "checksum")).map_err(
                        |error| error.detail(format!("`sha256` has no entry for {url}")),
                    )?;
                let checksums = checksums.replace("{arch}", arch).replace("{url}", &url);
                Checksum::File(self.mirrored_url(&checksums)?)
            }
        };
        Ok(Download { url: self.mirrored_url(&url)?, checksum })
    }

    /// The same for a file that the channel need not know. If it does, the two must agree.
    pub fn file_with_hash(&self, name: &str, version: &str, hash: &str) -> Result<Download> {
        let (url, hash) = (self.upstream_url(name, Some(version), "")?, hash.to_lowercase());
        if let Some(known) = self.versions.sha256.get(&url).filter(|known| **known != hash) {
            return Err(Error::new(format!("{name} {version} has the hash {known}, not {hash}")));
        }
        Ok(Download { url: self.mirrored_url(&url)?, checksum: Checksum::Sha256(hash) })
    }

    pub fn upstream_url(&self, name: &str, version: Option<&str>, arch: &str) -> Result<String> {
        Ok(self.pattern(name, version, |source| &source.url, "URL")?.replace("{arch}", arch))
    }

    /// A file that nothing depends on. For versions that were pinned before the channel had it,
    /// the built-in channel's will do.
    pub fn tool(&self, name: &str, arch: &str) -> Option<Download> {
        if self.versions.sources.contains_key(name) {
            return self.file(name, None, arch).ok();
        }
        self.versions.built_in().ok()?.assets(self.mirrors).file(name, None, arch).ok()
    }

    pub fn image(&self, name: &str, version: Option<&str>) -> Result<String> {
        Ok(self.mirrored_image(&self.upstream_image(name, version)?))
    }

    /// The image that the spec gives, or else the channel's of that name.
    pub fn image_unless(&self, given: Option<&str>, name: &str) -> Result<String> {
        given.map_or_else(|| self.image(name, None), |image| Ok(self.mirrored_image(image)))
    }

    pub fn upstream_image(&self, name: &str, version: Option<&str>) -> Result<String> {
        self.pattern(name, version, |source| &source.image, "image")
    }

    fn pattern(
        &self,
        name: &str,
        version: Option<&str>,
        part: fn(&UrlPatterns) -> &Option<String>,
        what: &str,
    ) -> Result<String> {
        let version = version.map_or_else(|| self.versions.version(name), Ok)?;
        let pattern = self.versions.sources.get(name).and_then(|source| part(source).as_ref());
        let pattern = pattern.ok_or_else(|| self.versions.lacks(what, name))?;
        Ok(pattern.replace("{version}", version.trim_start_matches('v')))
    }
}
