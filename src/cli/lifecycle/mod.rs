//! The verbs that build, change, restore and delete what runs.

pub mod adopt;
pub mod backups;
pub mod delete_cluster;
pub mod delete_instance;
pub mod delete_instancegroup;
pub mod hibernation;
pub mod move_cluster;
pub mod reconcile;
pub mod restore_cluster;
pub mod rolling_update;
pub mod update_cluster;
