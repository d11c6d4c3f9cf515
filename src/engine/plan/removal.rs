//! Decides what goes, and what has to stay because something that stays still uses it.

use std::collections::HashMap;

use super::compare::Comparison;
use crate::engine::{Action, Change, Key, Observed, Removal};
use crate::error::Error;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Stays,
    Replaced,
    Surplus,
    Duplicate,
}

pub struct Removals<'a> {
    pub observed: &'a [Observed],
    fates: Vec<Fate>,
    /// For each resource that should go but cannot, the resource that holds it back in the end.
    held_by: HashMap<usize, usize>,
    users: HashMap<&'a str, Vec<usize>>,
    teardown: bool,
}

impl<'a> Removals<'a> {
    pub fn of_everything(observed: &'a [Observed]) -> Self {
        let mut users: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, item) in observed.iter().enumerate() {
            for id in &item.uses {
                users.entry(id).or_default().push(at);
            }
        }
        let fates = vec![Fate::Surplus; observed.len()];
        Self { observed, fates, held_by: HashMap::new(), users, teardown: true }
    }

    pub fn for_update(comparisons: &[Comparison], observed: &'a [Observed]) -> Self {
        let mut removals = Self { teardown: false, ..Self::of_everything(observed) };
        let wanted: HashMap<&Key, &Comparison> =
            comparisons.iter().map(|comparison| (&comparison.key, comparison)).collect();
        for (at, item) in observed.iter().enumerate() {
            removals.fates[at] = match wanted.get(&item.key) {
                _ if item.is_left_alone => Fate::Stays,
                None => Fate::Surplus,
                Some(comparison) if comparison.found != Some(at) => Fate::Duplicate,
                Some(comparison) if comparison.is_new() => Fate::Replaced,
                Some(_) => Fate::Stays,
            };
            let unwanted = matches!(removals.fates[at], Fate::Surplus | Fate::Duplicate);
            if unwanted && item.removal == Removal::AfterDrain {
                removals.held_by.insert(at, at);
            }
        }
        removals.hold_what_is_used(&wanted);
        removals
    }

    fn hold_what_is_used(&mut self, wanted: &HashMap<&Key, &Comparison>) {
        let positions: HashMap<&String, usize> =
            self.observed.iter().enumerate().map(|(at, item)| (&item.id, at)).collect();
        loop {
            let newly_held: Vec<(usize, usize)> = (0..self.observed.len())
                .filter(|&at| self.goes(at))
                .filter_map(|at| {
                    let item = &self.observed[at];
                    let keeps_using = |&user: &usize| {
                        let comparison = wanted.get(&self.observed[user].key);
                        let released = comparison.is_some_and(|it| it.released.contains(&item.id));
                        (self.fates[user] == Fate::Stays && !released).then_some(user)
                    };
                    let whole = item.part_of.as_ref().and_then(|id| positions.get(id));
                    let mut tied = self.users_of(at).iter().chain(whole);
                    let holder = tied.find_map(|other| self.held_by.get(other).copied());
                    Some((at, holder.or_else(|| self.users_of(at).iter().find_map(keeps_using))?))
                })
                .collect();
            if newly_held.is_empty() {
                return;
            }
            self.held_by.extend(newly_held);
        }
    }

    pub fn users_of(&self, at: usize) -> &[usize] {
        self.users.get(self.observed[at].id.as_str()).map_or(&[], Vec::as_slice)
    }

    /// Whether this run deletes it.
    pub fn goes(&self, at: usize) -> bool {
        self.fates[at] != Fate::Stays
            && !self.held_by.contains_key(&at)
            && self.observed[at].removal != Removal::Implied
    }

    pub fn is_replaced(&self, at: usize) -> bool {
        self.fates[at] == Fate::Replaced
    }

    /// What must be gone before this can be created: its predecessor, and whatever is in its way.
    pub fn obstacles(&self, comparison: &Comparison) -> Vec<usize> {
        let exclusive = comparison.desired.kind().exclusive;
        let others = (0..self.observed.len()).take_while(|_| exclusive).filter(|&at| {
            self.fates[at] != Fate::Stays && comparison.desired.collides_with(&self.observed[at])
        });
        comparison.found.into_iter().chain(others).collect()
    }

    pub fn refusals(&self, comparisons: &[Comparison]) -> Vec<Error> {
        let mut refusals = Vec::new();
        for comparison in comparisons.iter().filter(|comparison| comparison.is_new()) {
            for at in self.obstacles(comparison) {
                let Some(&holder) = self.held_by.get(&at) else { continue };
                let (old, holder) = (&self.observed[at].key, &self.observed[holder].key);
                let fields = comparison.fields.iter().map(|field| field.field.as_str());
                let error = if comparison.found == Some(at) {
                    let fields = fields.collect::<Vec<_>>().join(" and ");
                    Error::new(format!("cannot replace {old} to change its {fields}"))
                } else {
                    Error::new(format!("cannot create {}: {old} is in its way", comparison.key))
                };
                refusals.push(error.detail(format!("{holder} still depends on {old}")).hint(
                    "put the earlier value back with `kopstack edit`, or add the new beside the old",
                ));
            }
        }
        for (at, item) in self.observed.iter().enumerate() {
            if let (Removal::OnlyWithCluster(why), Fate::Surplus | Fate::Duplicate) =
                (item.removal, self.fates[at])
            {
                refusals.push(
                    Error::new(format!("will not delete {} ({})", item.key, item.id))
                        .detail(format!("it is {}, but {why}", self.why_unwanted(at)))
                        .hint("put it back with `kopstack edit`, or delete it by hand if you are sure"),
                );
            }
        }
        refusals
    }

    fn awaits_drain(&self, at: usize) -> bool {
        self.held_by.get(&at) == Some(&at)
    }

    pub fn undrained(&self) -> Vec<Observed> {
        let all = self.observed.iter().enumerate();
        all.filter(|(at, _)| self.awaits_drain(*at)).map(|(_, item)| item.clone()).collect()
    }

    fn why_unwanted(&self, at: usize) -> &'static str {
        if self.fates[at] == Fate::Duplicate { "a duplicate" } else { "no longer in the spec" }
    }

    pub fn changes(&self) -> Vec<Change> {
        let change = |(at, item): (usize, &Observed)| {
            let why = self.why_unwanted(at);
            let (action, reason) = match self.held_by.get(&at) {
                Some(&holder) if holder == at => (Action::Drain, format!("{why}; then deleted")),
                Some(&holder) if self.awaits_drain(holder) => {
                    (Action::Drain, format!("{why}; deleted after its server"))
                }
                Some(&holder) => {
                    let kind = self.observed[holder].key.kind;
                    (Action::Surplus, format!("{why}; a {kind} still depends on it"))
                }
                None if !self.goes(at) || self.is_replaced(at) => return None,
                None => (Action::Delete, why.to_owned()),
            };
            let disrupts = action == Action::Delete && !self.teardown;
            let disruptions = item.loss.iter().filter(|_| disrupts).cloned().collect();
            Some(Change { action, key: item.key.clone(), reason, fields: Vec::new(), disruptions })
        };
        self.observed.iter().enumerate().filter_map(change).collect()
    }
}
