//! Whether this control plane's API server is ready, for the jobs that need it.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub struct ApiState {
    /// Whether it is ready, and how often it has become so.
    state: Mutex<(bool, u64)>,
    has_changed: Condvar,
}

impl ApiState {
    pub const fn new() -> Self {
        Self { state: Mutex::new((false, 0)), has_changed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, (bool, u64)> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_ready(&self) -> bool {
        self.lock().0
    }

    pub fn note(&self, is_ready: bool) {
        let mut state = self.lock();
        *state = (is_ready, state.1 + u64::from(is_ready && !state.0));
        self.has_changed.notify_all();
    }

    /// Ends early if the API server becomes ready.
    pub fn pause(&self, longest: Duration) {
        let state = self.lock();
        let count = state.1;
        drop(self.has_changed.wait_timeout_while(state, longest, |state| state.1 == count));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_ends_when_the_api_server_becomes_ready() {
        let state = ApiState::new();
        std::thread::scope(|scope| {
            let job = scope.spawn(|| state.pause(Duration::from_hours(1)));
            while !job.is_finished() {
                [false, true].into_iter().for_each(|is_ready| state.note(is_ready));
            }
        });
        assert!(state.is_ready());
    }
}
