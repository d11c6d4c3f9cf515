//! `delete instance`

use crate::cli::common::{How, Session, say};
use crate::error::Result;
use crate::ops::roll::{Fate, Replace};

#[derive(clap::Args)]
pub struct Args {
    /// The server's id, or the name of the server, its node or its slot, such as nodes-1
    instance: String,
    /// Delete it; without this it is only shown
    #[arg(short, long)]
    yes: bool,
    /// For a worker, have another ready before it is drained
    #[arg(long, default_value_t = true)]
    surge: bool,
    /// For a worker, remove its slot too; a group of fixed size gets a lower minSize
    #[arg(long)]
    shrink: bool,
    #[command(flatten)]
    how: How,
}

pub async fn run(
    session: &Session,
    Args { instance, yes, surge, shrink, how }: Args,
) -> Result<()> {
    let cluster = &session.load(None).await?;
    let route = how.route();
    let replace = Replace { given: &instance, surge, shrink, route: route.as_ref() };
    if yes {
        say(match replace.run(cluster, how.options()).await? {
            Fate::Replaced => "The instance has been deleted, and another has taken its place.",
            Fate::Removed => "The instance has been deleted, and its slot with it.",
        });
    } else {
        replace.preview(cluster).await?;
        say("Must specify --yes to delete instance");
    }
    Ok(())
}
