//! `ssh` and `logs`: the ways to one server.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use crate::cli::common::{Session, note, print};
use crate::error::{Error, Result};
use crate::ops::ssh::SshLogin;
use crate::ops::{ClusterHandle, console};
use crate::resources::Instance;
use crate::text::{abridged, one_line};

#[derive(clap::Args)]
pub struct SshArgs {
    /// The name of a node, server or slot, or a server's id
    node: String,
    /// User to log in as, on the bastion too [default: the usual one for the server's image]
    #[arg(short = 'l', long, value_name = "NAME")]
    ssh_user: Option<String>,
    /// Key to log in with, on the bastion too [default: as ssh is configured]
    #[arg(short = 'i', long, value_name = "FILE")]
    private_key: Option<PathBuf>,
    /// What to run there, in place of a shell
    #[arg(last = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct LogsArgs {
    /// The name of a node, server or slot, or a server's id
    node: String,
    /// How many of the last lines to show
    #[arg(long, default_value_t = 1000, value_name = "LINES")]
    tail: u32,
}

/// This process becomes ssh, which so has the terminal and gives the exit code.
pub async fn ssh(session: &Session, args: SshArgs) -> Result<()> {
    let cluster = &session.load(None).await?;
    let (all, groups) = (&cluster.instances().await?, &cluster.stored.manifests.view()?.groups);
    let login = SshLogin { user: args.ssh_user, private_key: args.private_key };
    let mut ssh = login.command((groups, all), &find(cluster, all, &args.node).await?, &[])?;
    Err(Error::from(ssh.args(args.command).exec())
        .context("could not run ssh")
        .hint("install OpenSSH's client"))
}

pub async fn logs(session: &Session, args: LogsArgs) -> Result<()> {
    let cluster = &session.load(None).await?;
    let instance = find(cluster, &cluster.instances().await?, &args.node).await?;
    let log = console::tail(cluster.cloud().await?, &instance, args.tail).await?;
    if log.is_empty() {
        note(format_args!("The console of {} is empty.", one_line(&instance.name)));
    }
    print(log);
    Ok(())
}

/// A group's name will do where it has one server.
async fn find(cluster: &ClusterHandle<'_>, all: &[Instance], given: &str) -> Result<Instance> {
    let named = Vec::from_iter(all.iter().filter(|it| it.answers_to(given)));
    let in_group = || all.iter().filter(|it| it.group == given).collect();
    let found = if named.is_empty() { in_group() } else { named };
    let (problem, mut choices) = match found[..] {
        [only] => return Ok(only.clone()),
        [] => ("no server", Vec::from_iter(all.iter().map(|it| it.key.name.clone()))),
        _ => ("several servers", Vec::from_iter(found.iter().map(|it| one_line(&it.node)))),
    };
    choices.sort();
    cluster.require_servers().await?;
    let error = Error::new(format!("cluster {} has {problem} called {given:?}", cluster.name()));
    Err(error.hint(match choices.is_empty() {
        true => format!("to build it:  kopstack update cluster {} --yes", cluster.name()),
        false => {
            format!("`kopstack get instances` lists them: {}", abridged(choices, 8).join(", "))
        }
    }))
}
