//! `sandbox`

use std::env;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueEnum;

use crate::cli::common::flags;
use crate::cli::common::output::note;
use crate::cli::common::playground::{NOTICE, Playground};
use crate::error::Result;
use crate::sandbox::{Options, Service, Variant, Work, quota};

#[derive(clap::Args)]
pub struct Args {
    /// Hold each request this long, as a distant cloud would
    #[arg(long, value_parser = flags::duration, value_name = "DURATION")]
    latency: Option<Duration>,
    /// How long things stay pending, or a new server, volume or balancer does [default: 150ms]
    #[arg(long, value_parser = parse_build_time, value_delimiter = ',', value_name = "[KIND=]DURATION")]
    build_time: Vec<(Work, Duration)>,
    /// How long a token is valid [default: 1h]
    #[arg(long, value_parser = flags::duration, value_name = "DURATION")]
    token_lifetime: Option<Duration>,
    /// Cut every list into pages of at most N items
    #[arg(long, value_name = "N")]
    page_size: Option<NonZeroUsize>,
    /// Leave a service out of the cloud
    #[arg(long, value_delimiter = ',', value_name = "SERVICE")]
    without: Vec<Service>,
    /// Set a quota, such as instances=10 or security_group_rule=100
    #[arg(long, value_parser = parse_quota, value_delimiter = ',', value_name = "NAME=N")]
    quota: Vec<(&'static str, usize)>,
    #[command(flatten)]
    variant: Variant,
    /// Write a line of JSON for each request
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// What to run [default: $SHELL]
    #[arg(last = true)]
    command: Vec<OsString>,
}

fn parse_build_time(text: &str) -> Result<(Work, Duration), String> {
    let Some((kind, time)) = text.split_once('=') else {
        return Ok((Work::Other, flags::duration(text)?));
    };
    let work = Work::from_str(kind, false).map_err(|_| "the kinds are server, volume, balancer")?;
    Ok((work, flags::duration(time)?))
}

fn parse_quota(text: &str) -> Result<(&'static str, usize), String> {
    let (name, limit) = text.split_once('=').ok_or("expected NAME=N")?;
    let name = quota::names().find(|known| *known == name).ok_or_else(|| {
        format!("the quotas are {}", quota::names().collect::<Vec<_>>().join(", "))
    })?;
    Ok((name, limit.parse().map_err(|_| "N must be a whole number of 0 or more")?))
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let defaults = Options::default();
    let mut playground = Playground::open(Options {
        latency: args.latency.unwrap_or(defaults.latency),
        build_times: args.build_time,
        token_lifetime: args.token_lifetime.unwrap_or(defaults.token_lifetime),
        page_size: args.page_size.map(NonZeroUsize::get),
        without: args.without,
        quotas: args.quota,
        log: args.log,
        variant: args.variant,
    })
    .await?;
    note(NOTICE);
    let mut command = args.command.into_iter();
    let program = command.next().unwrap_or_else(|| {
        note("Starting a shell that is logged in to it; `exit` leaves.");
        env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or_else(|| "sh".into())
    });
    playground.run(playground.command(&program).args(command)).await.map(ExitCode::from)
}
