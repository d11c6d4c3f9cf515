//! Runs a plan's tasks. Each starts the moment its own dependencies have ended.

mod batch;
mod context;
mod estimate;
mod poll;
mod progress;
mod task;

use std::collections::HashMap;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

pub use batch::Batch;
pub use context::Context;
pub use poll::Readiness;
pub use progress::{Progress, Tally};

use super::{Key, Step, Task};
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
    let creates = tasks.iter().filter(|task| matches!(task.step, Step::Create(_)));
    let mut held: HashMap<&Key, Vec<usize>> = creates.map(|it| (&it.key, Vec::new())).collect();
    for (at, task) in tasks.iter().enumerate() {
        task.after.iter().for_each(|&earlier| followers[earlier].push(at));
        for key in task.after_accepted.iter() {
            if let Some(held) = held.get_mut(key) {
                held.push(at);
                waits_for[at] += 1;
            }
        }
    }

    let mut ready: Vec<usize> = (0..tasks.len()).filter(|&at| waits_for[at] == 0).collect();
    let mut running = FuturesUnordered::new();
    let mut tally = Tally::new(tasks, report);
    let only_deletes = tasks.iter().all(|task| matches!(task.step, Step::Delete(_)));
    loop {
        for at in ready.drain(..) {
            tally.started(at);
            running.push(async move { (at, task::run(&tasks[at], context).await) });
        }
        if only_deletes {
            context.shared::<poll::Teardown>().0.set(running.len());
        }
        let released: Vec<usize> = tokio::select! {
            keys = context.newly_accepted() => {
                keys.iter().filter_map(|key| held.remove(key)).flatten().collect()
            }
            ended = running.next() => {
                let Some((at, outcome)) = ended else { break };
                let mut released = Vec::new();
                if outcome.is_ok() {
                    released.append(&mut followers[at]);
                    if matches!(tasks[at].step, Step::Create(_)) {
                        released.extend(held.remove(&tasks[at].key).into_iter().flatten());
                    }
                }
                tally.ended(at, outcome);
                released
            }
        };
        for follower in released {
            waits_for[follower] -= 1;
            if waits_for[follower] == 0 {
                ready.push(follower);
            }
        }
    }
    let duplicates = task::remove_duplicates(context).await;
    tally.finish().and(duplicates)
}
