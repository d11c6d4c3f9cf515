//! What the leader's threads share.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

/// How many requests to the cloud may be under way for slots.
pub const AT_ONCE: usize = 64;

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `job` for all items at once, and returns the outcomes in their order.
pub fn for_all<I: Sync, T: Send>(items: &[I], job: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let run = |some: &[I]| {
        thread::scope(|scope| {
            let threads = Vec::from_iter(some.iter().map(|item| scope.spawn(|| job(item))));
            Vec::from_iter(threads.into_iter().filter_map(|thread| thread.join().ok()))
        })
    };
    items.chunks(AT_ONCE).flat_map(run).collect()
}

/// Lets one thread at a time work on a slot.
#[derive(Default)]
pub struct Turns {
    taken: Mutex<BTreeSet<String>>,
    freed: Condvar,
}

pub struct Turn<'a>(&'a Turns, String);

impl Turns {
    pub fn take(&self, slot: &str) -> Turn<'_> {
        let taken = self.freed.wait_while(locked(&self.taken), |taken| taken.contains(slot));
        taken.unwrap_or_else(PoisonError::into_inner).insert(slot.into());
        Turn(self, slot.into())
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        locked(&self.0.taken).remove(&self.1);
        self.0.freed.notify_all();
    }
}
