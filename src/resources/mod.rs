//! One file per kind of resource: how it is listed, compared, created, changed and deleted.

mod balancer;
mod bulk;
mod credentials;
mod dns_record;
mod firewall;
mod floating_ip;
mod flux;
mod key_pair;
mod keys;
mod labels;
pub mod leftovers;
mod network;
mod pool_mark;
mod port;
mod release;
mod router;
mod router_interface;
mod security_group;
mod server;
mod server_group;
mod settings;
mod stamp;
mod subnet;
mod tags;
mod volume;
mod workers;

pub use balancer::{Balancer, Front, Lent, Vip};
pub use credentials::{CredentialRecord, Credentials, StoreRules};
pub use dns_record::DnsRecord;
pub use firewall::{Declared, Firewall, Peer, Rule, Traffic};
pub use floating_ip::{Address, AddressSource, FloatingIp};
pub use flux::Flux;
pub use key_pair::KeyPair;
pub use keys::ClusterKeys;
pub use labels::Labels;
pub use network::Network;
pub use pool_mark::PoolMark;
pub use port::{Port, Serves};
pub use router::Router;
pub use router_interface::RouterInterface;
pub use security_group::SecurityGroup;
pub use server::user_data::{self, Launches, required};
pub use server::{
    EtcdSetup, Hardware, Ids, Instance, KeyState, Launched, Machine, Placement, Server, SshLogin,
    WorkerTemplate,
};
pub use server_group::ServerGroup;
pub use settings::{CloudEndpoint, PublishedSlot, Settings, StoredSettings};
pub use stamp::{Stamp, Stamped};
pub use subnet::Subnet;
pub use tags::Tags;
pub use volume::{Volume, VolumeEdits};
pub use workers::{ManagedGroup, ManagedWorkers, POLICY_FIELDS};

use crate::engine::{Key, Phase, ResourceKind, Sharing};

/// Every kind there is. A new kind is one more line.
pub const KINDS: &[ResourceKind] = &[
    ResourceKind::of::<Server>(),
    ResourceKind::of::<Volume>(),
    ResourceKind::of::<ServerGroup>(),
    ResourceKind::of::<KeyPair>(),
    ResourceKind::of::<DnsRecord>(),
    ResourceKind::of::<Balancer>(),
    ResourceKind::of::<FloatingIp>(),
    ResourceKind::of::<Port>(),
    ResourceKind::of::<Firewall>(),
    ResourceKind::of::<SecurityGroup>(),
    ResourceKind::of::<RouterInterface>(),
    ResourceKind::of::<Router>(),
    ResourceKind::of::<Subnet>(),
    ResourceKind::of::<Network>(),
    ResourceKind::of::<Settings>(),
    ResourceKind::of::<Credentials>(),
    ResourceKind::of::<ClusterKeys>(),
];

/// A resource's phase, and whom it serves.
pub fn traits(key: &Key) -> (Phase, Sharing) {
    let kind = KINDS.iter().find(|kind| kind.name == key.kind);
    kind.map_or((Phase::Cluster, Sharing::Cluster), |kind| (kind.phase, kind.sharing))
}
