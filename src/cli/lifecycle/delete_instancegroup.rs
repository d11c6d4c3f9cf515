//! `delete instancegroup`

use dialoguer::Confirm;

use crate::cli::common::events::resource_table;
use crate::cli::common::{ApiAccess, Draining, Session, is_interactive, print, say, warn};
use crate::decide::Intent;
use crate::error::{Error, Result};
use crate::ops::aftermath::Aftermath;
use crate::ops::delete;
use crate::report::Rendered;
use crate::spec::Role;

#[derive(clap::Args)]
pub struct Args {
    group: String,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub struct Consent {
    /// Delete without asking
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub draining: Draining,
    #[command(flatten)]
    api: ApiAccess,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    run_for(session, &session.cluster_name(None)?, &args.group, &args.consent).await
}

pub async fn run_for(
    session: &Session,
    cluster: &str,
    group: &str,
    consent: &Consent,
) -> Result<()> {
    let handle = &session.open(cluster).await?;
    if !consent.yes {
        let decision = handle.plan(&Intent::DeleteGroup(group.into())).await?;
        let aftermath = Aftermath::of(handle, group, &decision).await?;
        decision.warnings.iter().for_each(warn);
        say(format_args!("Instance group {group} of {cluster} would be deleted."));
        if !decision.observed.is_empty() {
            say(format_args!("\n{}", resource_table(&decision)));
        }
        print(Rendered(&aftermath.plan));
        if decision.instances().iter().any(|it| it.role != Role::Bastion) {
            say(match consent.draining.cloudonly {
                true => "Its servers go without a drain, and their pods with them.",
                false => "Its servers are drained first.",
            });
        }
        if !is_interactive() {
            say("Must specify --yes to delete instancegroup");
            return Ok(());
        }
        let question = Confirm::new().with_prompt(format!("Delete instance group {group}?"));
        if !question.default(false).interact()? {
            return Err(Error::new("nothing was deleted"));
        }
    }
    let route = (!consent.draining.cloudonly).then(|| consent.api.route());
    delete::group(handle, group, route.as_ref(), consent.draining.options().drain).await?;
    say(format_args!("Deleted InstanceGroup: {group:?}"));
    Ok(())
}
