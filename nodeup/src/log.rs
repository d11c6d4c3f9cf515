//! One line per event on stderr, which systemd copies to the journal and the console.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

/// How long a job that has succeeded before may fail until that is logged.
const QUIET_PERIOD: Duration = Duration::from_secs(60);
/// An error whose text keeps changing gets no more lines than one in this time.
const PAUSE: Duration = Duration::from_secs(30);
/// An unchanged error is logged again, so that it stays near the end of the console.
const REMINDER: Duration = Duration::from_mins(10);

pub fn info(message: impl Display) {
    let line = nodeup_bundle::without_logins(&format!("{message}\n"));
    // With stderr gone there is nowhere left to complain.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Logs a message only the first time, for a step that is retried.
pub fn once(message: impl Display) {
    static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if LOGGED.lock().unwrap_or_else(PoisonError::into_inner).insert(message.to_string()) {
        info(message);
    }
}

pub fn warn(message: impl Display) {
    once(format_args!("warning: {}", one_line(message)));
}

pub fn error(error: &anyhow::Error) {
    info(format_args!("error: {}", one_line(error)));
}

fn one_line(message: impl Display) -> String {
    Vec::from_iter(format!("{message:#}").split_whitespace()).join(" ")
}

/// An error that waiting does not cure, so that it is shown at once.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Permanent(pub String);

/// Reports the failures of a repeated job, once they have lasted unusually long.
pub struct RetryLog {
    job: String,
    quiet_period: Duration,
    failing_since: Option<Instant>,
    logged: Option<(String, Instant)>,
}

impl RetryLog {
    pub fn new(job: impl Into<String>) -> Self {
        Self { job: job.into(), quiet_period: QUIET_PERIOD, failing_since: None, logged: None }
    }

    /// How long the wait for the first success may take on a healthy server.
    pub fn expecting(self, quiet_period: Duration) -> Self {
        Self { quiet_period, ..self }
    }

    pub fn report<T>(&mut self, outcome: Result<T>) -> Option<T> {
        if let Some(line) = self.line(outcome.as_ref().err(), Instant::now()) {
            info(line);
        }
        outcome.ok()
    }

    fn line(&mut self, error: Option<&anyhow::Error>, now: Instant) -> Option<String> {
        let Some(error) = error else {
            (self.failing_since, self.quiet_period) = (None, self.quiet_period.min(QUIET_PERIOD));
            return self.logged.take().map(|_| format!("now able to {}", self.job));
        };
        let waited = now - *self.failing_since.get_or_insert(now);
        let line = match error.downcast_ref::<Permanent>() {
            Some(_) => format!("error: {}", one_line(error)),
            None if waited < self.quiet_period => return None,
            None => format!("waiting to {}: {}", self.job, one_line(error)),
        };
        let is_due = self.logged.as_ref().is_none_or(|(logged, when)| {
            now - *when >= if *logged == line { REMINDER } else { PAUSE }
        });
        is_due.then(|| self.logged.insert((line, now)).0.clone())
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    /// An empty text is a success.
    fn lines(outcomes: &[(u64, &str)]) -> Vec<(u64, String)> {
        let (mut job, start) =
            (RetryLog::new("join").expecting(Duration::from_mins(5)), Instant::now());
        let lines = outcomes.iter().filter_map(|(second, text)| {
            let error = match *text {
                "" => None,
                "expired" => Some(Permanent(text.to_string()).into()),
                _ => Some(anyhow!(text.to_string())),
            };
            Some((*second, job.line(error.as_ref(), start + Duration::from_secs(*second))?))
        });
        lines.collect()
    }

    #[test]
    fn a_usual_wait_and_a_short_outage_are_silent() {
        assert_eq!(
            lines(&[(0, "a"), (299, "b"), (300, ""), (400, "a"), (450, "a"), (455, "")]),
            []
        );
    }

    #[test]
    fn a_long_wait_is_shown_sparingly_and_so_is_its_end() {
        let outcomes =
            [(0, "a"), (300, "a"), (305, "b"), (330, "b\nc"), (900, "b\nc"), (930, "b\nc")];
        let outcomes = [&outcomes[..], &[(935, ""), (940, "d"), (1000, "d")]].concat();
        let expected = [
            (300, "waiting to join: a"),
            (330, "waiting to join: b c"),
            (930, "waiting to join: b c"),
            (935, "now able to join"),
            (1000, "waiting to join: d"),
        ];
        assert_eq!(lines(&outcomes), expected.map(|(second, line)| (second, line.into())));
    }

    #[test]
    fn what_waiting_cannot_cure_is_shown_at_once() {
        assert_eq!(lines(&[(0, "expired"), (5, "expired")]), [(0, "error: expired".into())]);
    }
}
