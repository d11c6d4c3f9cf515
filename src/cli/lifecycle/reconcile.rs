//! `reconcile cluster`: update, roll, and remove what only the old servers needed.

use std::process::ExitCode;

use crate::cli::common::events::{show_plan, show_roll};
use crate::cli::common::{How, Review, Session, note, review, say};
use crate::decide::Filter;
use crate::error::Result;
use crate::ops::ClusterHandle;
use crate::ops::reconcile::{self, Reconciliation};
use crate::report::Verb;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Make the changes and replace the servers; without it they are only shown
    #[arg(short, long)]
    yes: bool,
    /// Let a live cluster gain the load balancer that its spec asks for
    #[arg(long, conflicts_with = "plan")]
    add_balancer: bool,
    /// The store's format version decides, not the release.
    #[arg(long, hide = true)]
    allow_kops_downgrade: bool,
    #[command(flatten)]
    how: How,
    #[command(flatten)]
    review: review::Flags,
}

pub async fn run(session: &Session, args: Args) -> Result<ExitCode> {
    let Args { cluster, yes, add_balancer, mut how, review, .. } = args;
    let review = Review::begin(Verb::Reconcile, review, yes)?;
    let subject = review.subject(session, cluster.as_deref()).await?;
    let cloud_only = &mut how.draining.cloudonly;
    *cloud_only = review.filter().map_or(*cloud_only, |saved| saved.cloud_only);
    let adds_balancer = review.filter().map_or(add_balancer, |saved| saved.adds_balancer);
    let filter = Filter { cloud_only: *cloud_only, adds_balancer, ..Filter::default() };
    let route = how.route();

    let show = async |cluster: &ClusterHandle<'_>, planned: &Reconciliation| {
        let (cloud, Reconciliation { update, outline, .. }) = (cluster.cloud().await?, planned);
        review.examine(cloud, (&cluster.stored, &subject), &filter, (update, Some(outline)))?;
        if show_plan(cluster, cloud, update) {
            say("");
        }
        show_roll(outline);
        Ok(())
    };
    if yes {
        let approve = async |cluster: &ClusterHandle<'_>, planned: &Reconciliation| {
            show(cluster, planned).await.map(|()| note(""))
        };
        let options = (how.options(), adds_balancer);
        let had_work = reconcile::run(&subject.cluster, route.as_ref(), options, approve).await?;
        say(format_args!("Cluster {} is reconciled.", subject.cluster.name()));
        return Ok(review.exit_code(had_work));
    }
    let planned = reconcile::plan(&subject.cluster, route.as_ref(), adds_balancer).await?;
    show(&subject.cluster, &planned).await?;
    match planned.has_work() {
        true => say(review.next_step()),
        false => say("No reconcile required."),
    }
    Ok(review.exit_code(planned.has_work()))
}
