//! The services that we speak to, and the names that each goes by.

use std::fmt;

use super::settings::Settings;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Identity,
    Compute,
    Network,
    Image,
    BlockStorage,
    LoadBalancer,
    Dns,
    ObjectStore,
    /// In no catalog: it has its own address and keys.
    S3,
}

impl Service {
    /// Those that a catalog can have.
    pub const ALL: [Self; 8] = [
        Self::Identity,
        Self::Compute,
        Self::Network,
        Self::Image,
        Self::BlockStorage,
        Self::LoadBalancer,
        Self::Dns,
        Self::ObjectStore,
    ];

    /// Its types in a catalog: the official one, then aliases in order of preference.
    pub(super) fn types(self) -> &'static [&'static str] {
        match self {
            Self::Identity => &["identity"],
            Self::Compute => &["compute"],
            Self::Network => &["network"],
            Self::Image => &["image"],
            Self::BlockStorage => {
                &["block-storage", "volumev3", "block-store", "volume", "volumev2"]
            }
            Self::LoadBalancer => &["load-balancer"],
            Self::Dns => &["dns"],
            Self::ObjectStore => &["object-store"],
            Self::S3 => &["s3"],
        }
    }

    /// The path segment of the API version that we speak. Swift's address is used as it is.
    pub(super) fn version(self) -> Option<&'static str> {
        match self {
            Self::Identity | Self::BlockStorage => Some("v3"),
            Self::Compute => Some("v2.1"),
            Self::Network => Some("v2.0"),
            Self::Image | Self::LoadBalancer | Self::Dns => Some("v2"),
            Self::ObjectStore | Self::S3 => None,
        }
    }

    /// A per-service setting, such as `block_storage_endpoint_override`.
    pub(super) fn setting<'a>(self, settings: &'a Settings, suffix: &str) -> Option<&'a str> {
        let key = |kind: &str| format!("{}_{suffix}", kind.replace('-', "_"));
        self.types().iter().find_map(|kind| settings.get(&key(kind)))
    }
}

impl fmt::Display for Service {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Identity => "Keystone",
            Self::Compute => "Nova",
            Self::Network => "Neutron",
            Self::Image => "Glance",
            Self::BlockStorage => "Cinder",
            Self::LoadBalancer => "Octavia",
            Self::Dns => "Designate",
            Self::ObjectStore => "Swift",
            Self::S3 => "S3",
        })
    }
}
