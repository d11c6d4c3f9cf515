//! `status`

use std::time::Duration;

use crate::cli::common::{ApiAccess, Format, Session, flags};
use crate::error::{Error, Result};
use crate::interrupt::shielded;
use crate::ops::status;
use crate::report::Versioned;
use crate::report::status::tables;

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Show every cluster in the state store
    #[arg(short = 'A', long, conflicts_with_all = ["cluster", "api_server"])]
    all: bool,
    /// Do not ask Kubernetes
    #[arg(long, conflicts_with = "ApiAccess")]
    cloudonly: bool,
    /// How long to wait for a cluster's API, channel and backup store
    #[arg(long, default_value = "4s", value_parser = flags::duration, value_name = "DURATION")]
    timeout: Duration,
    /// How to print
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    api: ApiAccess,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let names = match args.all {
        true => session.all_cluster_names().await?,
        false => vec![session.cluster_name(args.cluster.as_deref())?],
    };
    let route = (!args.cloudonly).then(|| args.api.route());
    let status = &shielded(status::read(session, &names, route.as_ref(), args.timeout)).await??;
    let document = Versioned { kind: "Status", format: 1, content: status };
    args.output.print(&document, || tables(status, session.now()))?;
    let troubled = status.clusters.iter().filter(|it| !it.problems.is_empty());
    Error::all(troubled.map(|it| {
        it.problems.iter().fold(Error::new(format!("{} needs attention", it.name)), Error::detail)
    }))
}
