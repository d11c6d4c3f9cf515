//! This server's etcd members.

mod client;

pub use self::client::Client;
