//! One line per event on stderr, which systemd copies to the journal and the console.

use std::fmt::Display;
use std::io::Write;

use anyhow::Result;

pub fn info(message: impl Display) {
    // With stderr gone there is nowhere left to complain.
    let _ = std::io::stderr().write_all(format!("{message}\n").as_bytes());
}

pub fn error(error: &anyhow::Error) {
    info(format_args!("error: {error:#}"));
}

/// Reports the outcomes of a repeated job, but only when they change.
pub struct Repeated {
    job: &'static str,
    last_error: Option<String>,
}

impl Repeated {
    pub fn new(job: &'static str) -> Self {
        Self { job, last_error: None }
    }

    pub fn report<T>(&mut self, outcome: Result<T>) -> Option<T> {
        let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        if error != self.last_error {
            match &error {
                Some(error) => info(format_args!("waiting to {}: {error}", self.job)),
                None => info(format_args!("now able to {}", self.job)),
            }
            self.last_error = error;
        }
        outcome.ok()
    }
}
