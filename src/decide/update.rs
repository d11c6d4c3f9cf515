//! The plan that brings the cloud in line with the spec, in whole or in part.

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::Timestamp;

use super::restore::{self, Inheritance};
use super::{Decision, Intent, Snapshot, UpdateInputs};
use crate::addons;
use crate::crypto::sha256;
use crate::engine::{History, Observed, Plan, Removal};
use crate::error::{Error, Result};
use crate::guards::{Evidence, etcd_skew, skew};
use crate::model::{AppliedState, ApplyStatus, Inputs, Model};
use crate::resources::{FloatingIp, KeyState, Launches, Server};
use crate::spec::{Members, Role};

pub struct UpdateTarget {
    pub model: Model,
    pub members: Members,
    /// The nodes that the plan creates.
    pub launches: Launches,
    /// What the store has now.
    pub before: AppliedState,
    /// What to store before the first task, if anything, and after the last.
    pub during: Option<AppliedState>,
    pub after: Option<AppliedState>,
    /// Whether the plan covers the whole cluster. Then `after` has yet to get the ids and
    /// addresses of what the tasks make.
    pub is_whole: bool,
    /// A digest of what shapes new resources besides the spec, and shows in no line of the plan.
    pub choices: String,
    /// The version that workers and add-ons wait for the control planes to get, if they do.
    pub awaited: Option<semver::Version>,
}

pub fn decide(snapshot: &Snapshot, intent: &Intent, now: Timestamp) -> Result<Decision> {
    let Snapshot { owner, applied, namesakes, .. } = snapshot;
    let (stored, read) = (snapshot.stored()?, snapshot.update.as_ref());
    let read @ UpdateInputs { spec, versions, offerings, revisions, .. } =
        read.ok_or_else(|| snapshot.unread())?;
    let (revision, original) = (stored.revision, intent.original());
    let (is_step, is_whole) = match original {
        Intent::Update(filter) => {
            filter.groups.iter().try_for_each(|name| stored.manifests.group(name).map(drop))?;
            (false, filter.is_whole())
        }
        Intent::RollStep { .. } => (true, false),
        _ => (false, true),
    };

    let pins = &restore::pin(snapshot, intent.backup(), &versions.kubernetes, now)?;
    let restoring = pins.unfinished_restore();
    let mut interim =
        skew::interim(versions, applied, &snapshot.observed).filter(|_| restoring.is_none());
    interim.iter_mut().for_each(|it| it.borrow_from(versions, &addons::recent(&spec.cluster)));
    let inheritance = restoring.map_or(Ok(None), |it| Inheritance::find(snapshot, read, it));
    let inherited = inheritance.as_ref().ok().and_then(Option::as_ref);
    let secrets = inherited.map_or(&snapshot.secrets, |it| &it.secrets);
    let mut observed = snapshot.observed.clone();
    observed.extend(inherited.map(Inheritance::as_observed));

    let mut members = Members::of(&spec.groups);
    let mut out_of_balancer = BTreeSet::new();
    if let Some(journal) = intent.journal() {
        members.extend(journal.surge_slots(&members));
        out_of_balancer.extend(journal.begun.keys().cloned());
    }
    let key_state = &KeyState::new(&observed, now);
    let inputs = Inputs {
        spec,
        members: &members,
        revision,
        owner,
        offerings,
        pins,
        versions,
        interim: interim.as_ref(),
        secrets,
        key_state,
        out_of_balancer: &out_of_balancer,
    };
    let model = Model::build(&inputs);
    // An address that someone else bound to one of our ports is theirs to unbind.
    let is_lent = |address| model.pins.borrowed.contains_key(&address);
    observed.retain(|item| FloatingIp::borrowed(item).is_none_or(is_lent));
    for item in &mut observed {
        item.force_replace = restoring.is_some_and(|restore| restore.discards(&item.id))
            || matches!(original, Intent::RollStep { step, .. } if step.replace.contains(&item.id));
        if needs_no_drain(item, intent) {
            item.removal = Removal::Freely;
        }
    }
    let earlier = earlier_model(applied, read, &inputs);
    let is_settled = applied.status == ApplyStatus::Settled(revision);
    let history = match earlier.as_ref().or(is_settled.then_some(&model)) {
        // What an unfinished roll has deleted was not deleted outside kopstack.
        Some(last) if out_of_balancer.is_empty() => History::Applied(&last.blueprint),
        _ => History::Unsettled,
    };
    let mut plan = Plan::update(&model.blueprint, &observed, history);

    let running = etcd_skew::Running::new(&spec.cluster, applied, &observed, revisions);
    let etcd = running.oldest();
    let evidence = Evidence {
        owner,
        namesakes,
        observed: &snapshot.observed,
        applied,
        etcd: &etcd,
        spec,
        revision,
        versions,
        pins,
        backup: intent.backup(),
        is_whole,
        model: &model,
        plan: &plan,
    };
    evidence.check_premises()?;
    let choices = serde_json::json!([model.pins, versions, interim, secrets]).to_string();
    let (keys, secrets) = inheritance?.map(|it| (it.keys, it.secrets)).unzip();
    let mut refusals = [&model.problems[..], &read.unreachable_addons].concat();
    // What an incomplete model leaves out would look like a deletion, and be refused too.
    if refusals.is_empty() {
        refusals = evidence.refusals();
    }
    if is_step && refusals.is_empty() {
        refusals.extend(require_applied(applied.status, revision).err());
    }
    let warnings = [
        spec.warnings.clone(),
        model.warnings.clone(),
        evidence.warnings(),
        key_state.warnings(),
        etcd_skew::warnings(&spec.cluster, versions),
    ];

    match original {
        Intent::Update(filter) if !is_whole => {
            plan.restrict(|key, slot| filter.includes(&spec.groups, key, slot));
        }
        Intent::RollStep { step, .. } => plan.restrict(|key, slot| step.includes(key, slot)),
        _ => {}
    }
    if let Intent::DeleteDrained { shown, .. } = intent {
        plan.restrict(|key, _| shown.contains(key));
    }

    let new_nodes = plan.created().filter_map(|key| model.nodes.get_key_value(key));
    let launches = new_nodes.map(|(key, machine)| (key.name.clone(), Rc::clone(machine))).collect();
    let planes = model.nodes.iter().filter(|(_, machine)| machine.role == Role::ControlPlane);
    let planes = Vec::from_iter(planes.map(|(key, _)| key));
    let etcd_after = running.after(&plan, &planes, &etcd_skew::wanted(&spec.cluster, versions));
    let awaited = interim.as_ref().map(|_| versions.kubernetes.clone());
    // A step of a roll leaves the rest as settled as it found it.
    let status = if is_step && is_settled { applied.status } else { ApplyStatus::Partial };
    let (pins, versions) = (model.pins.clone(), Some(versions.clone()));
    let during = AppliedState { status, pins, versions, interim, etcd };
    let status = if is_whole { ApplyStatus::Settled(revision) } else { status };
    let after = AppliedState { status, etcd: etcd_after, ..during.clone() };
    let runs = is_step || !plan.tasks.is_empty();
    let target = UpdateTarget {
        model,
        members,
        launches,
        before: applied.clone(),
        during: runs.then_some(during),
        after: (runs || is_whole).then_some(after),
        is_whole,
        choices: sha256(choices.as_bytes()),
        awaited,
    };
    let (target, warnings) = (Some(target), warnings.concat());
    Ok(Decision {
        plan,
        observed,
        target,
        keys,
        secrets,
        warnings,
        refusals,
        ..Decision::default()
    })
}

