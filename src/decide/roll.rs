//! Which servers a roll replaces, why, and in which order.

use std::collections::HashMap;

use super::{Decision, Journal, SpecChanges};
use crate::engine::{Action, Change, Key, Plan, Resource};
use crate::error::{Error, Result};
use crate::health::is_working;
use crate::kubernetes::objects::Node;
use crate::resources::{Instance, Server};
use crate::spec::{Group, Manifests, Members, Role};

const NEEDS_UPDATE: &str = "kops.k8s.io/needs-update";

#[derive(Default)]
pub struct Selection {
    pub groups: Vec<String>,
    pub roles: Vec<Role>,
    /// Also the servers that are up to date.
    pub force: bool,
    /// Only this server, by id or name.
    pub instance: Option<String>,
    /// Overrides the groups' `maxSurge`.
    pub surge: Option<u32>,
}

pub struct Replacement {
    pub instance: Instance,
    pub change: Change,
    /// It is no working node, so replacing it takes nothing away.
    pub is_down: bool,
}

/// One group's part of the roll.
pub struct GroupRoll {
    pub group: Group,
    pub servers: usize,
    pub nodes: usize,
    pub due: Vec<Replacement>,
}

/// Bastions, then control planes, then workers.
pub struct RollPlan {
    pub groups: Vec<GroupRoll>,
    pub spec_changes: SpecChanges,
}

impl Selection {
    fn includes(&self, group: &Group) -> bool {
        (self.groups.is_empty() || self.groups.contains(&group.name))
            && (self.roles.is_empty() || self.roles.contains(&group.role))
    }

    fn names(&self, id: &str, name: &str) -> bool {
        self.instance.as_ref().is_some_and(|given| given == id || given == name)
    }

    /// Notes the servers that go on request. An earlier request that was cut short is not doubled.
    pub fn note_requests(
        &self,
        manifests: &Manifests,
        instances: &[Instance],
        journal: &mut Journal,
    ) -> Result<()> {
        self.groups.iter().try_for_each(|name| manifests.group(name).map(drop))?;
        let groups = manifests.view()?.groups;
        let is_rolled = |group: &Group| group.rolling_update.drain_and_terminate != Some(false);
        let forced = groups.iter().filter(|it| self.force && self.includes(it) && is_rolled(it));
        let forced: Vec<&String> =
            forced.map(|it| &it.name).filter(|&it| journal.forced.insert(it.clone())).collect();
        let chosen = instances
            .iter()
            .filter(|it| forced.contains(&&it.group) || self.names(&it.id, &it.name));
        journal.requested.extend(chosen.map(|it| (it.id.clone(), it.name.clone())));
        match &self.instance {
            Some(given) if !journal.requested.iter().any(|(id, name)| self.names(id, name)) => {
                let cluster = manifests.name();
                Err(Error::new(format!("cluster {cluster} has no server or node {given:?}"))
                    .hint("`kopstack get instances` lists them"))
            }
            _ => Ok(()),
        }
    }
}

