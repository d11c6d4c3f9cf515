//! Glance: finding images.

use super::shapes::shapes;
use super::{ApiError, Cloud, OrMissing, Service, escape};

shapes! {
    pub struct Image {
        pub id: String,
        pub name: String = empty,
        pub status: String,
        /// GiB.
        pub min_disk: u32 = empty,
        /// Bytes.
        pub virtual_size: u64 = empty,
        pub os_distro: Option<String>,
        architecture: Option<String>,
        hw_architecture: Option<String>,
    }
}

impl Image {
    /// The GiB that a root disk needs for it.
    pub fn disk_needed(&self) -> u32 {
        let content = u32::try_from(self.virtual_size.div_ceil(1 << 30)).unwrap_or(u32::MAX);
        self.min_disk.max(content)
    }

    /// Under Go's names, such as `arm64`. Most images name none, and are for amd64.
    pub fn arch(&self) -> &'static str {
        match self.hw_architecture.as_deref().or(self.architecture.as_deref()) {
            Some("aarch64" | "arm64") => "arm64",
            _ => "amd64",
        }
    }
}

/// The images that have any of these names, in one call.
pub async fn named(cloud: &Cloud, names: &[&str]) -> Result<Vec<Image>, ApiError> {
    let quote = |name: &&str| format!("\"{}\"", name.replace('"', "\\\""));
    let filter = format!("in:{}", names.iter().map(quote).collect::<Vec<_>>().join(","));
    cloud.get(Service::Image, "/images").query("name", &filter).list("images").await
}

pub async fn all(cloud: &Cloud) -> Result<Vec<Image>, ApiError> {
    cloud.get(Service::Image, "/images").list("images").await
}

/// Also finds the hidden and community images that listings leave out.
pub async fn by_id(cloud: &Cloud, id: &str) -> Result<Option<Image>, ApiError> {
    cloud.get(Service::Image, format!("/images/{}", escape(id))).parse().await.or_missing()
}
