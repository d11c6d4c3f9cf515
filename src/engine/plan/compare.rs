//! Pairs each desired resource with what the cloud holds for it.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::engine::{
    Action, Blueprint, Desired, Diff, Effect, FieldChange, Key, Known, Observed, Outputs,
};
use crate::error::Error;

pub struct Comparison {
    pub desired: Rc<dyn Desired>,
    pub key: Key,
    /// The position of its counterpart among the observed resources.
    pub found: Option<usize>,
    pub fields: Vec<FieldChange>,
    pub released: Vec<String>,
    pub disruptions: Vec<String>,
    pub cause: Option<&'static str>,
}

impl Comparison {
    fn has(&self, effect: Effect) -> bool {
        self.fields.iter().any(|field| field.effect == effect)
    }

    /// What this run does about it.
    pub fn action(&self) -> Option<Action> {
        if self.found.is_none() {
            Some(Action::Create)
        } else if self.has(Effect::Replace) {
            Some(Action::Replace)
        } else if self.has(Effect::InPlace) || self.has(Effect::Wait) {
            Some(Action::Update)
        } else {
            None
        }
    }

    pub fn is_new(&self) -> bool {
        matches!(self.action(), Some(Action::Create | Action::Replace))
    }

    pub fn refusals(&self) -> impl Iterator<Item = Error> {
        self.fields.iter().filter_map(|change| match change.effect {
            Effect::Refuse(why) => {
                let (from, to) = (change.removed.join(", "), change.added.join(", "));
                let what = format!("{} of {} from {from} to {to}", change.field, self.key);
                let error = Error::new(format!("cannot change {what}")).detail(why);
                Some(error.hint("make the spec say what the cloud holds, with `kopstack edit`"))
            }
            _ => None,
        })
    }
}

pub fn all(blueprint: &Blueprint, observed: &[Observed]) -> (Vec<Comparison>, Known) {
    let counterparts = counterparts(observed);
    let names = observed.iter().map(|item| (item.id.as_str(), item.key.name.as_str())).collect();
    let freed: HashSet<&String> =
        observed.iter().filter(|item| item.force_replace).flat_map(|item| &item.uses).collect();
    let mut known = Known::default();
    let mut comparisons = Vec::new();
    for desired in blueprint.resources() {
        let key = desired.key();
        let found = counterparts.get(&key).copied();
        let mut diff = Diff::new(&known, &names);
        if let Some(at) = found.filter(|&at| !observed[at].is_left_alone) {
            let item = &observed[at];
            desired.compare(item, &mut diff);
            // A resource is only outdated because a server uses it, so it goes with that server.
            if item.force_replace || freed.contains(&item.id) {
                let outdated = diff.fields.iter_mut().filter(|it| it.effect == Effect::Outdated);
                outdated.for_each(|field| field.effect = Effect::Replace);
            }
            if item.force_replace && diff.fields.iter().all(|field| field.effect != Effect::Replace)
            {
                diff.report(Effect::Replace, "id", &item.id, "a new one");
            }
        }
        let Diff { fields, released, disruptions, cause, .. } = diff;
        let desired = Rc::clone(desired);
        let comparison = Comparison { desired, key, found, fields, released, disruptions, cause };
        let outputs = match found {
            Some(at) if !comparison.is_new() => observed[at].outputs(),
            _ => Outputs::default().at(comparison.desired.foreseen_address()),
        };
        known.learn(comparison.key.clone(), outputs);
        comparisons.push(comparison);
    }

    let new = comparisons.iter().filter(|comparison| comparison.is_new());
    let needed: HashSet<Key> = new.flat_map(|comparison| comparison.desired.needs()).collect();
    comparisons.retain(|comparison| {
        comparison.found.is_some()
            || !comparison.desired.kind().on_demand
            || needed.contains(&comparison.key)
    });
    (comparisons, known)
}

/// Of several resources with one key, the one that is in use counts; the others are surplus.
fn counterparts(observed: &[Observed]) -> HashMap<&Key, usize> {
    let in_use: HashSet<&String> = observed.iter().flat_map(|item| &item.uses).collect();
    let mut by_preference: Vec<usize> = (0..observed.len()).collect();
    by_preference.sort_by_key(|&at| {
        let item = &observed[at];
        let whole = item.part_of.as_ref().unwrap_or(&item.id);
        (in_use.contains(&item.id), in_use.contains(whole), item.uses.len(), &item.id)
    });
    by_preference.into_iter().map(|at| (&observed[at].key, at)).collect()
}
