//! One file per kind of resource: how it is listed, compared, created, changed and deleted.

mod balancer;
mod bulk;
mod contract;
mod credentials;
mod demand;
mod dns_record;
mod floating_ip;
mod key_pair;
mod keys;
mod labels;
pub mod leftovers;
mod mark;
mod network;
mod pool_mark;
mod port;
mod publication;
mod router;
mod router_interface;
mod rules;
mod security_group;
mod server;
mod server_group;
mod subnet;
mod survey;
mod tags;
mod volume;

pub use balancer::{Balancer, Front, Lent, Vip};
pub use contract::{Desired, Found, Kind, Observed, Removal, Resource};
pub use credentials::{Credentials, Record as CredentialRecord};
pub use demand::{Demand, Offer, Within};
pub use dns_record::DnsRecord;
pub use floating_ip::{Address, FloatingIp, Source};
pub use key_pair::KeyPair;
pub use keys::ClusterKeys;
pub use labels::Labels;
pub use mark::{Owner, Whose};
pub use network::Network;
pub use pool_mark::Membership;
pub use port::{Port, Serves};
pub use publication::{Publication, PublishedSlot, Site};
pub use router::Router;
pub use router_interface::RouterInterface;
pub use rules::{Declared, Peer, Rule, Rules, Traffic};
pub use security_group::SecurityGroup;
pub use server::{Hardware, Ids, Keyring, Login, Machine, Server};
pub use server_group::ServerGroup;
pub use subnet::Subnet;
pub use survey::Survey;
pub use tags::Tags;
pub use volume::Volume;

/// Every kind there is. A new kind is one more line.
const KINDS: &[Kind] = &[
    Kind::of::<Server>(),
    Kind::of::<Volume>(),
    Kind::of::<ServerGroup>(),
    Kind::of::<KeyPair>(),
    Kind::of::<DnsRecord>(),
    Kind::of::<Balancer>(),
    Kind::of::<FloatingIp>(),
    Kind::of::<Port>(),
    Kind::of::<Rules>(),
    Kind::of::<SecurityGroup>(),
    Kind::of::<RouterInterface>(),
    Kind::of::<Router>(),
    Kind::of::<Subnet>(),
    Kind::of::<Network>(),
    Kind::of::<Publication>(),
    Kind::of::<Credentials>(),
    Kind::of::<ClusterKeys>(),
];
