//! Lets a saved plan outlast the autoscaler's work. In its groups the slots come and go, so there
//! a plan is held to the kinds of change that it showed, and not to their names.

use std::collections::BTreeSet;

use super::{Change, PlanReport, Resource};
use crate::decide::FOR_THE_SURGE;
use crate::engine::{Action, Resource as _, Sharing};
use crate::resources::{KINDS, KeyPair, Settings};
use crate::spec::{SlotId, is_stem_in};

/// The autoscaled groups.
pub struct Scaling<'a>(pub &'a BTreeSet<String>);

impl Scaling<'_> {
    fn group_of(&self, kind: &str, name: &str) -> Option<&String> {
        KINDS.iter().find(|it| it.name == kind && it.sharing == Sharing::Slot)?;
        self.0.get(&*SlotId::decode(name)?.group)
    }

    /// Each user has a key pair of their own, made when they first create a server. So it may differ
    /// between whoever plans and whoever applies.
    fn is_steady(&self, kind: &str, name: &str) -> bool {
        kind != KeyPair::KIND && self.group_of(kind, name).is_none()
    }

    pub fn steady_resources<'p>(&self, plan: &'p PlanReport) -> Vec<&'p Resource> {
        plan.resources.iter().filter(|it| self.is_steady(&it.kind, &it.name)).collect()
    }

    /// The lines that are the same at any size.
    pub fn steady_changes(&self, plan: &PlanReport) -> Vec<Change> {
        let steady = plan.changes.iter().filter(|it| self.is_steady(&it.kind, &it.name));
        steady.cloned().filter_map(|it| self.without_nodes(it)).collect()
    }

    /// The settings list the slots, and the reason for their line tells of a surge.
    fn without_nodes(&self, mut change: Change) -> Option<Change> {
        if change.kind != Settings::KIND
            || change.action != Action::Update.word()
            || self.0.is_empty()
        {
            return Some(change);
        }
        let is_steady = |line: &String| {
            let stem = line.split(' ').next().unwrap_or_default();
            !self.0.iter().any(|group| is_stem_in(group, stem))
        };
        change.fields.retain_mut(|field| {
            if field.field != "nodes" {
                return true;
            }
            field.removed.retain(is_steady);
            field.added.retain(is_steady);
            !field.removed.is_empty() || !field.added.is_empty()
        });
        change.reason.clear();
        Some(change).filter(|it| !it.fields.is_empty())
    }

    /// The other lines of `now` that do something of a kind which `saved` did not show.
    pub fn unshown<'p>(&self, saved: &PlanReport, now: &'p PlanReport) -> Vec<&'p Change> {
        let shown = BTreeSet::from_iter(saved.changes.iter().flat_map(|it| self.effects(it)));
        let is_new = |it: &&Change| self.effects(it).iter().any(|effect| !shown.contains(effect));
        now.changes.iter().filter(is_new).collect()
    }

    /// What a line does in such a group, whichever slot it names.
    fn effects<'c>(&'c self, change: &'c Change) -> Vec<Vec<&'c str>> {
        let Change { action, kind, name, reason, fields, .. } = change;
        let Some(group) = self.group_of(kind, name).filter(|_| !change.pending) else {
            return Vec::new();
        };
        // The reason for a create names the slot's zone or subnet.
        let is_summary = action == Action::Create.word() && reason != FOR_THE_SURGE;
        let cause = reason.split(';').next().filter(|_| !is_summary).unwrap_or_default();
        let line = [group.as_str(), action, kind, cause];
        let mut effects = vec![line.to_vec()];
        for field in fields {
            effects.push([&line[..], &[&*field.field]].concat());
            // A replacement ends the same way, whatever the values were.
            for (sign, values) in [("-", &field.removed), ("+", &field.added)] {
                let values = values.iter().filter(|_| action == Action::Update.word());
                effects.extend(values.map(|it| [&line[..], &[&*field.field, sign, it]].concat()));
            }
        }
        effects
    }
}
