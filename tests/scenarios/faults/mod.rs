//! Faults at any request, rival runs, and damaged state. docs/contributing/testing.md says what they prove.

mod builds;
mod census;
mod damage;
mod hangup;
mod lab;
mod life;
pub mod listings;
mod locking;
pub mod proxy;
mod rolls;
pub mod s3;
mod stories;
mod strike;
mod sweep;
mod transitions;
mod unlisted;

use std::sync::Mutex;

/// A number from the environment, for those who want more than `cargo test` has time for.
pub fn setting(name: &str, usual: usize) -> usize {
    std::env::var(name)
        .map_or(usual, |text| text.parse().unwrap_or_else(|_| panic!("{name}={text}")))
}

/// Works through all `cases`, several at once because they mostly wait, and then fails if any did.
pub fn check_each<T: Send>(cases: Vec<T>, check: impl Fn(T) + Sync) {
    let (total, queue, failed) = (cases.len(), Mutex::new(cases.into_iter()), Mutex::new(0));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..setting("FAULT_JOBS", 8) {
            scope.spawn(|| {
                while let Some(case) = next() {
                    let outcome =
                        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(case)));
                    *failed.lock().unwrap() += usize::from(outcome.is_err());
                }
            });
        }
    });
    assert_eq!(failed.into_inner().unwrap(), 0, "of {total} failed; see above");
}

/// Sends a signal, named as `kill` names it, to a command that the caller has yet to wait for.
fn signal(process: u32, name: &str) {
    let kill = format!("kill -{name} {process}");
    std::process::Command::new("sh").args(["-c", &kill]).output().unwrap();
}
