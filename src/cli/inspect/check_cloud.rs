//! `check cloud`

use std::process::ExitCode;

use crate::cli::common::{Format, Session};
use crate::doctor::Status;
use crate::doctor::cloud::{self, Wishes};
use crate::error::Result;
use crate::ops::overview;

#[derive(clap::Args)]
pub struct Args {
    /// How to print; attach the JSON to a bug report
    #[arg(short, long, default_value = "table", value_name = "FORMAT")]
    output: Format,
}

pub async fn run(session: &Session, args: Args) -> Result<ExitCode> {
    let login_flags = session.login_flag().into_iter().collect();
    let wishes = Wishes { name: session.named_cluster(None)?, login_flags };
    let report = cloud::examine(overview::read(session).await, &wishes);
    args.output.print(&report, || &report.content)?;
    Ok(if report.content.status == Status::Fault { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
