//! `replace -f`

use crate::cli::common::files::show_created;
use crate::cli::common::{Files, Session, Validation, note, say, warn};
use crate::error::Result;
use crate::ops::manifests;
use crate::spec::{Change, Mode};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Create what does not exist yet
    #[arg(long)]
    force: bool,
    /// Remove from the spec the instance groups and objects that the manifests lack
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    validation: Validation,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let mode = if args.force { Mode::CreateOrReplace } else { Mode::Replace };
    let mut input = args.files.read(session, args.validation).await?;
    input.prunes = args.prune;
    manifests::store(session, &input, mode, "replace", &[]).await?.iter().for_each(show);
    Ok(())
}

fn show(change @ Change { created, replaced, unchanged, pruned, .. }: &Change) {
    // An input of several documents is probably meant to be the whole cluster.
    if created.len() + replaced.len() + unchanged.len() > 1 {
        change.unmentioned_groups().iter().for_each(warn);
    }
    show_created(change);
    for (what, documents) in [("Replaced", replaced), ("Unchanged", unchanged), ("Pruned", pruned)]
    {
        documents.iter().for_each(|document| say(format_args!("{what} {document}")));
    }
    if created.len() + replaced.len() + pruned.len() > 0 {
        let name = change.manifests.name();
        note(format_args!("To preview what that changes:  kopstack reconcile cluster {name}"));
    }
}
