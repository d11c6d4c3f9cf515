//! `export kubeconfig`

use crate::cli::common::Session;
use crate::cli::common::kubeconfig::Options;
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Args {
    #[arg(conflicts_with = "all")]
    cluster: Option<String>,
    /// Export every cluster in the store
    #[arg(long, conflicts_with = "api_server")]
    all: bool,
    #[command(flatten)]
    options: Options,
}

pub async fn run(session: &Session, args: Args) -> Result<()> {
    let names = match args.all {
        true => session.all_cluster_names().await?,
        false => vec![session.cluster_name(args.cluster.as_deref())?],
    };
    let mut errors = Vec::new();
    for name in names {
        errors.extend(args.options.export(session, &name).await.err());
    }
    Error::all(errors)
}
