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
pub use poll::Seen;
use progress::Progress;

use crate::error::Result;
use crate::plan::Task;

/// A failed task blocks only what depends on it; everything else is still done. When this is dropped
/// midway, nothing more is sent, and it says how far it got.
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
    loop {
        for at in ready.drain(..) {
            progress.started(at);
            running.push(async move { (at, task::run(&tasks[at], context).await) });
        }
        let Some((at, outcome)) = running.next().await else { break };
        for &follower in followers[at].iter().filter(|_| outcome.is_ok()) {
            waits_for[follower] -= 1;
            if waits_for[follower] == 0 {
                ready.push(follower);
            }
        }
        progress.ended(at, outcome);
    }
    let twins = task::remove_twins(context).await;
    progress.finish().and(twins)
}
