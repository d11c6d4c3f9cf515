//! Well-known kinds of cloud, each as the ways in which it differs from the plain sandbox.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Profile {
    /// Neutron's ML2/OVN, with OVN as Octavia's only provider
    Ovn,
    /// Ceph's object gateway in place of Swift
    Rgw,
    /// The defaults of OpenStack-Helm's charts
    OpenstackHelm,
    /// OVHcloud's Public Cloud
    Ovhcloud,
}

/// One way to differ, with the profile that has it. The service that it concerns asks `Variant::has`.
pub struct Quirk(pub Profile);

impl Quirk {
    /// Octavia has no provider but `ovn`.
    pub const ONLY_OVN_PROVIDER: Self = Self(Profile::Ovn);
    /// The provider `ovn` makes a VIP port even if it is given one, and so fails.
    pub const OVN_TAKES_NO_VIP_PORT: Self = Self(Profile::Ovn);
    /// The provider `ovn` reports a new balancer as active while its parts are pending.
    pub const OVN_PARTS_LAG: Self = Self(Profile::Ovn);
    /// The provider `ovn` takes a port in each subnet that has monitored members.
    pub const OVN_MONITOR_PORTS: Self = Self(Profile::Ovn);
    /// Each network has a port for the metadata service.
    pub const METADATA_PORTS: Self = Self(Profile::Ovn);
    /// Neutron lists the extensions that only ML2/OVN has.
    pub const OVN_EXTENSIONS: Self = Self(Profile::Ovn);
    /// The object store's paths start with `/swift`.
    pub const SWIFT_UNDER_PREFIX: Self = Self(Profile::Rgw);
    /// A bulk upload cuts each name at 100 bytes, and sets no expiry.
    pub const PLAIN_BULK_UPLOADS: Self = Self(Profile::Rgw);
    /// A container's key signs no temporary URL.
    pub const ONLY_ACCOUNT_KEYS: Self = Self(Profile::Rgw);
    /// The object store ignores `If-None-Match`.
    pub const UNCONDITIONAL_WRITES: Self = Self(Profile::Rgw);
    /// An expiry takes whatever has the object's name by then, even what was written without one.
    pub const EXPIRY_BY_NAME: Self = Self(Profile::Rgw);
    /// Transaction ids, `/info` and the refusal of a wrong signature are as RGW has them.
    pub const RGW_REPLIES: Self = Self(Profile::Rgw);
    /// The object store refuses every token that has access rules.
    pub const SWIFT_LACKS_ACCESS_RULES: Self = Self(Profile::Rgw);
    /// Networks and routers that are made without zone hints get `DEFAULT_ZONE`.
    pub const DEFAULT_ZONE_HINTS: Self = Self(Profile::OpenstackHelm);
    /// Cinder has the one zone `DEFAULT_ZONE`, whatever Nova's are.
    pub const ONE_VOLUME_ZONE: Self = Self(Profile::OpenstackHelm);
    /// New routers are highly available.
    pub const HA_ROUTERS: Self = Self(Profile::OpenstackHelm);
    /// A new network has port security only if it asks for it.
    pub const NO_PORT_SECURITY: Self = Self(Profile::Ovhcloud);
    /// The object store is in `SWIFT_REGION`, and nothing else is.
    pub const SWIFT_IN_OWN_REGION: Self = Self(Profile::Ovhcloud);
}

/// What every service calls its zone until the operator names one.
pub const DEFAULT_ZONE: &str = "nova";
pub const SWIFT_REGION: &str = "Storage";
