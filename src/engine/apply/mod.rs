//! Runs a plan's tasks. Each starts the moment its own dependencies have ended.

mod batch;
mod context;
mod poll;
mod progress;
mod task;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

pub use batch::Batch;
pub use context::Context;
pub use poll::Readiness;
pub use progress::{Progress, Tally};

use super::Task;
use crate::error::Result;

/// A failed task blocks only what depends on it; everything else is still done. When this is dropped
/// midway, nothing more is sent, and it reports how far it got.
pub async fn run(
    tasks: &[Task],
    context: &Context<'_>,
    report: &dyn Fn(Progress<'_>),
) -> Result<()> {
    let mut waits_for: Vec<usize> = tasks.iter().map(|task| task.after.len()).collect();
    let mut followers = vec![Vec::new(); tasks.len()];
    for (at, task) in tasks.iter().enumerate() {
        for &earlier in &task.after {
            followers[earlier].push(at);
        }
    }

    let mut ready: Vec<usize> = (0..tasks.len()).filter(|&at| waits_for[at] == 0).collect();
    let mut running = FuturesUnordered::new();
    let mut tally = Tally::new(tasks, report);
    loop {
        for at in ready.drain(..) {
            tally.started(at);
            running.push(async move { (at, task::run(&tasks[at], context).await) });
        }
        let Some((at, outcome)) = running.next().await else { break };
        for &follower in followers[at].iter().filter(|_| outcome.is_ok()) {
            waits_for[follower] -= 1;
            if waits_for[follower] == 0 {
                ready.push(follower);
            }
        }
        tally.ended(at, outcome);
    }
    let duplicates = task::remove_duplicates(context).await;
    tally.finish().and(duplicates)
}
