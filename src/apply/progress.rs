//! Progress on standard error: a live bar on a terminal, plain lines elsewhere.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::{Duration, Instant};

use console::style;
use indicatif::{ProgressBar, ProgressStyle};

use crate::plan::{Step, Task};

pub struct Progress<'a> {
    tasks: &'a [Task],
    running: BTreeMap<usize, Instant>,
    ended: usize,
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
        Self { tasks, running: BTreeMap::new(), ended: 0, bar }
    }

    pub fn started(&mut self, at: usize) {
        self.running.insert(at, Instant::now());
        self.show_running();
    }

    pub fn ended(&mut self, at: usize, succeeded: bool) {
        let seconds = self.running.remove(&at).map_or(0.0, |began| began.elapsed().as_secs_f32());
        self.ended += 1;
        let Task { key, step, .. } = &self.tasks[at];
        let outcome = match step {
            _ if !succeeded => style("failed ").red().bold(),
            Step::Create(_) => style("created").green(),
            Step::Update(..) => style("updated").yellow(),
            Step::Delete(_) => style("deleted").red(),
        };
        let total = self.tasks.len().to_string();
        let count = format!("[{:>width$}/{total}]", self.ended, width = total.len());
        let line = format!("{count} {} {key} ({seconds:.1}s)", outcome.for_stderr());
        let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{line}"));
        self.bar.inc(1);
        self.show_running();
    }

    fn show_running(&self) {
        let shown = self.running.keys().take(6).map(|&at| self.tasks[at].key.to_string());
        let shown = shown.collect::<Vec<_>>().join(", ");
        self.bar.set_message(format!("{} running: {shown}", self.running.len()));
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
