//! The tree of verbs and nouns, and the file that each leads to.

mod create;
mod delete;
mod get;
mod toolbox;

use std::process::ExitCode;

use clap::Subcommand;

use super::access::{auth_plugin, export_kubeconfig, keypair, rotate_credentials, state_key};
use super::common::session::Session;
use super::inspect::{check_cloud, doctor, server, status, validate_cluster};
use super::lifecycle::{
    hibernation, move_cluster, reconcile, restore_cluster, rolling_update, update_cluster,
};
use super::manifests::{edit, import_cluster, replace, revisions, upgrade};
use super::tools::{completion, demo, sandbox, version};
use crate::error::Result;

#[derive(Subcommand)]
pub enum Verb {
    /// Find out what a cloud offers and lacks
    #[command(subcommand)]
    Check(Check),
    /// Store manifests (-f), or create a cluster, an instance group or an SSH key
    Create(create::Args),
    /// Copy the spec of a cluster that kops manages
    #[command(subcommand)]
    Import(Import),
    /// Show what is stored, or the servers
    Get(get::Args),
    /// Change a stored spec
    #[command(subcommand)]
    Edit(edit::Noun),
    /// Overwrite stored manifests
    Replace(replace::Args),
    /// Go back to an earlier spec
    #[command(subcommand)]
    Rollback(Rollback),
    /// Bring the cloud in line with the spec
    #[command(subcommand)]
    Update(Update),
    /// Replace outdated servers, without downtime
    #[command(subcommand)]
    RollingUpdate(RollingUpdate),
    /// Update a cluster and replace its outdated servers, in one go
    #[command(subcommand)]
    Reconcile(Reconcile),
    /// Move a spec to a newer Kubernetes
    #[command(subcommand)]
    Upgrade(Upgrade),
    /// Take a cluster back to a backup
    #[command(subcommand)]
    Restore(Restore),
    /// Give back a cluster's servers, and keep its data and addresses
    #[command(subcommand)]
    Hibernate(Hibernate),
    /// Bring a hibernating cluster back
    #[command(subcommand)]
    Wake(Wake),
    /// Show at a glance how a cluster, or every cluster, is doing
    Status(status::Args),
    /// Check that a cluster works
    #[command(subcommand)]
    Validate(Validate),
    /// Find out why a cluster, its servers or its Services cannot be reached
    Doctor(doctor::Args),
    /// Log in to a server, through the bastion if there is one
    Ssh(server::SshArgs),
    /// Show a server's console
    Logs(server::LogsArgs),
    /// Give other tools access to a cluster
    #[command(subcommand)]
    Export(Export),
    /// Make a keypair the one that signs
    #[command(subcommand)]
    Promote(keypair::Promote),
    /// Stop accepting a keypair
    #[command(subcommand)]
    Distrust(keypair::Distrust),
    /// Accept a keypair again
    #[command(subcommand)]
    Trust(keypair::Trust),
    /// Replace a cluster's cloud credentials, or its state key
    #[command(subcommand)]
    Rotate(Rotate),
    /// Seal a cluster's state, so that only chosen keys open it
    #[command(subcommand)]
    Encrypt(Encrypt),
    /// Store a cluster's state in the clear again
    #[command(subcommand)]
    Decrypt(Decrypt),
    /// Carry a cluster's state to another store
    #[command(subcommand)]
    Move(Move),
    /// Delete a cluster or a part of it
    Delete(delete::Args),
    /// Draw or dump a cluster; write the schema or the manual
    #[command(subcommand)]
    Toolbox(toolbox::Tool),
    /// Run a shell or a command against a simulated OpenStack
    Sandbox(sandbox::Args),
    /// Walk through the life of a cluster on a simulated OpenStack
    Demo,
    /// Print a shell's completion script
    Completion(completion::Args),
    /// Commands for other programs to run
    #[command(subcommand)]
    Helpers(Helpers),
    /// Print the version
    Version(version::Args),
}

#[derive(Subcommand)]
pub enum Rotate {
    /// Make new application credentials, and delete the old ones once nothing uses them
    Credentials(rotate_credentials::Args),
    /// Seal an encrypted cluster's state under a new key
    StateKey(state_key::Args),
}

