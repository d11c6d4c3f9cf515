//! The command line. A verb parses its flags, calls one operation and prints. No verb imports another.

mod access;
mod common;
mod inspect;
mod lifecycle;
mod manifests;
mod tools;
mod verbs;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Command, CommandFactory, FromArgMatches, Parser};

use self::common::session::Session;
use self::common::words::Line;
use self::common::{flags, kops_only, logging, output};
use self::tools::completion;
use crate::error::Result;

/// Creates, changes and deletes Kubernetes clusters on OpenStack from kops manifests.
#[derive(Parser)]
#[command(name = "kopstack", version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    verb: verbs::Verb,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Name of the cluster
    #[arg(long, global = true, env = "KOPS_CLUSTER_NAME", hide_env_values = true)]
    name: Option<String>,
    /// State store: swift://CONTAINER[/PREFIX], s3://BUCKET[/PREFIX] or file://PATH
    #[arg(
        long,
        global = true,
        env = "KOPS_STATE_STORE",
        hide_env_values = true,
        value_name = "URL"
    )]
    state: Option<String>,
    /// YAML file with a kops_state_store key [default: ~/.kops.yaml, ~/.kops/config]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Entry of clouds.yaml to log in with, in place of OS_CLOUD
    #[arg(long, global = true, value_name = "NAME")]
    os_cloud: Option<String>,
    /// How long to wait for someone else's lock on the cluster
    #[arg(long, global = true, default_value = "90s", value_parser = flags::duration, value_name = "DURATION")]
    lock_timeout: Duration,
    /// Only warn if the cloud's quotas, zones or address ranges seem not to fit the plan
    #[arg(long, global = true)]
    skip_preflight: bool,
    /// The node agent to give servers, in place of the built-in one; once for each architecture
    #[arg(long, global = true, env = "KOPSTACK_NODEUP", value_name = "FILE")]
    nodeup: Vec<PathBuf>,
    /// Log level: 1 adds progress, 2 (or no number) every request, 8 everything
    #[arg(short = 'v', long = "v", global = true, default_value_t = 0, value_name = "LEVEL")]
    verbosity: u32,
}

async fn run(cli: Cli) -> Result<ExitCode> {
    crate::bootstrap::supply(&cli.globals.nodeup)?;
    verbs::run(&Session::new(cli.globals), cli.verb).await
}

/// The command line as it is parsed and documented.
fn command() -> Command {
    flags::with_go_booleans(flags::with_name_help(Cli::command()))
}

/// Every failure exits with 1, as in kops. That includes bad usage, for which clap would give 2.
pub fn main() -> ExitCode {
    if completion::answer() {
        return ExitCode::SUCCESS;
    }
    let (root, mut words) = (command(), flags::with_log_level(std::env::args_os().collect()));
    if words.len() == 1 {
        words.push("--help".into());
    }
    let words = Line::new(&root, &words).tidied();
    let found = root.try_get_matches_from(&words);
    let cli = match found.inspect(kops_only::warn_of_idle).and_then(|it| Cli::from_arg_matches(&it))
    {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() => {
            report_mistakes(&words, usage);
            return ExitCode::FAILURE;
        }
        Err(help) => {
            drop(help.print());
            return ExitCode::SUCCESS;
        }
    };
    logging::start(cli.globals.verbosity);
    let outcome = block_on(run(cli)).and_then(|code| output::finish().map(|()| code));
    outcome.unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::FAILURE
    })
}

/// `first` is the one at which the parser stopped.
fn report_mistakes(words: &[OsString], first: clap::Error) {
    let root = command();
    let line = Line::new(&root, words);
    // The flags of a verb that does not exist would all be wrong.
    let is_of_verb = first.kind() == ErrorKind::InvalidSubcommand;
    let mut mistakes = if is_of_verb { Vec::new() } else { line.mistakes() };
    let subject = |it: &clap::Error| it.get(ContextKind::InvalidArg).cloned();
    mistakes.retain(|it| subject(it) != subject(&first));
    let is_alone = mistakes.is_empty();
    for mistake in [first].iter().chain(&mistakes) {
        match kops_only::explain(&line.verb(), mistake) {
            Some(error) => output::error(&error),
            None if is_alone => drop(mistake.print()),
            None => {
                let text = mistake.render().to_string();
                let lines = text
                    .lines()
                    .take_while(|it| !it.starts_with("Usage:") && !it.starts_with("For more"));
                lines.filter(|it| !it.is_empty()).for_each(output::note);
            }
        }
    }
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A name lookup that timed out may still block its thread; don't wait for it.
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_and_aliases_do_not_collide() {
        command().debug_assert();
    }
}
