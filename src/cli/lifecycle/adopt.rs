//! `toolbox adopt`

use crate::cli::common::{Session, say};
use crate::decide::{Adoption, Decision, Intent};
use crate::error::Result;
use crate::ops::adopt;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Adopt it; without it the consequences are only shown
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let name = &session.explicit_cluster_name(args.cluster.as_deref())?;
    let cluster = &session.open(name).await?;
    let Decision { adoption, .. } =
        if args.yes { adopt::adopt(cluster).await? } else { cluster.plan(&Intent::Adopt).await? };
    let Some(Adoption { home, moves_from, is_older, withdraws_settings, lost_revision }) = adoption
    else {
        say(format_args!(
            "Nothing to adopt: {name} has no other store, and this one is not behind"
        ));
        return Ok(());
    };
    say(format_args!("{} becomes the state store of {name}, in {}.", home.store, home.project));
    if let Some(old) = moves_from {
        say(format_args!(
            "The control planes become outdated. Until they are replaced they follow {old}, and \
             write their backups there. Commands refuse that store."
        ));
    }
    if is_older {
        say("This copy is older than the cluster. Later edits, keys, secrets and credentials are \
             lost, and the next update brings the cluster back to what this copy says. Store the \
             secrets again first: without a later encryptionconfig, Secrets cannot be read.");
    }
    if withdraws_settings {
        say("The published settings are deleted, and the next update writes them anew.");
    }
    if let Some(newest) = lost_revision {
        say(format_args!("The manifests are stored again, as the revision after {newest}."));
    }
    match args.yes {
        true => say(format_args!(
            "\nAdopted. To preview what is left:  kopstack reconcile cluster {name}"
        )),
        false => say("\nMust specify --yes to adopt this store"),
    }
    Ok(())
}
