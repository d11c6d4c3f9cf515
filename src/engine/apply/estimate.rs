//! How long the rest of a run will take, and where the time of a finished one went.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::Tally;
use crate::engine::{Step, Task};

/// A delete, or an update in place, of a kind that this run has not yet seen one of.
const USUAL_CHANGE: Duration = Duration::from_secs(3);

fn sort_of(task: &Task) -> (&'static str, &'static str) {
    (task.step.verb(), task.key.kind)
}

impl Tally<'_> {
    /// The longest chain of what is left. A task takes as long as its like have in this run, or
    /// else as long as is usual for its kind.
    pub fn estimate(&self, now: Instant) -> Duration {
        let mut seen: HashMap<_, (Duration, u32)> = HashMap::new();
        for (task, span) in self.tasks.iter().zip(&self.spans) {
            if let Some(span) = span {
                let (sum, count) = seen.entry(sort_of(task)).or_default();
                (*sum, *count) = (*sum + (span.end - span.start), *count + 1);
            }
        }
        let left = |at: usize| {
            let task = &self.tasks[at];
            let whole = match (seen.get(&sort_of(task)), &task.step) {
                _ if self.spans[at].is_some() => Duration::ZERO,
                (Some((sum, count)), _) => *sum / *count,
                (None, Step::Create(desired)) => desired.kind().usual_time,
                (None, _) => USUAL_CHANGE,
            };
            whole
                .saturating_sub(self.running.get(&at).map(|began| now - *began).unwrap_or_default())
        };
        let mut ends = vec![None; self.tasks.len()];
        (0..self.tasks.len()).map(|at| self.end_of(at, &left, &mut ends)).max().unwrap_or_default()
    }

    fn end_of(
        &self,
        at: usize,
        left: &impl Fn(usize) -> Duration,
        ends: &mut [Option<Duration>],
    ) -> Duration {
        if let Some(end) = ends[at] {
            return end;
        }
        // Tasks that wait for each other must not keep this from ending.
        ends[at] = Some(Duration::ZERO);
        let start = self.tasks[at].after.iter().map(|&it| self.end_of(it, left, ends)).max();
        *ends[at].insert(start.unwrap_or_default() + left(at))
    }

    /// The task that ended last, and before it those that it waited for longest, each with its time.
    pub fn longest_chain(&self) -> Vec<(&Task, Duration)> {
        let last_before = |limit: Option<Instant>| {
            let ended = self.tasks.iter().zip(&self.spans);
            let ended = ended.filter_map(|(task, span)| Some((task, span.as_ref()?)));
            let is_earlier = |end| limit.is_none_or(|limit| end < limit);
            ended.filter(|(_, span)| is_earlier(span.end)).max_by_key(|(_, span)| span.end)
        };
        let back =
            std::iter::successors(last_before(None), |(_, span)| last_before(Some(span.start)));
        let mut chain = Vec::from_iter(back.map(|(task, span)| (task, span.end - span.start)));
        chain.reverse();
        chain
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Found, Observed};

    /// Each deletes something of its kind, after the tasks at those positions.
    fn tasks(all: &[(&'static str, &[usize])]) -> Vec<Task> {
        let task = |&(kind, after): &(_, &[usize])| {
            let found = Found::new("it", "1", ());
            let item = Observed::unmarked(kind, found, |_, _| Box::pin(async { Ok(()) }));
            let (key, after, after_accepted) = (item.key.clone(), after.into(), [].into());
            Task { key, step: Step::Delete(item), after, after_accepted }
        };
        all.iter().map(task).collect()
    }

    #[test]
    fn the_rest_is_its_longest_chain_at_the_pace_of_this_run() {
        let tasks = tasks(&[("port", &[2]), ("server", &[]), ("server", &[]), ("key", &[])]);
        let (mut tally, start) = (Tally::new(&tasks, &|_| {}), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        assert_eq!(tally.estimate(start), USUAL_CHANGE * 2);
        (tally.spans[1], tally.running) = (Some(at(0)..at(20)), [(2, at(15))].into());
        assert_eq!(tally.estimate(at(20)), Duration::from_secs(15) + USUAL_CHANGE);
        assert_eq!(tally.estimate(at(99)), USUAL_CHANGE);
    }

    #[test]
    fn the_time_went_to_what_the_last_task_waited_for() {
        let tasks = tasks(&[("port", &[1, 2]), ("server", &[]), ("balancer", &[]), ("key", &[])]);
        let (mut tally, start) = (Tally::new(&tasks, &|_| {}), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        tally.spans = [(31, 33), (0, 20), (0, 30), (0, 1)].map(|(a, b)| Some(at(a)..at(b))).into();
        let chain =
            tally.longest_chain().into_iter().map(|(it, took)| (it.key.kind, took.as_secs()));
        assert_eq!(Vec::from_iter(chain), [("balancer", 30), ("port", 2)]);
    }
}