impl RollPlan {
    /// `nodes` is absent when Kubernetes was not asked.
    pub fn new(
        groups: &[Group],
        update: &Decision,
        nodes: Option<&[Node]>,
        journal: &Journal,
        selection: &Selection,
    ) -> Result<Self> {
        let instances = update.instances();
        let servers = update.plan.changes.iter().filter(|it| it.key.kind == Server::KIND);
        let stale = servers.filter(|it| matches!(it.action, Action::Outdated | Action::Replace));
        let stale: HashMap<&Key, &Change> = stale.map(|change| (&change.key, change)).collect();
        let node_of = |it: &Instance| nodes.into_iter().flatten().find(|node| node.runs_on(&it.id));

        let judge = |instance: &Instance| {
            let (node, stale) = (node_of(instance), stale.get(&instance.key));
            let reason = match stale {
                _ if selection.instance.is_some()
                    && !selection.names(&instance.id, &instance.name) =>
                {
                    return None;
                }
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
            let change = Change {
                action: Action::Replace,
                key: instance.key.clone(),
                reason,
                fields: stale.map(|it| it.fields.clone()).unwrap_or_default(),
                disruptions: stale.map(|it| it.disruptions.clone()).unwrap_or_default(),
            };
            let is_node = nodes.is_some() && instance.role != Role::Bastion;
            let is_down = is_node && !node.is_some_and(|node| is_working(node, instance));
            Some(Replacement { instance: instance.clone(), change, is_down })
        };

        let lone = groups.iter().filter(|group| group.role == Role::ControlPlane).count() == 1;
        let members = Members::of(groups);
        let mut rolls = Vec::new();
        for group in groups.iter().filter(|group| selection.includes(group)) {
            let own: Vec<&Instance> =
                instances.iter().filter(|it| it.group == group.name).collect();
            let wanted = own.iter().filter(|it| members.contains(&it.slot));
            let mut due: Vec<Replacement> = wanted.filter_map(|it| judge(it)).collect();
            due.sort_by_key(|due| (!due.is_down, due.instance.slot.number));
            for due in due.iter_mut().filter(|_| lone && group.role == Role::ControlPlane) {
                let outage = "the API is down until the only control plane has been replaced";
                due.change.disruptions.push(outage.into());
            }
            let nodes = own.iter().filter_map(|it| node_of(it)).count();
            rolls.push(GroupRoll { servers: own.len(), nodes, due, group: group.clone() });
        }
        // A control plane that is down goes first: the others could not keep a quorum without it.
        rolls.sort_by_key(|GroupRoll { group, due, .. }| {
            let is_plane = group.role == Role::ControlPlane;
            (group.role != Role::Bastion, !is_plane, !(is_plane && due.iter().any(|it| it.is_down)))
        });
        let mut plan = Self { groups: rolls, spec_changes: SpecChanges::default() };
        plan.spec_changes = update.spec_changes.within(&plan.as_plan(), false);
        plan.check_skew(&instances, update)?;
        plan.check_request(&instances, selection)?;
        Ok(plan)
    }

    /// A worker replaced too early would come back with the version that it had.
    fn check_skew(&self, instances: &[Instance], update: &Decision) -> Result<()> {
        let awaited = update.target.as_ref().and_then(|target| target.awaited.as_ref());
        let lags = |it: &Instance| it.kubernetes.as_ref().zip(awaited).is_some_and(|(a, b)| a != b);
        let is_due = |it: &Instance| self.due().any(|due| due.instance.id == it.id);
        let mut planes = instances.iter().filter(|it| it.role == Role::ControlPlane);
        let early = self.due().any(|it| it.instance.role == Role::Node && lags(&it.instance));
        match planes.find(|it| early && lags(it) && !is_due(it)) {
            Some(plane) => Err(Error::new(format!(
                "workers cannot get the new Kubernetes before control plane {} has it",
                plane.name
            ))
            .hint("replace the control planes first:  kopstack rolling-update cluster --instance-group-roles control-plane")),
            None => Ok(()),
        }
    }

    fn check_request(&self, instances: &[Instance], selection: &Selection) -> Result<()> {
        match instances.iter().find(|it| selection.names(&it.id, &it.name)) {
            Some(surplus) if self.due().next().is_none() => {
                Err(Error::new(format!("server {} is no longer in the spec", surplus.name))
                    .hint("to drain and delete it:  kopstack update cluster --yes"))
            }
            _ => Ok(()),
        }
    }

    pub fn due(&self) -> impl Iterator<Item = &Replacement> {
        self.groups.iter().flat_map(|roll| &roll.due)
    }

    /// For showing only.
    pub fn as_plan(&self) -> Plan {
        Plan { changes: self.due().map(|due| due.change.clone()).collect(), ..Plan::default() }
    }
}
