//! The typed view of the manifests. Its JSON Schema is what documents are checked against.
//!
//! Every field that kops knows is a field of a struct here, or is named in one of that struct's
//! lists: `foreign` for those of other clouds and `ignored` for the rest that draw a warning, and
//! `refused` for those that are an error.

mod additions;
mod addons;
mod api;
mod cluster;
mod components;
mod duration;
mod etcd;
mod group;
mod host;
mod networking;
mod openstack;
mod scalars;
mod workers;

use macro_rules_attribute::apply;

pub use additions::*;
pub use addons::*;
pub use api::*;
pub use cluster::*;
pub use components::{MAY_BE_EMPTY, Settings, flag_text, go_bool};
pub use duration::GoDuration;
pub use etcd::*;
pub use group::*;
pub use host::*;
pub use networking::*;
pub use openstack::*;
pub use scalars::*;
pub use workers::*;

/// Makes a struct a block of a manifest. Its keys are in camel case, and any may be left out. A
/// field then has its `#[default(..)]`, or else the default of its type.
macro_rules! block {
    ($($item:tt)*) => {
        #[derive(Debug, Clone, smart_default::SmartDefault)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, rename_all = "camelCase")]
        $($item)*
    };
}
use block;
