//! Progress on standard error: a live bar on a terminal, plain lines elsewhere.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::{Duration, Instant};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result};
use crate::plan::{Step, Task};

/// How many running tasks are named.
const SHOWN: usize = 6;

pub struct Progress<'a> {
    tasks: &'a [Task],
    running: BTreeMap<usize, Instant>,
    done: usize,
    failures: Vec<Error>,
    finished: bool,
    /// Draws nothing without a terminal.
    bar: ProgressBar,
}

impl<'a> Progress<'a> {
    pub fn new(tasks: &'a [Task]) -> Self {
        let bar = ProgressBar::new(tasks.len() as u64);
        if let Ok(look) = ProgressStyle::with_template("{spinner} {bar:20} {elapsed} {wide_msg}") {
            bar.set_style(look);
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        let (running, failures) = Default::default();
        Self { tasks, running, done: 0, failures, finished: false, bar }
    }

    pub fn started(&mut self, at: usize) {
        self.running.insert(at, Instant::now());
        self.show_running();
    }

    pub fn ended(&mut self, at: usize, outcome: Result<()>) {
        let seconds = self.running.remove(&at).map_or(0.0, |began| began.elapsed().as_secs_f32());
        let succeeded = outcome.is_ok();
        self.done += usize::from(succeeded);
        self.failures.extend(outcome.err());
        let Task { key, step, .. } = &self.tasks[at];
        let outcome = match step {
            _ if !succeeded => style("failed ").red().bold(),
            Step::Create(_) => style("created").green(),
            Step::Update(..) => style("updated").yellow(),
            Step::Delete(_) => style("deleted").red(),
        };
        let total = self.tasks.len().to_string();
        let count =
            format!("[{:>width$}/{total}]", self.done + self.failures.len(), width = total.len());
        let line = format!("{count} {} {key} ({seconds:.1}s)", outcome.for_stderr());
        let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{line}"));
        self.bar.inc(1);
        self.show_running();
    }

    /// The outcome of the whole run, once no task can start any more.
    pub fn finish(mut self) -> Result<()> {
        self.finished = true;
        if self.done == self.tasks.len() {
            return Ok(());
        }
        let error = Error::all(self.failures.clone()).err().unwrap_or_else(|| {
            Error::new("the remaining changes wait for each other").hint("make them in two edits")
        });
        Err(error
            .detail(format!("state: {}", self.tally()))
            .hint("remove the cause and run the same command again; finished work is kept"))
    }

    fn tally(&self) -> String {
        let (done, total, failed) = (self.done, self.tasks.len(), self.failures.len());
        let waiting = total - done - failed - self.running.len();
        let under_way = match self.running.len() {
            0 => String::new(),
            count => format!(", {count} under way ({})", self.some_running()),
        };
        format!("{done} of {total} steps done{under_way}, {failed} failed, {waiting} not started")
    }

    fn some_running(&self) -> String {
        let shown = self.running.keys().take(SHOWN).map(|&at| self.tasks[at].key.to_string());
        let more = (self.running.len() > SHOWN).then(|| "...".to_owned());
        shown.chain(more).collect::<Vec<_>>().join(", ")
    }

    fn show_running(&self) {
        self.bar.set_message(format!("{} running: {}", self.running.len(), self.some_running()));
    }
}

/// Ctrl-C, a lost lock and a deadline all stop a run by dropping it.
impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        if self.finished {
            return;
        }
        if let Err(failures) = Error::all(self.failures.clone()) {
            let _ = writeln!(std::io::stderr(), "error: {failures}");
        }
        let _ = writeln!(std::io::stderr(), "Stopped: {}", self.tally());
    }
}
