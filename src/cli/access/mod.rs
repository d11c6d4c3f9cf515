//! The verbs for a cluster's keys, secrets and logins.

pub mod auth_plugin;
pub mod export_kubeconfig;
pub mod get_keypairs;
pub mod keypair;
pub mod rotate_credentials;
pub mod secret;
pub mod state_key;
pub mod unseal;
