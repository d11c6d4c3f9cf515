//! All that a roll will change, as one plan. Its steps are then held to it.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;

use super::{Decision, Intent, Journal, Pace, RollPlan, RollRequest, RollStep, Snapshot};
use super::{disruption, line, update};
use crate::engine::{Action, Change, Key, Plan, Resource};
use crate::error::{Error, Result};
use crate::resources::{Balancer, Flux, Instance, KeyState, Server, Settings};
use crate::spec::{Group, Role, SlotId};

/// The reason for a resource that lasts only as long as the roll.
pub const FOR_THE_SURGE: &str = "for the surge";

pub struct Outline {
    pub roll: RollPlan,
    /// For showing only. Its tasks are those of the whole operation, without the gates between them.
    pub plan: Plan,
    /// An earlier roll was cut short, and this one finishes it.
    pub is_resumed: bool,
    /// The slots that groups gain while they are rolled.
    pub surge: BTreeSet<SlotId>,
    /// The slots that are left to the cluster.
    pub in_flux: Vec<Flux>,
}

impl Outline {
    pub fn has_work(&self) -> bool {
        self.is_resumed || !self.plan.changes.is_empty()
    }

    /// What the roll's steps may change.
    pub fn shown(&self) -> HashSet<Key> {
        self.plan.changes.iter().map(|change| change.key.clone()).collect()
    }

    /// The workers whose slots change in nothing but their server, in the order of the roll.
    pub fn plain_workers(&self) -> impl Iterator<Item = &Instance> {
        let others = self.plan.changes.iter().filter(|change| change.key.kind != Server::KIND);
        let changing: HashSet<_> = others.filter_map(|it| self.plan.slots.get(&it.key)).collect();
        let groups =
            self.roll.groups.iter().filter(|it| it.group.role == Role::Node && !it.is_left);
        let due = groups.flat_map(|it| &it.due).map(|due| &due.instance);
        due.filter(move |worker| !changing.contains(&worker.slot))
    }

    /// Whether all that it changes lies in the slots of workers.
    pub fn only_changes_workers(&self) -> bool {
        !self.is_resumed
            && self.roll.due().all(|due| due.instance.role == Role::Node)
            && self.plan.changes.iter().all(|change| self.plan.slots.contains_key(&change.key))
    }