/// Declares the subcommands of verbs that have only one noun, each with its help.
macro_rules! sole_nouns {
    ($($(#[$help:meta])* $verb:ident::$noun:ident($args:ty),)*) => {$(
        #[derive(Subcommand)]
        pub enum $verb {
            $(#[$help])*
            $noun($args),
        }
    )*};
}

sole_nouns! {
    /// Say what the cloud offers and lacks, and suggest a cluster that fits; writes nothing
    Check::Cloud(check_cloud::Args),
    /// Store a kops cluster's spec under a new name, and list what would be different
    Import::Cluster(import_cluster::Args),
    /// Print a short-lived admin certificate for kubectl; see `export kubeconfig --auth-plugin`
    Helpers::KubectlAuth(auth_plugin::Args),
    /// Show what would be sealed and, with --yes, seal it for the recipients
    Encrypt::Cluster(state_key::EncryptArgs),
    /// Show what would be laid open and, with --yes, do so
    Decrypt::Cluster(state_key::Args),
    /// Check the other store and, with --yes, move the state and the backups there
    Move::Cluster(move_cluster::Args),
    /// Check that all servers are ready nodes, and that critical pods and add-ons run
    Validate::Cluster(validate_cluster::Args),
    /// Replace the control planes and etcd's data with new ones that start from a backup
    Restore::Cluster(restore_cluster::Args),
    /// List the servers and, with --yes, take a backup, drain them and delete them
    Hibernate::Cluster(hibernation::HibernateArgs),
    /// Show the servers to be made and, with --yes, make them and wait for the cluster
    Wake::Cluster(hibernation::WakeArgs),
    /// Merge a cluster into your kubeconfig
    #[command(visible_alias = "kubecfg")]
    Export::Kubeconfig(export_kubeconfig::Args),
    /// Show how an earlier revision differs and, with --yes, store it as the newest
    Rollback::Cluster(revisions::RollbackArgs),
    /// Show what differs from the spec and, with --yes, change it
    Update::Cluster(update_cluster::Args),
    /// List the outdated servers and, with --yes, drain and replace them
    RollingUpdate::Cluster(rolling_update::Args),
    /// Show all that differs from the spec and, with --yes, change it in a safe order
    Reconcile::Cluster(reconcile::Args),
    /// Propose the channel's next version of Kubernetes and, with --yes, store it
    Upgrade::Cluster(upgrade::Args),
}

pub async fn run(session: &Session, verb: Verb) -> Result<ExitCode> {
    match verb {
        Verb::Check(Check::Cloud(args)) => return check_cloud::run(session, args).await,
        Verb::Create(args) => create::run(session, args).await,
        Verb::Import(Import::Cluster(args)) => import_cluster::run(session, args).await,
        Verb::Helpers(Helpers::KubectlAuth(args)) => auth_plugin::run(session, args).await,
        Verb::Get(args) => get::run(session, args).await,
        Verb::Edit(noun) => edit::run(session, noun).await,
        Verb::Update(Update::Cluster(args)) => return update_cluster::run(session, args).await,
        Verb::Rollback(Rollback::Cluster(args)) => revisions::rollback(session, args).await,
        Verb::RollingUpdate(RollingUpdate::Cluster(args)) => {
            return rolling_update::run(session, args).await;
        }
        Verb::Reconcile(Reconcile::Cluster(args)) => return reconcile::run(session, args).await,
        Verb::Upgrade(Upgrade::Cluster(args)) => upgrade::run(session, args).await,
        Verb::Restore(Restore::Cluster(args)) => restore_cluster::run(session, args).await,
        Verb::Hibernate(Hibernate::Cluster(args)) => hibernation::hibernate(session, args).await,
        Verb::Wake(Wake::Cluster(args)) => hibernation::wake(session, args).await,
        Verb::Replace(args) => replace::run(session, args).await,
        Verb::Validate(Validate::Cluster(args)) => validate_cluster::run(session, args).await,
        Verb::Export(Export::Kubeconfig(args)) => export_kubeconfig::run(session, args).await,
        Verb::Promote(verb) => keypair::promote(session, verb).await,
        Verb::Distrust(verb) => keypair::distrust(session, verb).await,
        Verb::Trust(verb) => keypair::trust(session, verb).await,
        Verb::Rotate(Rotate::Credentials(args)) => rotate_credentials::run(session, args).await,
        Verb::Rotate(Rotate::StateKey(args)) => state_key::rotate(session, args).await,
        Verb::Encrypt(Encrypt::Cluster(args)) => state_key::encrypt(session, args).await,
        Verb::Decrypt(Decrypt::Cluster(args)) => state_key::decrypt(session, args).await,
        Verb::Move(Move::Cluster(args)) => move_cluster::run(session, args).await,
        Verb::Delete(args) => delete::run(session, args).await,
        Verb::Doctor(args) => return doctor::run(session, args).await,
        Verb::Status(args) => status::run(session, args).await,
        Verb::Ssh(args) => server::ssh(session, args).await,
        Verb::Logs(args) => server::logs(session, args).await,
        Verb::Sandbox(args) => return sandbox::run(args).await,
        Verb::Toolbox(tool) => toolbox::run(session, tool).await,
        Verb::Completion(args) => completion::run(&args),
        Verb::Demo => demo::run().await,
        Verb::Version(args) => version::run(&args),
    }?;
    Ok(ExitCode::SUCCESS)
}
