//! kops manifests: reading, checking, defaulting and printing them. Pure: no I/O.
//!
//! A [`Document`] holds what the user wrote and is what gets stored. [`Input`] merges documents
//! into a cluster's [`Manifests`], and [`Manifests::resolve`] gives the typed view to act on.

mod alternatives;
mod api_names;
mod check;
mod classes;
mod components;
mod document;
mod edits;
mod findings;
mod foreign;
pub mod generate;
pub mod import;
mod input;
mod issuers;
mod manifests;
mod members;
mod names;
mod reading;
mod resolve;
mod scheduler;
mod schema;
mod set;
mod shape;
mod slots;
mod source;
mod ssh;
#[cfg(test)]
mod tests;
mod types;
mod unknown;
mod v1alpha3;

pub use api_names::{internal_name, public_name};
#[cfg(test)]
pub use classes::entries as classes;
pub use classes::{Class, Harm, Proof, Reach};
pub use components::configures_anonymous;
pub use document::{Document, Kind};
pub use edits::{FieldEdit, Revision};
pub use input::{Change, Input, Mode};
pub use issuers::Issuer;
pub use manifests::Manifests;
pub use members::{FoundSlots, Members};
pub use names::{cluster as check_cluster_name, suggest};
pub use resolve::{Resolved, containerd_refusals};
pub use schema::json_schema;
pub use shape::{Block, Field, Shape};
pub use slots::{SlotId, is_stem_in};
pub use ssh::SshKey;
pub use types::*;
