//! Which servers a roll replaces, why, and in which order.

use std::collections::{HashMap, HashSet};

use super::{Decision, Journal, Pace, Selection, SpecChanges, disruption};
use crate::engine::{Action, Change, Key, Plan};
use crate::error::{Error, Result};
use crate::guards::fields::is_stale;
use crate::health::is_working;
use crate::kubernetes::objects::Node;
use crate::resources::{Flux, Instance};
use crate::spec::{Amount, Group, Role};

const NEEDS_UPDATE: &str = "kops.k8s.io/needs-update";

/// What a roll is asked for, and what is known besides the cloud.
#[derive(Clone, Copy)]
pub struct RollRequest<'a> {
    pub selection: &'a Selection,
    /// With the selection's requests.
    pub journal: &'a Journal,
    /// Absent when Kubernetes was not asked.
    pub nodes: Option<&'a [Node]>,
    pub cloud_only: bool,
    /// What the preview named, if the roll is a part of a longer operation.
    pub shown: Option<&'a HashSet<Key>>,
}

pub struct Replacement {
    pub instance: Instance,
    pub change: Change,
    /// It is no working node, so replacing it takes nothing away.
    pub is_down: bool,
}

/// One group's part of the roll.
pub struct GroupRoll {
    /// With the surge that the selection asks for.
    pub group: Group,
    /// How many slots it has, without a surge.
    pub size: u32,
    pub servers: usize,
    pub nodes: usize,
    pub due: Vec<Replacement>,
    /// Its nodes are only tainted.
    pub is_left: bool,
}

/// Bastions, then control planes, then workers.
pub struct RollPlan {
    pub groups: Vec<GroupRoll>,
    pub spec_changes: SpecChanges,
    pub with_nodes: bool,
    /// The servers that became due only after the preview, and so stay.
    pub unshown: Vec<String>,
}

impl GroupRoll {
    pub fn pace(&self, cloud_only: bool) -> Pace {
        Pace::of(&self.group, self.size, self.due.len(), !cloud_only && !self.is_left)
    }
}

