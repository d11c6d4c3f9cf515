//! `delete instance`

use super::Session;
use super::output::say;
use super::rolling_update::{self, How};
use crate::error::Result;
use crate::rollout::Selection;

#[derive(clap::Args)]
pub struct Args {
    /// The server's id, or its node's name
    instance: String,
    /// Replace it; without this it is only shown
    #[arg(short, long)]
    yes: bool,
    /// For a worker, have another ready before it is drained
    #[arg(long, default_value_t = true)]
    surge: bool,
    #[command(flatten)]
    how: How,
}

pub async fn run(session: &Session, Args { instance, yes, surge, how }: Args) -> Result<()> {
    let name = session.cluster_name(None)?;
    let (instance, surge) = (Some(instance), Some(surge.into()));
    let selection = Selection { instance, surge, ..Selection::default() };
    if yes {
        rolling_update::roll(session, &name, &selection, &how, false).await?;
        say("The instance has been deleted, and another has taken its place.");
    } else {
        rolling_update::preview(session, &name, &selection, &how).await?;
        say("Must specify --yes to delete instance");
    }
    Ok(())
}
