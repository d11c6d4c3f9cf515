//! The flags of `kopstack sandbox`: how slow the cloud is, and what it lacks.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use super::variant::Variant;
use super::{Service, quota};
use crate::spec::GoDuration;

#[derive(Default, clap::Args)]
pub struct Options {
    /// Hold each request this long, as a distant cloud would
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    pub latency: Option<Duration>,
    /// How long things stay pending, or a new server, volume or balancer does [default: 150ms]
    #[arg(long, value_parser = parse_build_time, value_delimiter = ',', value_name = "[KIND=]DURATION")]
    pub build_time: Vec<(Work, Duration)>,
    /// How long a token is valid [default: 1h]
    #[arg(long, value_parser = parse_duration, value_name = "DURATION")]
    pub token_lifetime: Option<Duration>,
    /// Cut every list into pages of at most N items
    #[arg(long, value_name = "N")]
    pub page_size: Option<NonZeroUsize>,
    /// Leave a service out of the cloud
    #[arg(long, value_delimiter = ',', value_name = "SERVICE")]
    pub without: Vec<Service>,
    /// Set a quota, such as instances=10 or security_group_rule=100
    #[arg(long, value_parser = parse_quota, value_delimiter = ',', value_name = "NAME=N")]
    pub quota: Vec<(&'static str, usize)>,
    #[command(flatten)]
    pub variant: Variant,
    /// Write a line of JSON for each request
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
}

/// What the cloud does in the background: making one of these, or anything else.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Work {
    Server,
    Volume,
    Balancer,
    #[value(skip)]
    Other,
}

impl Options {
    /// The last flag that names this kind of work counts.
    pub(super) fn build_time(&self, work: Work) -> Duration {
        let given = |work| self.build_time.iter().rfind(|(it, _)| *it == work);
        given(work).or(given(Work::Other)).map_or(Duration::from_millis(150), |(_, time)| *time)
    }

    pub(super) fn token_lifetime(&self) -> Duration {
        self.token_lifetime.unwrap_or(Duration::from_hours(1))
    }
}

fn parse_duration(text: &str) -> Result<Duration, String> {
    text.parse().map(|GoDuration(duration)| duration)
}

fn parse_build_time(text: &str) -> Result<(Work, Duration), String> {
    let Some((kind, time)) = text.split_once('=') else {
        return Ok((Work::Other, parse_duration(text)?));
    };
    let work = Work::from_str(kind, false).map_err(|_| "the kinds are server, volume, balancer")?;
    Ok((work, parse_duration(time)?))
}

fn parse_quota(text: &str) -> Result<(&'static str, usize), String> {
    let (name, limit) = text.split_once('=').ok_or("expected NAME=N")?;
    let name = quota::names().find(|known| *known == name).ok_or_else(|| {
        format!("the quotas are {}", quota::names().collect::<Vec<_>>().join(", "))
    })?;
    Ok((name, limit.parse().map_err(|_| "N must be a whole number of 0 or more")?))
}
