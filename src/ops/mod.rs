//! Whole operations. Each observes, decides and acts, under the cluster's lock if it writes.
//! None prints: what it has to tell leaves as an [`Event`].

mod act;
pub mod adopt;
pub mod aftermath;
pub mod api;
pub mod assets;
pub mod backup_store;
pub mod backups;
pub mod choices;
mod cluster;
pub mod console;
pub mod credentials;
pub mod delete;
pub mod endpoint;
mod event;
pub mod hibernation;
mod home;
pub mod keys;
pub mod kubeconfig;
pub mod manifests;
mod observe;
mod oidc;
mod operator;
mod options;
pub mod overview;
mod preflight;
pub mod reconcile;
pub mod relocation;
pub mod roll;
pub mod ssh;
mod state_key;
pub mod status;
mod surplus;
pub mod update;
pub mod upgrade;
pub mod validate;

pub use cluster::ClusterHandle;
pub use event::Event;
use operator::Operation;
pub use operator::{Listed, Operator};
pub use options::{DrainOptions, GateOptions, RollOptions};
