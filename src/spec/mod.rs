//! kops manifests: reading, checking, defaulting and printing them. Pure: no I/O.
//!
//! A [`Document`] holds what the user wrote and is what gets stored. [`Input`] merges documents
//! into a cluster's [`Manifests`], and [`Manifests::resolve`] gives the typed view to act on.

mod check;
mod document;
mod findings;
pub mod generate;
mod input;
mod manifests;
mod names;
mod resolve;
mod schema;
mod set;
mod shape;
mod source;
mod ssh;
#[cfg(test)]
mod tests;
mod types;
pub mod yaml;

pub use document::{Document, Kind};
pub use input::{Change, Input, Mode};
pub use manifests::Manifests;
pub use resolve::Resolved;
pub use schema::json_schema;
pub use shape::{Block, Field, Shape};
pub use ssh::SshKey;
pub use types::*;
