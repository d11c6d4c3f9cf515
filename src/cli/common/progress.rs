//! Prints how a plan's tasks go: a line for each, and on a terminal a live bar with an estimate.

use std::cell::{Cell, RefCell};
use std::fmt::{Display, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use console::style;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::output::note;
use crate::engine::{Progress, Step, Tally};
use crate::error::Error;
use crate::text::rounded;

/// An estimate looks at every task, so large plans get no more than this many a second.
const ESTIMATES_A_SECOND: u32 = 4;
/// The lines of so few tasks say by themselves where the time went.
const FEW_TASKS: usize = 2;

#[derive(Default)]
pub struct TaskPrinter {
    bar: RefCell<Option<ProgressBar>>,
    /// When the tasks should end. The bar's own thread counts down to it.
    end: Arc<Mutex<Option<Instant>>>,
    estimated: Cell<Option<Instant>>,
}

impl TaskPrinter {
    pub fn print(&self, progress: Progress<'_>) {
        match progress {
            Progress::Started(tally) => self.draw(tally),
            Progress::Ended { task, succeeded, took, tally } => {
                let outcome = match task.step {
                    _ if !succeeded => style("failed ").red().bold(),
                    Step::Create(_) => style("created").green(),
                    Step::Update(..) => style("updated").yellow(),
                    Step::Delete(_) => style("deleted").red(),
                };
                let (ended, total) =
                    (tally.done + tally.failures.len(), tally.tasks.len().to_string());
                let count = format!("[{ended:>width$}/{total}]", width = total.len());
                let (outcome, key, seconds) = (outcome.for_stderr(), &task.key, took.as_secs_f32());
                self.note(format_args!("{count} {outcome} {key} ({seconds:.1}s)"));
                self.draw(tally);
            }
            Progress::Finished(tally) => {
                self.clear();
                if tally.failures.is_empty() && tally.done > FEW_TASKS {
                    summary(tally).inspect(|line| note(line));
                }
            }
            Progress::Stopped(tally) => {
                self.clear();
                if let Err(failures) = Error::all(tally.failures.clone()) {
                    note(format_args!("error: {failures}"));
                }
                note(format_args!("Stopped: {tally}"));
            }
        }
    }

    /// Prints a line above the bar, if there is one.
    pub fn note(&self, line: impl Display) {
        match &*self.bar.borrow() {
            Some(bar) => bar.suspend(|| note(line)),
            None => note(line),
        }
    }

    fn clear(&self) {
        self.bar.take().iter().for_each(ProgressBar::finish_and_clear);
        self.estimated.take();
    }

    fn draw(&self, tally: &Tally<'_>) {
        let mut bar = self.bar.borrow_mut();
        let bar = bar.get_or_insert_with(|| self.new_bar());
        if bar.is_hidden() {
            return;
        }
        let (now, pause) = (Instant::now(), Duration::from_secs(1) / ESTIMATES_A_SECOND);
        if self.estimated.get().is_none_or(|last| now - last > pause)
            && let Ok(mut end) = self.end.lock()
        {
            *end = Some(now + tally.estimate(now));
            self.estimated.set(Some(now));
        }
        bar.set_length(tally.tasks.len() as u64);
        bar.set_position((tally.done + tally.failures.len()) as u64);
        bar.set_message(format!("{} running: {}", tally.running.len(), tally.some_running()));
    }

    fn new_bar(&self) -> ProgressBar {
        let (bar, end) = (ProgressBar::no_length(), Arc::clone(&self.end));
        let left = move |_: &ProgressState, out: &mut dyn Write| {
            let end = end.lock().ok().and_then(|end| *end);
            let _ = match end.and_then(|end| end.checked_duration_since(Instant::now())) {
                Some(left) => write!(out, "about {} left", rounded(left)),
                None => write!(out, "slower than usual"),
            };
        };
        let template = "{spinner} {bar:20} {pos}/{len}, {elapsed}, {left}; {wide_msg}";
        if let Ok(look) = ProgressStyle::with_template(template) {
            bar.set_style(look.with_key("left", left));
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        bar
    }
}

/// There is none if no task of the longest chain took a second.
fn summary(tally: &Tally<'_>) -> Option<String> {
    let chain = tally.longest_chain();
    let whole = rounded(chain.iter().map(|(_, took)| *took).sum());
    let slow = chain.iter().filter(|(_, took)| took.as_secs() > 0);
    let slow = Vec::from_iter(slow.map(|(task, took)| format!("{} {}", task.key, rounded(*took))));
    (!slow.is_empty()).then(|| format!("The longest chain took {whole}: {}", slow.join(", ")))
}
