//! The command line. One file per verb: parse, call, print.

mod api_access;
mod backups;
mod completion;
mod create;
mod create_cluster;
mod create_instancegroup;
mod delete;
mod delete_cluster;
mod delete_instance;
mod delete_instancegroup;
mod demo;
mod doctor;
mod draft;
mod dump;
mod edit;
mod export_kubeconfig;
mod flags;
mod get;
mod get_assets;
mod get_instances;
mod get_keypairs;
mod interrupt;
mod keypair;
mod logging;
mod manifests;
pub mod output;
mod proposal;
mod reconcile;
mod replace;
mod restore_cluster;
mod review;
mod revisions;
mod roll_flags;
mod rolling_update;
mod rotate_credentials;
mod sandbox;
mod secret;
mod session;
mod sshpublickey;
mod table;
mod toolbox;
mod update_cluster;
mod upgrade;
mod validate_cluster;
mod version;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Command, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::session::Session;
use crate::error::Result;

/// Creates, changes and deletes Kubernetes clusters on OpenStack from kops manifests.
#[derive(Parser)]
#[command(name = "kopstack", version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Name of the cluster
    #[arg(long, global = true, env = "KOPS_CLUSTER_NAME", hide_env_values = true)]
    name: Option<String>,
    /// State store: swift://CONTAINER[/PREFIX], s3://BUCKET[/PREFIX] or file://PATH
    #[arg(
        long,
        global = true,
        env = "KOPS_STATE_STORE",
        hide_env_values = true,
        value_name = "URL"
    )]
    state: Option<String>,
    /// YAML file with a kops_state_store key [default: ~/.kops.yaml, ~/.kops/config]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Entry of clouds.yaml to log in with, in place of OS_CLOUD
    #[arg(long, global = true, value_name = "NAME")]
    os_cloud: Option<String>,
    /// How long to wait for someone else's lock on the cluster
    #[arg(long, global = true, default_value = "90s", value_parser = flags::duration, value_name = "DURATION")]
    lock_timeout: Duration,
    /// The node agent to give servers, in place of the built-in one; once for each architecture
    #[arg(long, global = true, env = "KOPSTACK_NODEUP", value_name = "FILE")]
    nodeup: Vec<PathBuf>,
    /// Log level: 1 adds progress, 2 (or no number) every request, 8 everything
    #[arg(short = 'v', long = "v", global = true, default_value_t = 0, value_name = "LEVEL")]
    verbosity: u32,
}

#[derive(Subcommand)]
enum Verb {
    /// Store manifests (-f), or create a cluster, an instance group or an SSH key
    Create(create::Args),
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
    /// Check that a cluster works
    #[command(subcommand)]
    Validate(Validate),
    /// Find out why a cluster, its servers or its Services cannot be reached
    Doctor(doctor::Args),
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
    /// Replace a cluster's cloud credentials
    #[command(subcommand)]
    Rotate(Rotate),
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
    /// Print the version
    Version(version::Args),
}

#[derive(Subcommand)]
enum Rotate {
    /// Make new application credentials, and delete the old ones once nothing uses them
    Credentials(rotate_credentials::Args),
}

#[derive(Subcommand)]
enum Validate {
    /// Check that all servers are ready nodes, and that critical pods and add-ons run
    Cluster(validate_cluster::Args),
}

#[derive(Subcommand)]
enum Restore {
    /// Replace the control planes and etcd's data with new ones that start from a backup
    Cluster(restore_cluster::Args),
}

#[derive(Subcommand)]
enum Export {
    /// Merge a cluster into your kubeconfig
    #[command(visible_alias = "kubecfg")]
    Kubeconfig(export_kubeconfig::Args),
}

#[derive(Subcommand)]
enum Rollback {
    /// Show how an earlier revision differs and, with --yes, store it as the newest
    Cluster(revisions::RollbackArgs),
}

#[derive(Subcommand)]
enum Update {
    /// Show what differs from the spec and, with --yes, change it
    Cluster(update_cluster::Args),
}

#[derive(Subcommand)]
enum RollingUpdate {
    /// List the outdated servers and, with --yes, drain and replace them
    Cluster(rolling_update::Args),
}

#[derive(Subcommand)]
enum Reconcile {
    /// Show all that differs from the spec and, with --yes, change it in a safe order
    Cluster(reconcile::Args),
}

#[derive(Subcommand)]
enum Upgrade {
    /// Propose the channel's next version of Kubernetes and, with --yes, store it
    Cluster(upgrade::Args),
}

async fn run(cli: Cli) -> Result<ExitCode> {
    crate::bootstrap::supply(&cli.globals.nodeup)?;
    let session = &Session::new(cli.globals);
    match cli.verb {
        Verb::Create(args) => create::run(session, args).await,
        Verb::Get(args) => get::run(session, args).await,
        Verb::Edit(noun) => edit::run(session, noun).await,
        Verb::Update(Update::Cluster(args)) => return update_cluster::run(session, args).await,
        Verb::Rollback(Rollback::Cluster(args)) => revisions::rollback(session, args).await,
        Verb::RollingUpdate(RollingUpdate::Cluster(args)) => {
            return rolling_update::run(session, args).await;
        }
        Verb::Reconcile(Reconcile::Cluster(args)) => reconcile::run(session, args).await,
        Verb::Upgrade(Upgrade::Cluster(args)) => upgrade::run(session, args).await,
        Verb::Restore(Restore::Cluster(args)) => restore_cluster::run(session, args).await,
        Verb::Replace(args) => replace::run(session, args).await,
        Verb::Validate(Validate::Cluster(args)) => validate_cluster::run(session, args).await,
        Verb::Export(Export::Kubeconfig(args)) => export_kubeconfig::run(session, args).await,
        Verb::Promote(verb) => keypair::promote(session, verb).await,
        Verb::Distrust(verb) => keypair::distrust(session, verb).await,
        Verb::Trust(verb) => keypair::trust(session, verb).await,
        Verb::Rotate(Rotate::Credentials(args)) => rotate_credentials::run(session, args).await,
        Verb::Delete(args) => delete::run(session, args).await,
        Verb::Doctor(args) => return doctor::run(session, args).await,
        Verb::Sandbox(args) => return sandbox::run(args).await,
        Verb::Toolbox(tool) => toolbox::run(session, tool).await,
        Verb::Completion(args) => completion::run(&args),
        Verb::Demo => demo::run().await,
        Verb::Version(args) => version::run(&args),
    }?;
    Ok(ExitCode::SUCCESS)
}

/// The command line as it is parsed and documented.
fn command() -> Command {
    flags::with_go_booleans(flags::with_name_help(Cli::command()))
}

/// Every failure exits with 1, as in kops. That includes bad usage, for which clap would give 2.
pub fn main() -> ExitCode {
    if completion::answer() {
        return ExitCode::SUCCESS;
    }
    let found =
        command().try_get_matches_from(flags::with_log_level(std::env::args_os().collect()));
    let cli = match found.and_then(|found| Cli::from_arg_matches(&found)) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        }
    };
    logging::start(cli.globals.verbosity);
    let outcome = block_on(run(cli)).and_then(|code| output::finish().map(|()| code));
    outcome.unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::FAILURE
    })
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A name lookup that timed out may still block its thread; don't wait for it.
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_and_aliases_do_not_collide() {
        command().debug_assert();
    }
}
