//! What verbs share: flags, input and output.

pub mod api_access;
pub mod draft;
pub mod events;
pub mod files;
pub mod flags;
pub mod kops_only;
pub mod kubeconfig;
pub mod logging;
pub mod output;
pub mod overrides;
pub mod playground;
mod progress;
mod prompt;
pub mod proposal;
pub mod recipients;
pub mod review;
pub mod roll_flags;
pub mod session;
pub mod table;
pub mod update;
pub mod words;
