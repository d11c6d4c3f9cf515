//! The services that we speak to, and the names that each goes by.

use super::settings::Settings;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{}", self.describe().0)]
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

    /// Its name, its API version and its catalog types.
    fn describe(self) -> (&'static str, Option<&'static str>, &'static [&'static str]) {
        match self {
            Self::Identity => ("Keystone", Some("v3"), &["identity"]),
            Self::Compute => ("Nova", Some("v2.1"), &["compute"]),
            Self::Network => ("Neutron", Some("v2.0"), &["network"]),
            Self::Image => ("Glance", Some("v2"), &["image"]),
            Self::BlockStorage => (
                "Cinder",
                Some("v3"),
                &["block-storage", "volumev3", "block-store", "volume", "volumev2"],
            ),
            Self::LoadBalancer => ("Octavia", Some("v2"), &["load-balancer"]),
            Self::Dns => ("Designate", Some("v2"), &["dns"]),
            Self::ObjectStore => ("Swift", None, &["object-store"]),
            Self::S3 => ("S3", None, &["s3"]),
        }
    }

    /// The path segment of the API version that we speak. Swift's address is used as it is.
    pub(super) fn version(self) -> Option<&'static str> {
        self.describe().1
    }

    /// Its types in a catalog: the official one, then aliases in order of preference.
    pub(super) fn types(self) -> &'static [&'static str] {
        self.describe().2
    }

    /// A per-service setting, such as `block_storage_endpoint_override`.
    pub(super) fn setting<'a>(self, settings: &'a Settings, suffix: &str) -> Option<&'a str> {
        let key = |kind: &str| format!("{}_{suffix}", kind.replace('-', "_"));
        self.types().iter().find_map(|kind| settings.get(&key(kind)))
    }
}
