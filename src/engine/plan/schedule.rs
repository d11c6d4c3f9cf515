//! Turns comparisons and removals into tasks, each waiting only for what it really needs.

use std::collections::HashMap;
use std::rc::Rc;

use super::compare::Comparison;
use super::removal::Removals;
use crate::engine::{Key, Step, Task};

pub fn tasks(comparisons: &[Comparison], removals: &Removals<'_>) -> Vec<Task> {
    let observed = removals.observed;
    let doomed: Vec<usize> = (0..observed.len()).filter(|&at| removals.goes(at)).collect();
    let deletion_of: HashMap<usize, usize> =
        doomed.iter().enumerate().map(|(task, &at)| (at, task)).collect();
    let mut tasks: Vec<Task> = doomed
        .iter()
        .map(|&at| Task {
            key: observed[at].key.clone(),
            step: Step::Delete(observed[at].clone()),
            after: Vec::new(),
            after_accepted: Rc::default(),
        })
        .collect();

    let mut work_on: HashMap<&Key, usize> = HashMap::new();
    let mut update_of: HashMap<usize, usize> = HashMap::new();
    for comparison in comparisons.iter().filter(|comparison| comparison.action().is_some()) {
        let needs = comparison.desired.needs();
        let mut after: Vec<usize> =
            needs.iter().filter_map(|key| work_on.get(key)).copied().collect();
        let desired = Rc::clone(&comparison.desired);
        let step = match comparison.found {
            Some(at) if !comparison.is_new() => {
                update_of.insert(at, tasks.len());
                Step::Update(desired, observed[at].clone())
            }
            _ => {
                after.extend(
                    removals.obstacles(comparison).iter().filter_map(|at| deletion_of.get(at)),
                );
                Step::Create(desired)
            }
        };
        work_on.insert(&comparison.key, tasks.len());
        let (key, after_accepted) = (comparison.key.clone(), Rc::default());
        tasks.push(Task { key, step, after, after_accepted });
    }

    for (task, &at) in doomed.iter().enumerate() {
        for user in removals.users_of(at) {
            // A user that moves to the replacement waits for it, so waiting for that user would be
            // a cycle.
            let release = update_of.get(user).filter(|_| !removals.is_replaced(at));
            tasks[task].after.extend(deletion_of.get(user).or(release));
        }
    }
    tasks
}
