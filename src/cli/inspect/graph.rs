//! `toolbox graph`

use crate::cli::common::{Proposal, Session, print, warn};
use crate::decide::{Decision, Intent};
use crate::error::Result;
use crate::report::Graph;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Language to draw in
    #[arg(short, long, default_value = "mermaid", value_name = "FORMAT")]
    output: Language,
    #[command(flatten)]
    proposal: Proposal,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Mermaid,
    Dot,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let cluster = args.proposal.load(session, args.cluster.as_deref()).await?.cluster;
    let Decision { plan, observed, target, warnings, .. } = cluster.plan(&Intent::update()).await?;
    warnings.iter().for_each(warn);
    let title = format!("{}, spec revision {}", cluster.name(), cluster.stored.revision);
    let blueprint = target.map(|target| target.model.blueprint).unwrap_or_default();
    let graph = Graph::new(title, &blueprint, &observed, &plan);
    print(match args.output {
        Language::Mermaid => graph.mermaid(),
        Language::Dot => graph.dot(),
    });
    Ok(())
}
