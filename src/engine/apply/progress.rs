//! How far a run has come.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::engine::Task;
use crate::error::{Error, Result};

/// How many running tasks are named.
const SHOWN: usize = 6;

pub enum Progress<'a> {
    Started(&'a Tally<'a>),
    Ended {
        task: &'a Task,
        succeeded: bool,
        took: Duration,
        tally: &'a Tally<'a>,
    },
    /// No task can start any more.
    Finished(&'a Tally<'a>),
    /// The run was dropped midway: by Ctrl-C, a lost lock or a deadline.
    Stopped(&'a Tally<'a>),
}

pub struct Tally<'a> {
    pub tasks: &'a [Task],
    pub running: BTreeMap<usize, Instant>,
    /// When each task ran, once it has ended.
    pub(super) spans: Vec<Option<Range<Instant>>>,
    pub done: usize,
    pub failures: Vec<Error>,
    finished: bool,
    report: &'a dyn Fn(Progress<'_>),
}

impl<'a> Tally<'a> {
    pub(super) fn new(tasks: &'a [Task], report: &'a dyn Fn(Progress<'_>)) -> Self {
        let (running, failures) = Default::default();
        let spans = vec![None; tasks.len()];
        Self { tasks, running, spans, done: 0, failures, finished: false, report }
    }

    pub(super) fn started(&mut self, at: usize) {
        self.running.insert(at, Instant::now());
        (self.report)(Progress::Started(self));
    }

    pub(super) fn ended(&mut self, at: usize, outcome: Result<()>) {
        let now = Instant::now();
        let began = self.running.remove(&at).unwrap_or(now);
        let took = now - began;
        self.spans[at] = Some(began..now);
        let succeeded = outcome.is_ok();
        self.done += usize::from(succeeded);
        self.failures.extend(outcome.err());
        (self.report)(Progress::Ended { task: &self.tasks[at], succeeded, took, tally: self });
    }

    /// The outcome of the whole run.
    pub(super) fn finish(mut self) -> Result<()> {
        self.finished = true;
        if self.done == self.tasks.len() {
            return Ok(());
        }
        let error = Error::all(self.failures.clone()).err().unwrap_or_else(|| {
            Error::new("the remaining changes wait for each other").hint("make them in two edits")
        });
        Err(error
            .detail(format!("state: {self}"))
            .hint("remove the cause and run the same command again; finished work is kept"))
    }

    pub fn some_running(&self) -> String {
        let shown = self.running.keys().take(SHOWN).map(|&at| self.tasks[at].key.to_string());
        let more = (self.running.len() > SHOWN).then(|| "...".to_owned());
        shown.chain(more).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Tally<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (done, total, failed) = (self.done, self.tasks.len(), self.failures.len());
        write!(out, "{done} of {total} steps done")?;
        if !self.running.is_empty() {
            write!(out, ", {} under way ({})", self.running.len(), self.some_running())?;
        }
        write!(out, ", {failed} failed, {} not started", total - done - failed - self.running.len())
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        let end = if self.finished { Progress::Finished(self) } else { Progress::Stopped(self) };
        (self.report)(end);
    }
}