    /// `update` is the whole plan for this snapshot. None of it is applied.
    pub fn of_roll(
        mut snapshot: Snapshot,
        update: &Decision,
        (request, is_resumed): (RollRequest<'_>, bool),
        now: Timestamp,
    ) -> Result<Self> {
        let groups = &snapshot.stored()?.manifests.view()?.groups;
        let roll = RollPlan::new(groups, update, request)?;
        let in_flux = update.in_flux.clone();
        if roll.due().next().is_none() && !is_resumed {
            return Ok(Self { roll, plan: Plan::default(), is_resumed, surge: [].into(), in_flux });
        }
        let course = Course::new(&roll, update, request, Vec::new());
        let slots = &course.touched() | &course.journal.surge_slots;
        course.condemn(&mut snapshot);
        let step = RollStep { slots, ..RollStep::default() };
        let intent = Intent::RollStep { journal: course.journal.clone(), step };
        let Decision { mut plan, refusals, .. } = update::decide(&snapshot, &intent, now)?;
        Error::all(refusals)?;
        course.describe(&mut plan, &snapshot, &Plan::default(), groups);
        Ok(Self { surge: course.wanted(), roll, plan, is_resumed, in_flux })
    }

    /// What `reconcile` does after it has applied `update`: the roll, and the removal of all that
    /// is surplus by then. `update` loses the lines of what it leaves to those.
    pub fn after_update(
        mut snapshot: Snapshot,
        update: &mut Decision,
        request: RollRequest<'_>,
        now: Timestamp,
    ) -> Result<Self> {
        let groups = &snapshot.stored()?.manifests.view()?.groups;
        let mut roll = RollPlan::new(groups, update, request)?;
        let made: HashSet<&Key> = update.plan.created().collect();
        for group in &mut roll.groups {
            group.due.retain(|due| !made.contains(&due.change.key));
        }
        let course = Course::new(&roll, update, request, early_workers(update));
        course.condemn(&mut snapshot);
        let (journal, cloud_only) = (course.journal.clone(), request.cloud_only);
        let added = update.target.as_ref().and_then(|it| it.model.pins.balancer_added);
        let intent =
            Intent::UpdateDuringRoll { journal, cloud_only, adds_balancer: added.is_some() };
        let mut plan = update::decide(&snapshot, &intent, now)?.plan;

        let is_same = |a: &Change, b: &Change| (&a.key, a.action) == (&b.key, b.action);
        let is_due = |it: &Change| roll.due().any(|due| due.change.key == it.key);
        update.plan.changes.retain(|change| match change.action {
            Action::Outdated | Action::Surplus | Action::Drain => {
                !is_due(change)
                    && !course.is_surge(&plan, &change.key)
                    && plan.changes.iter().any(|it| is_same(it, change))
            }
            _ => true,
        });
        plan.changes.retain_mut(|change| {
            let done = update.plan.changes.iter().find(|it| is_same(it, change));
            done.is_none_or(|done| subtract(change, done))
        });
        course.describe(&mut plan, &snapshot, &update.plan, groups);
        let is_resumed = *request.journal != Journal::default();
        Ok(Self { surge: course.wanted(), roll, plan, is_resumed, in_flux: Vec::new() })
    }
}

/// The workers that the update makes with the old Kubernetes, since the control planes still have it.
fn early_workers(Decision { plan, target, .. }: &Decision) -> Vec<SlotId> {
    let Some(target) = target.as_ref().filter(|it| it.awaited.is_some()) else { return Vec::new() };
    let is_worker =
        |key: &&Key| target.model.nodes.get(key).is_some_and(|it| it.role == Role::Node);
    let slots = plan.created().filter(is_worker).filter_map(|key| plan.slots.get(key));
    slots.filter(|slot| target.members.contains(slot)).cloned().collect()
}

/// Takes out of a change what is `done` before, and says whether anything is left.
fn subtract(change: &mut Change, done: &Change) -> bool {
    change.fields.retain_mut(|field| {
        for earlier in done.fields.iter().filter(|it| it.field == field.field) {
            field.removed.retain(|value| !earlier.removed.contains(value));
            field.added.retain(|value| !earlier.added.contains(value));
        }
        !field.removed.is_empty() || !field.added.is_empty()
    });
    change.disruptions.retain(|it| !done.disruptions.contains(it));
    change.action == Action::Update && !change.fields.is_empty()
}

/// What the roll passes through on its way.
struct Course<'a> {
    roll: &'a RollPlan,
    /// With the surge of every group at once, and the extra servers that an earlier roll left.
    journal: Journal,
    /// The slots of the servers that are replaced.
    replaced: BTreeSet<SlotId>,
    early: Vec<SlotId>,
}

impl<'a> Course<'a> {
    fn new(
        roll: &'a RollPlan,
        update: &Decision,
        request: RollRequest<'_>,
        early: Vec<SlotId>,
    ) -> Self {
        let (members, mut replaced) = (update.members(), BTreeSet::new());
        let (earlier, surge_slots) = (members.surge(), members.surge().clone());
        let mut journal = Journal { surge: [].into(), surge_slots, ..request.journal.clone() };
        // A slot that was taken during the preview of a longer operation may be free by now.
        let is_shown = |slot: &SlotId| {
            request.shown.is_none_or(|all| all.contains(&Key::of::<Server>(slot.to_string())))
        };
        for it in roll.groups.iter().filter(|it| !it.is_left) {
            replaced.extend(it.due.iter().map(|due| due.instance.slot.clone()));
            let name = &it.group.name;
            let due = it.due.len() + early.iter().filter(|slot| *slot.group == **name).count();
            let Pace { surge, .. } = Pace::of(&it.group, it.size, due, !request.cloud_only);
            if surge > 0 {
                let mut slots = earlier.clone();
                slots.retain(|slot| *slot.group == **name);
                let more = (surge as usize).saturating_sub(slots.len());
                slots.extend(members.spare(name).filter(is_shown).take(more));
                journal.set_surge(name, &slots);
            }
        }
        Self { roll, journal, replaced, early }
    }

    /// The slots of extra servers that this roll needs.
    fn wanted(&self) -> BTreeSet<SlotId> {
        let is_wanted = |slot: &&SlotId| self.journal.surge.contains_key(&*slot.group);
        self.journal.surge_slots.iter().filter(is_wanted).cloned().collect()
    }

