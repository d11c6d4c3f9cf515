//! Channels: which version of each component a cluster gets, and where it comes from.

mod additions;
mod assets;
mod format;
#[cfg(test)]
mod tests;
mod versions;

use std::fs::File;

use semver::Version;
use url::Url;

pub use self::assets::Assets;
pub use self::format::Channel;
use self::format::Minor;
pub use self::versions::{Versions, minor};
use crate::download;
use crate::error::{Context, Error, Result};
use crate::text;

const STABLE: &str = include_str!("../../channels/stable");
/// The names under which a spec gets that one.
const BUILT_IN: [&str; 4] = ["", "stable", "alpha", "none"];

impl Channel {
    pub fn stable() -> Result<Self> {
        Self::default().overlaid(STABLE)
    }

    /// Reads what `spec.channel` names. Only a URL causes any I/O.
    pub async fn load(reference: &str) -> Result<Self> {
        let stable = Self::stable()?;
        if BUILT_IN.contains(&reference) {
            return Ok(stable);
        }
        read(reference)
            .await
            .and_then(|text| stable.overlaid(&text))
            .context(|| format!("could not read the channel {}", text::redact_urls(reference)))
            .map_err(|error| error.hint("`stable` is built in and needs no network"))
    }

    /// The version of a new cluster that names none.
    pub fn default_kubernetes(&self) -> Result<Version> {
        self.version(self.default_kubernetes.as_deref().unwrap_or_default())
    }

    /// `wanted` is a version, or a minor, which stands for its recommended patch.
    pub fn version(&self, wanted: &str) -> Result<Version> {
        Ok(self.release(wanted)?.0)
    }

    /// The next minor, unless that is beyond the channel's default; else this minor's newest patch.
    pub fn upgrade_from(&self, current: &Version) -> Version {
        let ceiling = self.default_kubernetes().map_or(u64::MAX, |default| default.minor);
        let next = self.version(&format!("{}.{}", current.major, current.minor + 1)).ok();
        next.filter(|next| next.minor <= ceiling).unwrap_or_else(|| self.patch_of(current))
    }

    /// The recommended patch of this minor, unless `current` is newer.
    pub fn patch_of(&self, current: &Version) -> Version {
        let recommended = self.version(&format::minor_of(current)).ok();
        recommended.filter(|it| it > current).unwrap_or_else(|| current.clone())
    }

    /// Turns `1.30` into the recommended patch, and finds the entry of its minor.
    fn release(&self, wanted: &str) -> Result<(Version, &Minor)> {
        let bare = wanted.trim_start_matches('v');
        let exact = Version::parse(bare).ok();
        let name = exact.as_ref().map_or_else(|| bare.to_owned(), format::minor_of);
        let known = self.kubernetes.get(&name).and_then(|minor| {
            let version = exact.or_else(|| minor.recommended.clone())?;
            Some((version, minor))
        });
        known.ok_or_else(|| {
            let minors: Vec<&str> = self.kubernetes.keys().map(String::as_str).collect();
            Error::new(format!("the channel does not know Kubernetes {wanted}"))
                .detail(format!("it knows {}", minors.join(", ")))
                .hint(
                    "change spec.kubernetesVersion, or name a channel that has it in spec.channel",
                )
        })
    }
}

async fn read(reference: &str) -> Result<String> {
    let unknown = || Error::new("a channel is `stable`, or an https://, http:// or file:// URL");
    let url = Url::parse(reference).map_err(|_| unknown())?;
    match url.scheme() {
        "file" => {
            let file = File::open(url.to_file_path().map_err(|()| unknown())?)?;
            text::decode(&download::read_within_limit(file)?)
        }
        "https" | "http" => text::decode(&download::get(reference).await?),
        _ => Err(unknown()),
    }
}
