//! How far a roll has come, and where its time went.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::text::rounded;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Phase {
    #[display("planning")]
    Planning,
    #[display("balancer and add-ons")]
    Shared,
    #[display("surge")]
    Surge,
    #[display("etcd")]
    Etcd,
    #[display("drain")]
    Drain,
    #[display("delete and create")]
    Rebuild,
    #[display("boot")]
    Boot,
    #[display("pauses")]
    Pause,
    #[display("validation")]
    Validation,
}

pub struct Timing {
    began: Instant,
    spent: RefCell<BTreeMap<Phase, Duration>>,
    due: Cell<u32>,
    replaced: Cell<u32>,
}

impl Timing {
    pub fn begin() -> Self {
        let (spent, due, replaced) = Default::default();
        Self { began: Instant::now(), spent, due, replaced }
    }

    /// `due` is how many servers this run replaces.
    pub fn expect(&self, due: u32) {
        self.due.set(due);
    }

    /// `work` is boxed at once, since a roll holds many such futures within each other.
    pub fn of<T>(&self, phase: Phase, work: impl Future<Output = T>) -> impl Future<Output = T> {
        let work = Box::pin(work);
        async move {
            let began = Instant::now();
            let outcome = work.await;
            *self.spent.borrow_mut().entry(phase).or_default() += began.elapsed();
            outcome
        }
    }

    /// Counts one more server as replaced. There is no line for the last.
    pub fn advance(&self) -> Option<String> {
        self.replaced.update(|count| count + 1);
        progress(self.replaced.get(), self.due.get(), self.began.elapsed())
    }

    /// There is none if no server was replaced.
    pub fn summary(&self) -> Option<String> {
        let count = self.replaced.get();
        (count > 0).then(|| summary(count, self.began.elapsed(), &self.spent.borrow()))
    }
}

fn progress(replaced: u32, due: u32, elapsed: Duration) -> Option<String> {
    let left = due.checked_sub(replaced).filter(|left| *left > 0)?;
    let estimate = rounded(elapsed.checked_div(replaced)? * left);
    Some(format!("Replaced {replaced} of {due} servers; about {estimate} left"))
}

fn summary(replaced: u32, elapsed: Duration, spent: &BTreeMap<Phase, Duration>) -> String {
    let phases = spent.iter().map(|(phase, time)| format!("{phase} {}", rounded(*time)));
    let (phases, elapsed) = (Vec::from_iter(phases).join(", "), rounded(elapsed));
    match replaced {
        1 => format!("Replaced 1 server in {elapsed}: {phases}"),
        _ => format!("Replaced {replaced} servers in {elapsed}. Summed over them: {phases}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_is_estimated_at_the_pace_so_far() {
        let line = |replaced| progress(replaced, 5, Duration::from_secs(100));
        assert_eq!(line(2).unwrap(), "Replaced 2 of 5 servers; about 2m 30s left");
        assert_eq!((line(0), line(5), line(6)), (None, None, None));
    }

    #[test]
    fn phases_are_listed_in_their_order() {
        let spent = [(Phase::Boot, 61_600), (Phase::Drain, 400)];
        let spent = spent.map(|(phase, millis)| (phase, Duration::from_millis(millis))).into();
        assert_eq!(
            summary(2, Duration::from_secs(3_700), &spent),
            "Replaced 2 servers in 1h 1m 40s. Summed over them: drain 0s, boot 1m 2s"
        );
    }
}
