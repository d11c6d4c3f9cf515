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
    /// In no catalog: it vouches for a user to Keystone, by OpenID Connect.
    IdentityProvider,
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
            Self::IdentityProvider => ("the identity provider", None, &["openid"]),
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

    /// The name of a per-service setting, such as `block_storage_endpoint_override`.
    pub(super) fn key(self, suffix: &str) -> String {
        key(self.types()[0], suffix)
    }

    /// That setting under any of the service's types: the name that it has, and its value.
    pub(super) fn setting<'a>(
        self,
        settings: &'a Settings,
        suffix: &str,
    ) -> Option<(String, &'a str)> {
        let mut keys = self.types().iter().map(|kind| key(kind, suffix));
        keys.find_map(|key| settings.get(&key).map(|value| (key, value)))
    }
}

fn key(kind: &str, suffix: &str) -> String {
    format!("{}_{suffix}", kind.replace('-', "_"))
}