impl RollPlan {
    pub fn new(groups: &[Group], update: &Decision, request: RollRequest<'_>) -> Result<Self> {
        let RollRequest { selection, journal, nodes, shown, .. } = request;
        let instances = update.instances();
        let stale = update.plan.changes.iter().filter(|it| is_stale(it));
        let stale: HashMap<&Key, &Change> = stale.map(|change| (&change.key, change)).collect();
        let node_of = |it: &Instance| nodes.into_iter().flatten().find(|node| node.runs_on(&it.id));

        let judge = |instance: &Instance| {
            let (node, stale) = (node_of(instance), stale.get(&instance.key));
            let reason = match stale {
                _ if selection.instance.is_some() && !selection.names(instance) => return None,
                Some(_) => "differs from the spec".into(),
                None if journal.requested.contains_key(&instance.id) => "on request".into(),
                None if journal.begun.get(&instance.slot) == Some(&instance.id) => {
                    "an earlier roll began to".into()
                }
                None if node?.metadata.annotations.contains_key(NEEDS_UPDATE) => {
                    format!("its node is annotated {NEEDS_UPDATE}")
                }
                None => return None,
            };
            let usual = || vec![disruption::of_replacing(instance.role, groups)];
            let change = Change {
                action: Action::Replace,
                key: instance.key.clone(),
                reason,
                fields: stale.map(|it| it.fields.clone()).unwrap_or_default(),
                disruptions: stale.map_or_else(usual, |it| it.disruptions.clone()),
            };
            let is_node = nodes.is_some() && instance.role != Role::Bastion;
            let is_down = is_node && !node.is_some_and(|node| is_working(node, instance));
            Some(Replacement { instance: instance.clone(), change, is_down })
        };

        let members = update.members();
        let (mut rolls, mut unshown) = (Vec::new(), Vec::new());
        for group in groups.iter().filter(|group| selection.includes(group)) {
            let own: Vec<&Instance> =
                instances.iter().filter(|it| it.group == group.name).collect();
            let wanted = own.iter().filter(|it| members.contains(&it.slot));
            let mut due: Vec<Replacement> = wanted.filter_map(|it| judge(it)).collect();
            let is_new =
                |it: &mut Replacement| shown.is_some_and(|all| !all.contains(&it.change.key));
            unshown.extend(due.extract_if(.., is_new).map(|it| it.instance.name));
            due.sort_by_key(|due| (!due.is_down, due.instance.slot.number));

            let mut group = group.clone();
            // A surge would take a slot beyond the group's size for its own, and delete it.
            let mut slots = update.observed.iter().filter_map(|item| item.slot.as_ref());
            let is_free = journal.surge.contains_key(&group.name)
                || slots.all(|it| {
                    *it.group != *group.name || members.contains(it) || members.is_in_flux(it)
                });
            let asked = selection.surge.map(|count| Amount::Count(if is_free { count } else { 0 }));
            group.rolling_update.max_surge = asked.or(group.rolling_update.max_surge);
            let is_left = group.rolling_update.drain_and_terminate == Some(false)
                && selection.instance.is_none();
            let nodes = own.iter().filter_map(|it| node_of(it)).count();
            let size = members.size(&group.name);
            rolls.push(GroupRoll { size, servers: own.len(), nodes, due, group, is_left });
        }
        // A control plane that is down goes first: the others could not keep a quorum without it.
        rolls.sort_by_key(|GroupRoll { group, due, .. }| {
            let is_plane = group.role == Role::ControlPlane;
            (group.role != Role::Bastion, !is_plane, !(is_plane && due.iter().any(|it| it.is_down)))
        });
        let changes =
            rolls.iter().flat_map(|roll| &roll.due).map(|due| due.change.clone()).collect();
        let spec_changes = update.spec_changes.within(&Plan { changes, ..Plan::default() }, false);
        let plan = Self { groups: rolls, spec_changes, with_nodes: nodes.is_some(), unshown };
        if selection.instance.is_none() {
            plan.check_skew(&instances, update)?;
        } else if let Some(named) = instances.iter().find(|it| selection.names(it)) {
            plan.check_request(named, &update.in_flux)?;
        }
        Ok(plan)
    }

    /// A worker replaced too early would come back with the version that it had.
    fn check_skew(&self, instances: &[Instance], update: &Decision) -> Result<()> {
        let awaited = update.target.as_ref().and_then(|target| target.awaited.as_ref());
        let lags = |it: &Instance| it.kubernetes.as_ref().zip(awaited).is_some_and(|(a, b)| a != b);
        let is_due = |it: &Instance| self.due().any(|due| due.instance.id == it.id);
        let mut planes = instances.iter().filter(|it| it.role == Role::ControlPlane);
        let early = self.due().any(|it| it.instance.role == Role::Node && lags(&it.instance));
        let Some(plane) = planes.find(|it| early && lags(it) && !is_due(it)) else { return Ok(()) };
        let name = &plane.name;
        Err(Error::new(format!("workers cannot get the new Kubernetes before control plane {name} has it"))
            .hint("replace the control planes first:  kopstack rolling-update cluster --instance-group-roles control-plane"))
    }

    fn check_request(&self, named: &Instance, in_flux: &[Flux]) -> Result<()> {
        if let Some(flux) = in_flux.iter().find(|flux| flux.slot == named.slot) {
            return Err(flux.refusal());
        }
        if self.due().next().is_none() {
            return Err(Error::new(format!("server {} is no longer in the spec", named.name))
                .hint("to drain and delete it:  kopstack update cluster --yes"));
        }
        Ok(())
    }

    pub fn due(&self) -> impl Iterator<Item = &Replacement> {
        self.groups.iter().flat_map(|roll| &roll.due)
    }
}
