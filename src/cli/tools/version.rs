//! `version`

use crate::cli::common::say;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Print only the number
    #[arg(long)]
    short: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let label = if args.short { "" } else { "Client version: " };
    say(format_args!("{label}{}", env!("CARGO_PKG_VERSION")));
    Ok(())
}