fn needs_no_drain(item: &Observed, intent: &Intent) -> bool {
    let server = item.details::<Server>();
    server.is_some_and(|it| it.role() == Some(Role::Bastion) || intent.skips_drain(&item.id))
}

/// The model of the revision that was applied last, if that is an earlier one. With it, the plan
/// can tell a change in the spec from one that was made by hand.
fn earlier_model(applied: &AppliedState, read: &UpdateInputs, now: &Inputs<'_>) -> Option<Model> {
    let revision = applied.status.revision().filter(|it| *it != now.revision)?;
    let spec = &Rc::new(applied.pins.fit(read.revisions.get(&revision)?.resolve().ok()?));
    let (versions, interim) = (applied.versions.as_ref()?, applied.interim.as_ref());
    let members = &Members::of(&spec.groups);
    Some(Model::build(&Inputs { spec, members, versions, interim, ..*now }))
        .filter(|model| model.problems.is_empty())
}

/// A roll would make new servers for a network, firewall or add-ons that are not there yet.
pub fn require_applied(applied: ApplyStatus, revision: u64) -> Result<()> {
    match applied {
        ApplyStatus::Settled(applied) if applied != revision => Err(Error::new(format!(
            "the spec is at revision {revision}, and the cloud at {applied}"
        ))
        .hint("apply it first:  kopstack update cluster --yes")
        .hint("or do both in one:  kopstack reconcile cluster --yes")),
        ApplyStatus::Settled(_) | ApplyStatus::Partial | ApplyStatus::Draft => Ok(()),
    }
}
