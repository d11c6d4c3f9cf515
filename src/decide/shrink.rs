//! Taking one worker's slot away, by its marks alone. Nothing takes its place.

use jiff::Timestamp;
use nodeup_bundle::SlotState;

use super::{Decision, Journal, Slots, Snapshot};
use crate::engine::{Action, Observed, Plan};
use crate::error::{Error, Result};
use crate::model::{ApplyStatus, Leaving};
use crate::resources::{Flux, Instance};
use crate::spec::{Group, Manifests, Resolved, Role, SlotId};

/// `snapshot` has the spec that was applied. The new state names the slot as `leaving`.
pub fn slot(
    snapshot: &Snapshot,
    given: &str,
    journal: &Journal,
    now: Timestamp,
) -> Result<Decision> {
    let (applied, spec) = (&snapshot.applied, &snapshot.stored()?.manifests.view()?);
    let slots = Slots::find(spec, &snapshot.observed, journal, now);
    let leaving = match &applied.leaving {
        Some(begun) if begun.answers_to(given) => begun.clone(),
        Some(Leaving { slot, .. }) => {
            return Err(Error::new(format!("the removal of slot {slot} was cut short")).hint(
                format!("finish it first:  kopstack delete instance {slot} --shrink --yes"),
            ));
        }
        None => begin(snapshot, spec, &slots, given)?,
    };
    let mut observed = in_slot(&snapshot.observed, &leaving.slot);
    // The cluster may have finished the removal, and used the number again.
    if !observed.iter().any(|item| leaving.ids.contains(&item.id)) {
        observed.clear();
    }
    let mut plan = Plan::teardown(&observed);
    plan.changes.iter_mut().for_each(|change| change.reason = "on request".into());
    let mut state = applied.clone();
    state.min_sizes.extend(leaving.min_size.map(|size| (leaving.slot.group.to_string(), size)));
    state.leaving = Some(leaving);
    let warnings = Flux::all(&observed).iter().filter_map(Flux::removal_warning).collect();
    Ok(Decision { plan, observed, state: Some(state), warnings, ..Decision::default() })
}

fn in_slot(observed: &[Observed], slot: &SlotId) -> Vec<Observed> {
    observed.iter().filter(|item| item.slot.as_ref() == Some(slot)).cloned().collect()
}

fn begin(snapshot: &Snapshot, spec: &Resolved, slots: &Slots, given: &str) -> Result<Leaving> {
    let slot = find(snapshot, given)?;
    let group = spec.groups.iter().find(|it| *it.name == *slot.group).ok_or_else(|| {
        Error::new(format!("group {} is not in the spec that was applied", slot.group))
            .hint("apply the newest first:  kopstack update cluster --yes")
    })?;
    match group.role {
        Role::Node => {}
        Role::ControlPlane => {
            return Err(Error::new(format!("{slot} is a control plane; --shrink is for workers"))
                .hint("take its member out of spec.etcdClusters, then:  kopstack delete instancegroup"));
        }
        Role::Bastion => {
            return Err(Error::new(format!("{slot} is a bastion; --shrink is for workers"))
                .hint(format!("lower its minSize:  kopstack edit ig {}", group.name)));
        }
    }
    // The cluster goes on growing under the lock, so it would make the server all the same.
    let is_building = |it: &&Flux| it.slot == slot && it.state == SlotState::Building;
    if let Some(flux) = slots.in_flux.iter().find(is_building) {
        return Err(flux.refusal());
    }
    let counted = Vec::from_iter(slots.found.counted(&group.name));
    let goes_below = counted.contains(&&slot) && counted.len() <= group.min_size as usize;
    let min_size = goes_below.then(|| lower(group, spec, snapshot.applied.status)).transpose()?;
    let observed = in_slot(&snapshot.observed, &slot);
    let names = Instance::all(&observed).into_iter().flat_map(|it| [it.name, it.node]).collect();
    Ok(Leaving { slot, names, ids: observed.into_iter().map(|it| it.id).collect(), min_size })
}

/// `given` is the id of a server, or the name of a server, a node or a slot.
fn find(Snapshot { owner, observed, .. }: &Snapshot, given: &str) -> Result<SlotId> {
    let mut slots = observed.iter().filter_map(Observed::own_slot);
    if let Some(slot) = slots.find(|slot| slot.to_string() == given) {
        return Ok(slot.clone());
    }
    let instances = Instance::all(observed);
    let named = super::selection::the_one(&owner.cluster, given, &instances)?;
    observed.iter().find(|it| it.id == named.id).and_then(|it| it.slot.clone()).ok_or_else(|| {
        Error::new(format!("server {} is in no slot", named.name))
            .hint("to drain and delete it:  kopstack update cluster --yes")
    })
}

/// The `minSize` that lets one more slot go.
fn lower(group: &Group, spec: &Resolved, status: ApplyStatus) -> Result<u32> {
    let (name, lower) = (&group.name, group.min_size.saturating_sub(1));
    if group.is_autoscaled(&spec.cluster) {
        return Err(Error::new(format!("group {name} is at its minSize, {}", group.min_size))
            .hint(format!("lower that first:  kopstack edit ig {name} --set spec.minSize={lower}"))
            .hint("and apply it:  kopstack update cluster --yes"));
    }
    status.revision().map(|_| lower).ok_or_else(|| {
        Error::new(format!("the last update was partial, so the size of {name} is not settled"))
            .hint("finish it first:  kopstack update cluster --yes")
    })
}

/// The newest manifests with the lower `minSize`, unless an edit has given the group another.
pub fn shrunk(newest: &Manifests, leaving: &Leaving) -> Result<Option<Manifests>> {
    let (name, groups) = (&*leaving.slot.group, newest.view()?.groups);
    let had = groups.iter().find(|it| it.name == name).map(|it| it.min_size);
    let Some(size) = leaving.min_size.filter(|size| had == Some(size + 1)) else { return Ok(None) };
    let mut manifests = newest.clone();
    manifests.set_min_size(name, size)?;
    Ok(Some(manifests))
}

/// The lines of the removal, as they are with a drain or without.
pub fn lines(Decision { plan, observed, .. }: &Decision, drains: bool) -> Plan {
    let mut changes = plan.changes.clone();
    if drains && !Instance::all(observed).is_empty() {
        changes.iter_mut().for_each(|change| change.action = Action::Drain);
    }
    Plan { changes, ..Plan::default() }
}
