//! `sandbox`

use std::env;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueEnum;
use tempfile::TempDir;
use tokio::process::Command;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::flags;
use super::output::note;
use crate::error::{Context, Result};
use crate::sandbox::{self, Options, Service, Variant, Work, quota};

pub const NOTICE: &str =
    "This OpenStack is simulated: no machine really boots, and nothing outlives this command.";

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

/// A running sandbox, a scratch directory, and the means to run commands against them.
pub struct Playground {
    credentials: Vec<(&'static str, String)>,
    scratch: TempDir,
    search_path: OsString,
    terminate: Signal,
    hang_up: Signal,
}

impl Playground {
    pub async fn open(options: Options) -> Result<Self> {
        // A handler that does nothing leaves Ctrl-C and Ctrl-\ to the child, which gets them too.
        for kind in [SignalKind::interrupt(), SignalKind::quit()] {
            drop(signal(kind)?);
        }
        let (terminate, hang_up) =
            (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        let scratch = TempDir::with_prefix("kopstack-sandbox-");
        let scratch = scratch.context(|| "could not create a temporary directory")?;

        // So that `kopstack` means this very binary, installed or not.
        let bin = scratch.path().join("bin");
        std::fs::create_dir(&bin)?;
        std::os::unix::fs::symlink(env::current_exe()?, bin.join("kopstack"))?;
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let search_path = env::join_paths([bin].into_iter().chain(env::split_paths(&inherited)))?;

        let credentials = sandbox::start(options).await?;
        Ok(Self { credentials, scratch, search_path, terminate, hang_up })
    }

    pub fn directory(&self) -> &Path {
        self.scratch.path()
    }

    /// A command that knows of no cloud, state store or kubeconfig but the sandbox's.
    pub fn command(&self, program: &OsStr) -> Command {
        let mut command = Command::new(program);
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"OS_") || name == "KOPS_CLUSTER_NAME" {
                command.env_remove(name);
            }
        }
        let inherited = ["NO_PROXY", "no_proxy"].into_iter().filter_map(|name| env::var(name).ok());
        let unproxied = inherited.chain(["127.0.0.1".into()]).collect::<Vec<_>>().join(",");
        command
            .envs(self.credentials.iter().cloned())
            .envs([("NO_PROXY", &unproxied), ("no_proxy", &unproxied)])
            .env("KOPS_STATE_STORE", "swift://kops")
            .env("KUBECONFIG", self.directory().join("kubeconfig"))
            .env("PATH", &self.search_path)
            .kill_on_drop(true);
        command
    }

    /// Serves the cloud until the command ends. Returns its exit code as a shell reports it.
    pub async fn run(&mut self, command: &mut Command) -> Result<u8> {
        let program = command.as_std().get_program().display().to_string();
        let mut child = command.spawn().context(|| format!("could not run {program}"))?;
        let killed_by = |signal: i32| 128 + signal;
        let code = tokio::select! {
            status = child.wait() => {
                let status = status?;
                status.code().or(status.signal().map(killed_by)).unwrap_or(1)
            }
            _ = self.terminate.recv() => killed_by(SignalKind::terminate().as_raw_value()),
            _ = self.hang_up.recv() => killed_by(SignalKind::hangup().as_raw_value()),
        };
        Ok(code as u8)
    }
}
