//! `sandbox`

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use crate::cli::common::note;
use crate::cli::common::playground::{NOTICE, Playground};
use crate::error::Result;
use crate::sandbox::Options;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// What to run [default: $SHELL]
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut playground = Playground::open(args.options).await?;
    note(NOTICE);
    let mut command = args.command.into_iter();
    let program = command.next().unwrap_or_else(|| {
        note("Starting a shell that is logged in to it; `exit` leaves.");
        env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or_else(|| "sh".into())
    });
    playground.run(playground.command(&program).args(command)).await.map(ExitCode::from)
}
