//! Putting off the tasks that cannot be undone, or that cost the most.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::engine::{Key, Plan, Task};

impl Plan {
    /// Nothing of this kind is touched until the cloud has accepted every new resource of the kinds
    /// that `counts`, so that a missing right shows first. A group's first slot stands for the others.
    pub fn hold_back(&mut self, kind: &str, counts: impl Fn(&str) -> bool) {
        let is_first = |key: &&Key| self.slots.get(key).is_none_or(|slot| slot.number == 1);
        let others = self.created().filter(|key| key.kind != kind && counts(key.kind));
        let firsts: Rc<[Key]> = others.filter(is_first).cloned().collect();
        for task in self.tasks.iter_mut().filter(|task| task.key.kind == kind) {
            task.after_accepted = Rc::clone(&firsts);
        }
    }

    /// Makes the `chosen` tasks wait for all else that the `goals` need, as far as that does not
    /// itself wait for one of them.
    pub fn postpone(&mut self, chosen: impl Fn(&Task) -> bool, goals: impl Fn(&Task) -> bool) {
        let tasks = &self.tasks;
        let mut followers = vec![Vec::new(); tasks.len()];
        for (at, task) in tasks.iter().enumerate() {
            task.after.iter().for_each(|&earlier| followers[earlier].push(at));
        }
        let chosen = Vec::from_iter((0..tasks.len()).filter(|&at| chosen(&tasks[at])));
        let needs = tasks.iter().filter(|task| goals(task)).flat_map(|task| &task.after);
        let needed = reachable(needs.copied().collect(), |at| &tasks[at].after);
        let first = &needed - &reachable(chosen.clone(), |at| &followers[at]);
        for at in chosen {
            let after = &mut self.tasks[at].after;
            *after =
                first.iter().chain(&*after).copied().collect::<BTreeSet<_>>().into_iter().collect();
        }
    }
}

/// The tasks in `open`, and all that `next` leads to from them.
fn reachable<'a>(mut open: Vec<usize>, next: impl Fn(usize) -> &'a [usize]) -> BTreeSet<usize> {
    let mut reached = BTreeSet::new();
    while let Some(at) = open.pop() {
        if reached.insert(at) {
            open.extend(next(at));
        }
    }
    reached
}
