//! The verbs that read and change stored manifests.

pub mod create_cluster;
pub mod create_instancegroup;
pub mod edit;
pub mod get;
pub mod import_cluster;
pub mod replace;
pub mod revisions;
pub mod sshpublickey;
pub mod upgrade;
