//! `move cluster`

use crate::cli::common::{Session, say};
use crate::error::Result;
use crate::ops::relocation::{Move, Progress};

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// The new state store: swift://CONTAINER[/PREFIX] or s3://BUCKET[/PREFIX]
    #[arg(long, value_name = "URL")]
    to: String,
    /// Move it; without it the new store is only checked
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let name = &session.explicit_cluster_name(args.cluster.as_deref())?;
    let (old, relocation) = (session.store()?.url(), Move::new(session, name, &args.to).await?);
    let to = &relocation.to;
    if !args.yes {
        match relocation.check().await? {
            Progress::NotBegun => say(format_args!(
                "The state and the backups of {name} would go from {old} to {to}.\nIts control \
                 planes would be outdated, and add or repair no worker until they are replaced."
            )),
            _ => say(format_args!("{name} has moved to {to}. What is left in {old} would follow.")),
        }
        say("\nMust specify --yes to move the cluster");
        return Ok(());
    }
    let progress = Box::pin(relocation.run()).await?;
    let [old, new] = [&old, &to.url].map(|url| shell_words::quote(url));
    say(format_args!("The state of {name} is now in {to}:\n  export KOPS_STATE_STORE={new}"));
    match progress {
        Progress::Finished => say(format_args!("{old} holds only a note that says so.")),
        _ => say(format_args!(
            "Its control planes still follow the old store, and write their backups there. Replace \
             them, fetch those backups, and retire their credential:\n  \
             kopstack reconcile cluster {name} --yes\n  \
             kopstack move cluster {name} --state {old} --to {new} --yes\n  \
             kopstack rotate credentials {name} --yes"
        )),
    }
    Ok(())
}
