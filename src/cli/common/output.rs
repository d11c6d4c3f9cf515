//! Results go to stdout; progress, warnings and errors to stderr. A closed pipe stops neither.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use clap::ValueEnum;
use console::style;
use nodeup_bundle::without_logins;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::yaml;

/// The first failure to write a result, reported once the verb has finished its work.
static LOST_OUTPUT: OnceLock<String> = OnceLock::new();

static DIVERTED: AtomicBool = AtomicBool::new(false);

/// From now on results go to stderr, because stdout holds a document that a program will parse.
pub fn divert_to_stderr() {
    DIVERTED.store(true, Ordering::Relaxed);
    console::set_colors_enabled(console::colors_enabled_stderr());
}

/// Writes `text` to stdout, less the logins in its URLs.
pub fn print(text: impl Display) {
    print_whole(without_logins(&text.to_string()));
}

/// For what the user has stored and asks to have back.
pub fn print_whole(text: impl Display) {
    if DIVERTED.load(Ordering::Relaxed) {
        let _ = io::stderr().write_all(text.to_string().as_bytes());
        return;
    }
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush());
    if let Err(error) = written
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        LOST_OUTPUT.get_or_init(|| error.to_string());
    }
}

/// Writes a line to stdout.
pub fn say(line: impl Display) {
    print(format_args!("{line}\n"));
}

/// Writes a line to stderr.
pub fn note(line: impl Display) {
    let _ = io::stderr().write_all(without_logins(&format!("{line}\n")).as_bytes());
}

/// Says each thing once, even where one verb runs another that finds it again.
pub fn warn(warning: impl Display) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().is_ok_and(|mut given| !given.insert(warning.to_string())) {
        return;
    }
    note(format_args!("{} {warning}", style("warning:").for_stderr().yellow().bold()));
}

pub fn error(error: &Error) {
    let label = style("error:").for_stderr().red().bold();
    let report = error.to_string().replace("\nerror:", &format!("\n{label}"));
    note(format_args!("{label} {report}"));
}

/// Fails if a result was lost, as on a full disk.
pub fn finish() -> Result<()> {
    match LOST_OUTPUT.get() {
        Some(cause) => Err(Error::new("could not write the output").detail(cause)),
        None => Ok(()),
    }
}

/// Whether someone is there to answer a question.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The values of `-o`.
#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Yaml,
    Json,
}

impl Format {
    /// Prints `value` as YAML or JSON, or else the text that `table` makes.
    pub fn print<T: Display>(
        self,
        value: &impl Serialize,
        table: impl FnOnce() -> T,
    ) -> Result<()> {
        match self {
            Self::Table => print(table()),
            Self::Yaml => print(yaml::to_string(value)?),
            Self::Json => say(serde_json::to_string_pretty(value)?),
        }
        Ok(())
    }

    /// Prints one manifest whole, so that it can be stored again.
    pub fn print_manifest(self, manifest: &impl Serialize) -> Result<()> {
        match self {
            Self::Json => print_whole(serde_json::to_string_pretty(manifest)? + "\n"),
            Self::Yaml | Self::Table => print_whole(yaml::to_string(manifest)?),
        }
        Ok(())
    }

    /// The same for several. In YAML each is a document of its own.
    pub fn print_manifests(self, manifests: &[impl Serialize]) -> Result<()> {
        match self {
            Self::Json => self.print_manifest(&manifests),
            Self::Yaml | Self::Table => yaml::join(manifests).map(print_whole),
        }
    }
}

/// `--dry-run` and its `-o`.
#[derive(clap::Args)]
pub struct DryRun {
    /// Print the manifests and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Format for --dry-run [default: yaml]
    #[arg(short, long, value_parser = ["yaml", "json"], value_name = "FORMAT")]
    output: Option<String>,
}

impl DryRun {
    /// The format to print in, if this is a dry run.
    pub fn format(&self) -> Option<Format> {
        match (self.dry_run, self.output.as_deref()) {
            (false, None) => None,
            (false, Some(_)) => {
                warn("-o has no effect without --dry-run");
                None
            }
            (true, Some("json")) => Some(Format::Json),
            (true, _) => Some(Format::Yaml),
        }
    }
}
