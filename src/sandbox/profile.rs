//! Well-known kinds of cloud, each as the ways in which it differs from the plain sandbox.

use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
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

/// One way to differ. The service that it concerns asks `Variant::has`.
#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    /// Octavia has no provider but `ovn`.
    OnlyOvnProvider,
    /// The provider `ovn` makes a VIP port even if it is given one, and so fails.
    OvnTakesNoVipPort,
    /// The provider `ovn` reports a new balancer as active while its parts are pending.
    OvnPartsLag,
    /// The provider `ovn` takes a port in each subnet that has monitored members.
    OvnMonitorPorts,
    /// Each network has a port for the metadata service.
    MetadataPorts,
    /// Neutron lists the extensions that only ML2/OVN has.
    OvnExtensions,
    /// The object store's paths start with `/swift`.
    SwiftUnderPrefix,
    /// A bulk upload cuts each name at 100 bytes, and sets no expiry.
    PlainBulkUploads,
    /// A container's key signs no temporary URL.
    OnlyAccountKeys,
    /// The object store ignores `If-None-Match`.
    UnconditionalWrites,
    /// An expiry takes whatever has the object's name by then, even what was written without one.
    ExpiryByName,
    /// Transaction ids, `/info` and the refusal of a wrong signature are as RGW has them.
    RgwReplies,
    /// The object store refuses every token that has access rules.
    SwiftLacksAccessRules,
    /// Networks and routers that are made without zone hints get `DEFAULT_ZONE`.
    DefaultZoneHints,
    /// Cinder has the one zone `DEFAULT_ZONE`, whatever Nova's are.
    OneVolumeZone,
    /// New routers are highly available.
    HaRouters,
    /// A new network has port security only if it asks for it.
    NoPortSecurity,
    /// The object store is in `SWIFT_REGION`, and nothing else is.
    SwiftInOwnRegion,
}

/// What every service calls its zone until the operator names one.
pub const DEFAULT_ZONE: &str = "nova";
pub const SWIFT_REGION: &str = "Storage";

impl Profile {
    pub fn quirks(self) -> &'static [Quirk] {
        use Quirk::*;
        match self {
            Self::Ovn => &[
                OnlyOvnProvider,
                OvnTakesNoVipPort,
                OvnPartsLag,
                OvnMonitorPorts,
                MetadataPorts,
                OvnExtensions,
            ],
            Self::Rgw => &[
                SwiftUnderPrefix,
                PlainBulkUploads,
                OnlyAccountKeys,
                UnconditionalWrites,
                ExpiryByName,
                RgwReplies,
                SwiftLacksAccessRules,
            ],
            Self::OpenstackHelm => &[DefaultZoneHints, OneVolumeZone, HaRouters],
            Self::Ovhcloud => &[NoPortSecurity, SwiftInOwnRegion],
        }
    }
}
