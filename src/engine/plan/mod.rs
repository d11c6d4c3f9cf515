//! The difference between what the spec asks for and what the cloud holds, as a task graph.
//!
//! Planning is pure and names no particular kind of resource. Preview and apply share its result.

mod blueprint;
mod compare;
mod diff;
mod postpone;
mod reason;
mod removal;
mod schedule;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub use blueprint::{Blueprint, Key, Known, Outputs, Ref};
pub use diff::{Diff, Differences, Effect, FieldChange};
pub use reason::History;

use super::{Desired, Observed};
use crate::error::Error;
use crate::spec::SlotId;
use compare::Comparison;
use removal::Removals;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
    /// Deleted once a server has been drained, after the plan's tasks.
    Drain,
    /// Differs from the spec, but only a rolling update may replace it.
    Outdated,
    /// No longer wanted, but may not go yet.
    Surplus,
}

impl Action {
    pub const ALL: [Self; 7] = {
        use Action::*;
        [Create, Update, Replace, Delete, Drain, Outdated, Surplus]
    };

    /// In text and in JSON, where it is part of the format.
    pub fn word(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Replace => "replace",
            Self::Delete => "delete",
            Self::Drain => "drain",
            Self::Outdated => "outdated",
            Self::Surplus => "surplus",
        }
    }

    /// Whether this is only reported, and left for another command.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Outdated | Self::Surplus)
    }
}

/// One line of the diff.
#[derive(Clone, Debug)]
pub struct Change {
    pub action: Action,
    pub key: Key,
    pub reason: String,
    pub fields: Vec<FieldChange>,
    /// What users of the cluster will notice.
    pub disruptions: Vec<String>,
}

#[derive(Clone)]
pub enum Step {
    Create(Rc<dyn Desired>),
    Update(Rc<dyn Desired>, Observed),
    Delete(Observed),
}

impl Step {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Update(..) => "update",
            Self::Delete(_) => "delete",
        }
    }
}

#[derive(Clone)]
pub struct Task {
    pub key: Key,
    pub step: Step,
    /// The tasks that must have succeeded first, by position.
    pub after: Vec<usize>,
    /// The resources whose creation the cloud must have accepted first, if the plan has it.
    pub after_accepted: Rc<[Key]>,
}

#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub tasks: Vec<Task>,
    pub unchanged: usize,
    /// What is surplus, but may go only after a drain.
    pub undrained: Vec<Observed>,
    /// The ids and addresses that are known before anything is applied.
    pub known: Known,
    /// Changes that must not be made. A plan with any is never applied.
    pub refusals: Vec<Error>,
    /// The slot of each resource, wanted or found, that is part of one.
    pub slots: HashMap<Key, SlotId>,
}

impl Plan {
    /// Makes the cloud match the blueprint.
    pub fn update(blueprint: &Blueprint, observed: &[Observed], history: History<'_>) -> Self {
        let (comparisons, known) = compare::all(blueprint, observed);
        let removals = Removals::for_update(&comparisons, observed);
        let refusals = comparisons.iter().flat_map(Comparison::refusals);
        let refusals = refusals.chain(removals.refusals(&comparisons)).collect();

        let mut changes = reason::explain(&comparisons, observed, history);
        changes.extend(removals.changes());
        let untouched =
            |comparison: &&Comparison| comparison.found.is_some() && comparison.fields.is_empty();
        let unchanged = comparisons.iter().filter(untouched).count();
        let (tasks, undrained) = (schedule::tasks(&comparisons, &removals), removals.undrained());
        let found = observed.iter().filter_map(|item| Some((item.key.clone(), item.slot.clone()?)));
        let slots = found.chain(blueprint.slots.iter().cloned()).collect();
        Self { changes, tasks, unchanged, undrained, known, refusals, slots }
    }

    /// Deletes all of it, each resource after whatever uses it.
    pub fn teardown(observed: &[Observed]) -> Self {
        let removals = Removals::of_everything(observed);
        let tasks = schedule::tasks(&[], &removals);
        Self { changes: removals.changes(), tasks, ..Self::default() }
    }

    /// Keeps only the chosen resources and what their tasks depend on.
    pub fn restrict(&mut self, chosen: impl Fn(&Key, Option<&SlotId>) -> bool) {
        let keys = self.changes.iter().map(|change| change.key.clone());
        let mut kept: HashSet<Key> = keys.filter(|key| chosen(key, self.slots.get(key))).collect();
        loop {
            let tasks = self.tasks.iter().filter(|task| kept.contains(&task.key));
            let needed = tasks.flat_map(|task| &task.after).map(|&at| &self.tasks[at].key);
            let more: Vec<Key> = needed.filter(|key| !kept.contains(key)).cloned().collect();
            if more.is_empty() {
                break;
            }
            kept.extend(more);
        }
        let stays = self.tasks.iter().map(|task| usize::from(kept.contains(&task.key)));
        let moved: Vec<usize> =
            stays.scan(0, |next, stays| Some(std::mem::replace(next, *next + stays))).collect();
        self.changes.retain(|change| kept.contains(&change.key));
        self.tasks.retain(|task| kept.contains(&task.key));
        self.undrained.retain(|item| kept.contains(&item.key));
        for earlier in self.tasks.iter_mut().flat_map(|task| &mut task.after) {
            *earlier = moved[*earlier];
        }
    }

    pub fn count(&self, action: Action) -> usize {
        self.changes.iter().filter(|change| change.action == action).count()
    }

    pub fn deleted(&self) -> impl Iterator<Item = &Observed> {
        self.tasks.iter().filter_map(|task| match &task.step {
            Step::Delete(found) => Some(found),
            Step::Create(_) | Step::Update(..) => None,
        })
    }

    /// What is deleted once the surplus servers have been drained.
    pub fn after_drain(&self) -> impl Iterator<Item = &Key> {
        self.changes.iter().filter(|it| it.action == Action::Drain).map(|change| &change.key)
    }

    pub fn created(&self) -> impl Iterator<Item = &Key> {
        self.tasks.iter().filter(|task| matches!(task.step, Step::Create(_))).map(|task| &task.key)
    }
}
