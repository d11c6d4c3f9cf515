//! The time for which one control plane holds the Lease.

use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::cloud::NotSent;
use super::sync::locked;

pub const LEASE: &str = "kopstack-workers";
/// Others take over 50 s after a renewal. The gap lets the last requests end.
const TRUST_FOR: Duration = Duration::from_secs(30);

pub struct Term {
    /// When the last renewal began. The end is final.
    renewed: Mutex<Option<Instant>>,
    ended: Condvar,
}

impl Term {
    pub fn new(renewed: Instant) -> Self {
        Self { renewed: Mutex::new(Some(renewed)), ended: Condvar::new() }
    }

    pub fn lasts(&self) -> bool {
        let mut renewed = locked(&self.renewed);
        renewed.take_if(|it| it.elapsed() > TRUST_FOR);
        renewed.is_some()
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.lasts(), NotSent(format!("this control plane has lost the Lease {LEASE}")));
        Ok(())
    }

    /// `None` ends it.
    pub fn record(&self, renewal: Option<Instant>) {
        if self.lasts() {
            let mut renewed = locked(&self.renewed);
            *renewed = renewed.and(renewal);
        }
        self.ended.notify_all();
    }

    /// Returns whether it still lasts.
    pub fn sleep(&self, pause: Duration) -> bool {
        drop(self.ended.wait_timeout_while(locked(&self.renewed), pause, |it| it.is_some()));
        self.lasts()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_renewal_does_not_revive_it() {
        let term = Term::new(Instant::now());
        assert!(term.check().is_ok());
        term.record(Instant::now().checked_sub(TRUST_FOR * 2));
        term.record(Some(Instant::now()));
        assert!(term.check().is_err());
    }
}
