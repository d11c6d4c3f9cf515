//! `rolling-update cluster`

use std::cell::Cell;
use std::process::ExitCode;

use dialoguer::Select;
use futures::FutureExt;

use crate::cli::common::{How, Session, is_interactive, say};
use crate::decide::Selection;
use crate::error::{Error, Result};
use crate::ops::roll::{self, Ending};
use crate::spec::Role;

/// kops's exit code for a roll that the user stopped.
const DECLINED: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Replace the servers; without it they are only listed
    #[arg(short, long)]
    yes: bool,
    /// Also replace servers that are up to date
    #[arg(long)]
    force: bool,
    /// Ask after each server whether to go on
    #[arg(short, long, conflicts_with = "max_parallel_workers")]
    interactive: bool,
    /// Only these groups
    #[arg(long, aliases = ["ig", "instance-groups"], value_name = "NAME", value_delimiter = ',')]
    instance_group: Vec<String>,
    /// Only groups with these roles: control-plane, node, bastion
    #[arg(long, aliases = ["role", "roles", "instance-group-role"], value_name = "ROLE", value_delimiter = ',')]
    instance_group_roles: Vec<Role>,
    /// The login is made anew whenever it is needed.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true)]
    admin: Option<Option<String>>,
    #[command(flatten)]
    how: How,
}

pub async fn run(session: &Session, args: Args) -> Result<ExitCode> {
    let Args { cluster, yes, force, interactive, how, .. } = &args;
    if *interactive && *yes && !is_interactive() {
        return Err(Error::new("--interactive needs a terminal"));
    }
    let (groups, roles) = (args.instance_group.clone(), args.instance_group_roles.clone());
    let selection = Selection { groups, roles, force: *force, ..Selection::default() };
    let cluster = &session.load(cluster.as_deref()).await?;
    let name = cluster.name();
    if !yes {
        say(match roll::preview(cluster, &selection, how.route().as_ref()).await? {
            true => "Must specify --yes to rolling-update.",
            false => "No rolling-update required.",
        });
        return Ok(ExitCode::SUCCESS);
    }
    let (route, asks) = (how.route(), &Cell::new(*interactive));
    let confirm = |server| ask(server, asks).boxed_local();
    let confirm = interactive.then_some(&confirm as roll::Confirm<'_>);
    match roll::roll(cluster, &selection, route.as_ref(), how.options(), confirm).await? {
        Ending::NothingToDo => say("No rolling-update required."),
        Ending::Finished => say(format_args!("Rolling update completed for cluster {name:?}!")),
        Ending::Declined => return Ok(DECLINED.into()),
    }
    Ok(ExitCode::SUCCESS)
}

async fn ask(server: String, asks: &Cell<bool>) -> Result<bool> {
    if !asks.get() {
        return Ok(true);
    }
    let question = move || {
        let question = Select::new().with_prompt(format!("{server} has been replaced. Continue?"));
        question.items(["yes", "no", "always"]).default(0).interact()
    };
    // On another thread, so that the lock is kept alive meanwhile.
    let answer = tokio::task::spawn_blocking(question).await??;
    asks.set(answer != 2);
    Ok(answer != 1)
}
