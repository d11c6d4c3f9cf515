//! The Kubernetes side of a cluster, as seen from the operator's machine.

mod client;
pub mod events;
pub mod kubeconfig;
pub mod objects;
mod relay;
mod tls;

pub use client::{Access, Client, Eviction};
pub use relay::Relay;