    /// The slots that this roll replaces, and those that an earlier one began to.
    fn touched(&self) -> BTreeSet<SlotId> {
        self.replaced.iter().chain(self.journal.begun.keys()).cloned().collect()
    }

    /// Lets the plan see what follows once the servers have gone.
    fn condemn(&self, snapshot: &mut Snapshot) {
        for item in snapshot.observed.iter_mut().filter(|it| it.key.kind == Server::KIND) {
            item.force_replace =
                item.slot.as_ref().is_some_and(|slot| self.replaced.contains(slot));
        }
    }

    fn is_surge(&self, plan: &Plan, key: &Key) -> bool {
        plan.slots.get(key).is_some_and(|slot| self.journal.surge_slots.contains(slot))
    }

    /// Adds what does not show in the difference between beginning and end. `first` is applied before.
    fn describe(&self, plan: &mut Plan, snapshot: &Snapshot, first: &Plan, groups: &[Group]) {
        let mut changes = self.servers(groups);
        let servers: HashSet<Key> = changes.iter().map(|it| it.key.clone()).collect();
        let mut extras = BTreeSet::new();
        for mut change in std::mem::take(&mut plan.changes) {
            if self.is_surge(plan, &change.key) {
                extras.insert(change.key.clone());
                match change.action {
                    Action::Create => change.reason = FOR_THE_SURGE.into(),
                    Action::Outdated => change.action = Action::Replace,
                    Action::Update | Action::Replace => {}
                    Action::Delete | Action::Drain | Action::Surplus => continue,
                }
            }
            if !servers.contains(&change.key) && !change.action.is_pending() {
                changes.push(change);
            }
        }
        let found = snapshot.observed.iter().map(|item| &item.key);
        extras.extend(found.clone().filter(|key| self.is_surge(plan, key)).cloned());
        extras.extend(first.created().filter(|key| self.is_surge(first, key)).cloned());
        let ends = extras.into_iter().map(|key| line(Action::Drain, key, "when the surge ends"));
        changes.extend(ends);

        let mut passing = |kind: &str, reason: String| {
            let Some(key) = found.clone().chain(first.created()).find(|key| key.kind == kind)
            else {
                return;
            };
            match changes.iter_mut().find(|change| change.key == *key) {
                Some(change) => change.reason = format!("{}; {reason}", change.reason),
                None => changes.push(line(Action::Update, key.clone(), &reason)),
            }
        };
        if !self.journal.surge_slots.is_empty() {
            passing(Settings::KIND, "lists the surge's nodes while it lasts".into());
        }
        let mut planes = self.touched();
        planes.retain(|slot| slot.role(groups) == Some(Role::ControlPlane));
        let has_templates =
            snapshot.update.as_ref().is_some_and(|it| it.spec.cluster.manages_workers());
        if !planes.is_empty() && has_templates && KeyState::has_former_signer(&snapshot.observed) {
            let reason = "drops the former keys from the workers' templates";
            passing(Settings::KIND, reason.into());
        }
        if !planes.is_empty() && !disruption::has_one_control_plane(groups) {
            let members = Vec::from_iter(planes.into_iter().map(String::from)).join(", ");
            let reason = format!("members are disabled until their server is replaced: {members}");
            passing(Balancer::KIND, reason);
        }
        (plan.changes, plan.unchanged) = (changes, 0);
    }

    /// One line for each server that is due, in the order of the roll.
    fn servers(&self, groups: &[Group]) -> Vec<Change> {
        let mut changes = Vec::new();
        let reason = "it boots before the control planes have the new Kubernetes";
        for group in &self.roll.groups {
            let early = self.early.iter().filter(|slot| *slot.group == *group.group.name);
            let early = early.map(|slot| Change {
                disruptions: vec![disruption::of_replacing(Role::Node, groups)],
                ..line(Action::Replace, Key::of::<Server>(slot.to_string()), reason)
            });
            for mut change in group.due.iter().map(|due| due.change.clone()).chain(early) {
                if group.is_left {
                    change.action = Action::Outdated;
                    change.reason = "only tainted, since drainAndTerminate is false".into();
                }
                changes.push(change);
            }
        }
        changes
    }
}
