//! `replace -f`

use crate::cli::common::files::Files;
use crate::cli::common::output::warn;
use crate::cli::common::session::Session;
use crate::error::Result;
use crate::ops::manifests;
use crate::spec::Mode;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Create what does not exist yet
    #[arg(long)]
    force: bool,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let mode = if args.force { Mode::CreateOrReplace } else { Mode::Replace };
    let input = args.files.read(session).await?;
    for change in manifests::store(session, &input, mode, "replace").await? {
        // An input of several documents is probably meant to be the whole cluster.
        if change.created.len() + change.replaced.len() > 1 {
            change.unmentioned_groups().iter().for_each(warn);
        }
    }
    Ok(())
}
