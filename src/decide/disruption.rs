//! What users notice when a server is replaced.

use std::collections::HashMap;

use crate::engine::{Action, Key, Observed, Plan};
use crate::resources::Server;
use crate::spec::{Group, Role};

pub fn has_one_control_plane(groups: &[Group]) -> bool {
    let planes = groups.iter().filter(|group| group.role == Role::ControlPlane);
    planes.map(|group| group.min_size).sum::<u32>() == 1
}

pub fn of_replacing(role: Role, groups: &[Group]) -> String {
    let what_happens = match role {
        Role::ControlPlane if has_one_control_plane(groups) => {
            "the API is down until the only control plane has been replaced"
        }
        Role::ControlPlane => "replacing a control plane ends the connections to its API server",
        Role::Node => "replacing a worker ends the pods that run on it",
        Role::Bastion => "replacing a bastion ends the SSH sessions through it",
    };
    what_happens.into()
}

/// Adds it to each server that is replaced, by this plan or by a roll.
pub fn add(plan: &mut Plan, observed: &[Observed], groups: &[Group]) {
    let role = |item: &Observed| {
        let found = item.details::<Server>()?;
        let never_ran = found.server.status == "ERROR" && found.server.launched_at.is_none();
        found.role().filter(|_| !never_ran)
    };
    let roles: HashMap<&Key, Role> =
        observed.iter().filter_map(|item| Some((&item.key, role(item)?))).collect();
    let goes = |action| matches!(action, Action::Outdated | Action::Replace);
    for change in plan.changes.iter_mut().filter(|change| goes(change.action)) {
        change.disruptions.extend(roles.get(&change.key).map(|role| of_replacing(*role, groups)));
    }
}
