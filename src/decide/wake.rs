//! What hibernation means for an update, a restore and a wake, which are all planned as updates.

use std::collections::HashSet;

use jiff::Timestamp;

use super::hibernate::require_settled;
use super::{Decision, Intent, Snapshot, update};
use crate::engine::{Key, Observed, Plan, Resource};
use crate::error::Result;
use crate::guards::hibernation::state;
use crate::model::{AppliedState, Hibernation, Model, Stage};
use crate::resources::{KeyPair, Server};

/// An update of the applied revision. For a cluster that is awake it plans nothing.
pub fn decide(snapshot: &Snapshot, now: Timestamp) -> Result<Decision> {
    let Snapshot { owner, applied, .. } = snapshot;
    if applied.hibernation.is_none() && applied.pins.in_service {
        return Ok(Decision::default());
    }
    require_settled(&owner.cluster, applied)?;
    let mut decision = update::decide(snapshot, &Intent::Wake, now)?;
    if let Some(newest) = snapshot.newest.filter(|it| Some(*it) != applied.status.revision()) {
        decision.warnings.push(format!(
            "revision {newest} has not been applied, and stays pending; to wake with it, first:  \
             kopstack update cluster {} --yes",
            owner.cluster
        ));
    }
    Ok(decision)
}

/// The stage of a hibernation that this intent does not end.
pub(super) fn stays_in(applied: &AppliedState, intent: &Intent) -> Option<Stage> {
    applied.stage().filter(|_| !matches!(intent, Intent::Wake | Intent::Restore(_)))
}

/// An update touches no server meanwhile. A wake leaves the surplus ones to a later update, which
/// can drain them.
pub(super) fn leaves_alone(
    item: &Observed,
    model: &Model,
    (applied, intent): (&AppliedState, &Intent),
) -> bool {
    let is_wanted = || model.blueprint.all::<Server>().any(|it| it.name() == item.key.name);
    item.key.kind == Server::KIND
        && (stays_in(applied, intent).is_some() || matches!(intent, Intent::Wake) && !is_wanted())
}

/// Takes out the new servers, and the key pair that only they need.
pub(super) fn make_no_server(plan: &mut Plan) {
    let new = plan.created().filter(|key| [Server::KIND, KeyPair::KIND].contains(&key.kind));
    let new: HashSet<Key> = new.cloned().collect();
    plan.restrict(|key, _| !new.contains(key));
}

/// What the applied state says of the hibernation while the plan runs, and after it.
pub(super) fn records(applied: &AppliedState, intent: &Intent) -> [Option<Hibernation>; 2] {
    let before = applied.hibernation.clone();
    if stays_in(applied, intent).is_some() {
        return [before.clone(), before];
    }
    let waking = |it| Hibernation { stage: Stage::Waking, drained: [].into(), ..it };
    [before.map(waking), None]
}

pub(super) fn warning(
    Snapshot { owner, applied, .. }: &Snapshot,
    intent: &Intent,
) -> Option<String> {
    let state = state(&owner.cluster, applied.stage()?);
    let (name, state) = (&owner.cluster, state.headline());
    match intent {
        Intent::Wake => None,
        Intent::Restore(_) => Some(format!("{state}, and this wakes it")),
        _ => Some(format!(
            "{state}, so an update makes and changes no server; they get the applied spec from:  \
             kopstack wake cluster {name} --yes"
        )),
    }
}
