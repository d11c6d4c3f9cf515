//! `reconcile cluster`: update, roll, and remove what only the old servers needed.

use crate::cli::common::output::say;
use crate::cli::common::roll_flags::How;
use crate::cli::common::session::Session;
use crate::decide::{Intent, Journal, Selection};
use crate::error::Result;
use crate::ops::{Event, update};

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Make the changes and replace the servers; without it they are only shown
    #[arg(short, long)]
    yes: bool,
    /// The store's format version decides, not the release.
    #[arg(long, hide = true)]
    allow_kops_downgrade: bool,
    #[command(flatten)]
    how: How,
}

pub async fn run(session: &Session, Args { cluster, yes, how, .. }: Args) -> Result<()> {
    let (cluster, route) = (&session.load(cluster.as_deref()).await?, how.route());
    if yes {
        update::reconcile(cluster, route.as_ref(), how.rolling.options()).await?;
        say(format_args!("Cluster {} is reconciled.", cluster.name()));
        return Ok(());
    }
    let journal: Journal = cluster.store.read().await?.unwrap_or_default();
    let intent = Intent::UpdateDuringRoll { journal: journal.clone(), cloud_only: route.is_none() };
    let (cloud, decision) = (cluster.cloud().await?, &cluster.plan(&intent).await?);
    (session.report)(Event::Updating { cluster, cloud, decision });
    let rolls = how.preview_after(cluster, decision, journal, &Selection::default()).await?;
    say(match rolls || decision.has_work() {
        true => "Must specify --yes to reconcile.",
        false => "No reconcile required.",
    });
    Ok(())
}
