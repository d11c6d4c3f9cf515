//! `replace -f`

use crate::cli::common::files::Files;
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
    manifests::store(session, &args.files.read(session).await?, mode, "replace").await.map(drop)
}
