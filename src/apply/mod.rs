//! Runs a plan's tasks. Each starts the moment its own dependencies have ended.

mod batch;
mod context;
mod poll;
mod progress;
mod task;

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

pub use batch::Batch;
pub use context::Context;
pub use poll::Seen;
use progress::Progress;

use crate::error::{Error, Result};
use crate::plan::Task;

/// How often the lease is checked while tasks only wait.
const LEASE_CHECK: Duration = Duration::from_secs(1);

/// A failed task blocks only what depends on it; everything else is still done.
pub async fn run(tasks: &[Task], context: &Context<'_>) -> Result<()> {
    let mut waits_for: Vec<usize> = tasks.iter().map(|task| task.after.len()).collect();
    let mut followers = vec![Vec::new(); tasks.len()];
    for (at, task) in tasks.iter().enumerate() {
        for &earlier in &task.after {
            followers[earlier].push(at);
        }
    }

    let mut ready: Vec<usize> = (0..tasks.len()).filter(|&at| waits_for[at] == 0).collect();
    let mut running = FuturesUnordered::new();
    let mut progress = Progress::new(tasks);
    let mut failures = Vec::new();
    let mut done = 0;
    loop {
        if let Err(lost) = context.check_lease() {
            failures.push(lost);
            break;
        }
        for at in ready.drain(..) {
            progress.started(at);
            running.push(async move { (at, task::run(&tasks[at], context).await) });
        }
        let Ok(next) = tokio::time::timeout(LEASE_CHECK, running.next()).await else { continue };
        let Some((at, outcome)) = next else { break };
        progress.ended(at, outcome.is_ok());
        match outcome {
            Ok(()) => {
                done += 1;
                for &follower in &followers[at] {
                    waits_for[follower] -= 1;
                    if waits_for[follower] == 0 {
                        ready.push(follower);
                    }
                }
            }
            Err(error) => failures.push(error),
        }
    }

    if done == tasks.len() {
        return Ok(());
    }
    let (total, failed) = (tasks.len(), failures.len());
    let blocked = total.saturating_sub(done + failed);
    let error = Error::all(failures).err().unwrap_or_else(|| {
        Error::new("the remaining changes wait for each other").hint("make them in two edits")
    });
    Err(error
        .detail(format!(
            "state: {done} of {total} steps done, {failed} failed, {blocked} not started"
        ))
        .hint("remove the cause and run the same command again; finished work is kept"))
}
