//! `delete instance`

use crate::cli::common::output::say;
use crate::cli::common::roll_flags::How;
use crate::cli::common::session::Session;
use crate::decide::Selection;
use crate::error::Result;
use crate::ops::roll::roll;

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
    let cluster = &session.load(None).await?;
    let (instance, surge) = (Some(instance), Some(surge.into()));
    let selection = Selection { instance, surge, ..Selection::default() };
    if yes {
        roll(cluster, &selection, how.route().as_ref(), how.rolling.options(), None).await?;
        say("The instance has been deleted, and another has taken its place.");
    } else {
        how.preview(cluster, &selection).await?;
        say("Must specify --yes to delete instance");
    }
    Ok(())
}
