//! What the CLI's lock leaves the cluster free to do. The cluster never takes it: it writes a slot's
//! state and then reads the lock, while the CLI takes the lock and then lists the ports. So at least
//! one of them sees the other.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::Leader;
use super::sync::locked;
use crate::http::unless_status;
use crate::log::RetryLog;

/// A live holder rewrites the lock sooner than this.
const EXPIRY: Duration = Duration::from_secs(50);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permit {
    Everything,
    /// A command holds the lock, or the store is away. Drained pods may need room.
    Growth,
    Nothing,
}

impl Permit {
    /// Why something that it rules out has to wait.
    pub fn obstacle(self) -> &'static str {
        match self {
            Self::Nothing => "a kopstack command has stopped all work on workers",
            _ => "a kopstack command holds the cluster's lock, or the state store is out of reach",
        }
    }
}

/// The lock as it was last read.
pub struct LockWatch {
    /// Its content, and since when it has been the same.
    seen: Option<(Vec<u8>, Instant)>,
    /// When the last look began.
    looked_at: Option<Instant>,
    /// Whether the settings were read after the lock last changed.
    has_settings: bool,
    log: RetryLog,
}

impl Default for LockWatch {
    fn default() -> Self {
        let log = RetryLog::new("read the cluster's lock and settings");
        Self { seen: None, looked_at: None, has_settings: false, log }
    }
}

impl LockWatch {
    fn see(&mut self, content: Option<Vec<u8>>, now: Instant) {
        if self.seen.as_ref().map(|(seen, _)| seen) != content.as_ref() {
            (self.seen, self.has_settings) = (content.map(|it| (it, now)), false);
        }
    }

    fn permit(&self, now: Instant) -> Permit {
        match &self.seen {
            Some((content, since)) if now.saturating_duration_since(*since) < EXPIRY => {
                let lock: Value = serde_json::from_slice(content).unwrap_or_default();
                if lock["data"]["freezesWorkers"] == true {
                    Permit::Nothing
                } else {
                    Permit::Growth
                }
            }
            _ => Permit::Everything,
        }
    }
}

impl Leader {
    /// Reads the lock and then the settings: an update publishes before it lets go of the lock.
    pub fn permit(&self) -> Permit {
        let asked = Instant::now();
        let mut watch = locked(&self.lock);
        // Threads that ask at the same time share one look.
        if !(watch.has_settings && watch.looked_at.is_some_and(|it| it > asked)) {
            watch.has_settings = false;
            self.look_at_lock(&mut watch);
        }
        self.view().permit
    }

    /// Looks often only while it matters, since each look is a request to the cloud.
    pub(super) fn watch_lock(&self) {
        let mut watch = locked(&self.lock);
        let view = self.view();
        let is_at_rest = view.permit == Permit::Everything && view.in_flux().next().is_none();
        let pause = Duration::from_secs(if is_at_rest { 30 } else { 3 });
        if watch.looked_at.is_none_or(|it| it.elapsed() >= pause) {
            self.look_at_lock(&mut watch);
        }
    }

    fn look_at_lock(&self, watch: &mut LockWatch) {
        let (started, store) = (Instant::now(), &self.shared.store);
        let mut look = || {
            store.follow_rotation()?;
            watch.see(unless_status(404, store.read(&self.workers().lock_path))?, Instant::now());
            if !watch.has_settings {
                let fetched = self.shared.latest.fetch(store, &self.config.store.published_path);
                watch.has_settings = unless_status(404, fetched)?.is_some();
            }
            Ok(watch.has_settings)
        };
        let outcome = look();
        let is_wanted = self.follow_settings();
        let permit = match (watch.log.report(outcome), watch.permit(started)) {
            // Without settings the cluster has been deleted.
            (Some(false), _) | (_, Permit::Nothing) => Permit::Nothing,
            _ if !is_wanted => Permit::Nothing,
            (Some(true), permit) => permit,
            (None, _) => Permit::Growth,
        };
        watch.looked_at = Some(started);
        self.edit(|view| view.permit = permit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_counts_until_it_has_stood_still_for_long_enough() {
        let (mut watch, start) = (LockWatch::default(), Instant::now());
        let frozen = r#"{"data": {"freezesWorkers": true}}"#;
        for (second, content, permit) in [
            (0, None, Permit::Everything),
            (1, Some(r#"{"data": {"renewals": 0}}"#), Permit::Growth),
            (40, Some(r#"{"data": {"renewals": 1}}"#), Permit::Growth),
            (89, Some(r#"{"data": {"renewals": 1}}"#), Permit::Growth),
            (90, Some(r#"{"data": {"renewals": 1}}"#), Permit::Everything),
            (91, Some("damaged"), Permit::Growth),
            (92, Some(frozen), Permit::Nothing),
            (142, Some(frozen), Permit::Everything),
        ] {
            let now = start + Duration::from_secs(second);
            watch.see(content.map(Into::into), now);
            assert_eq!(watch.permit(now), permit, "at {second} s");
        }
    }
}
