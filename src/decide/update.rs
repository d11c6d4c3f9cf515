//! The plan that brings the cloud in line with the spec, in whole or in part.

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::Timestamp;

use super::choices::Choices;
use super::restore::{self, Inheritance};
use super::{
    Decision, Intent, Slots, Snapshot, SpecChanges, UpdateInputs, disruption, edits, in_service,
    new_balancer, wake,
};
use crate::addons;
use crate::bootstrap::{EncryptionKey, SecretKind};
use crate::engine::{Action, History, Observed, Plan, Removal, Resource};
use crate::error::{Error, Result};
use crate::guards::servers::servers;
use crate::guards::{Evidence, encryption, etcd_skew, fields, neighbours, skew};
use crate::model::{AppliedState, ApplyStatus, Inputs, Inventory, Model};
use crate::resources::{FloatingIp, KeyState, Launches, Server, Settings};
use crate::spec::{Group, Members, Resolved, Role};

const RELEASE: &str = env!("CARGO_PKG_VERSION");

pub struct UpdateTarget {
    pub model: Model,
    pub members: Members,
    /// The groups that the autoscaler sizes, before the update or after it.
    pub autoscaled: BTreeSet<String>,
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
    pub choices: Choices,
    /// The version that workers and add-ons wait for the control planes to get, if they do.
    pub awaited: Option<semver::Version>,
    /// Whether any server is outdated, also beyond the limits of the plan.
    pub has_outdated: bool,
}

pub fn decide(snapshot: &Snapshot, intent: &Intent, now: Timestamp) -> Result<Decision> {
    let Snapshot { owner, applied, namesakes, .. } = snapshot;
    let (stored, read) = (snapshot.stored()?, snapshot.update.as_ref().ok_or(snapshot.unread())?);
    let UpdateInputs { spec, versions, offerings, revisions, .. } = read;
    if let Intent::Update(filter) = intent.original() {
        filter.groups.iter().try_for_each(|name| stored.manifests.group(name).map(drop))?;
    }
    let earlier = &fields::earlier(revisions, &stored.manifests, spec);
    let mut pins = restore::pin(snapshot, intent.backup(), &versions.kubernetes, now)?;
    let last = applied.revisions().into_iter().filter(|it| *it < stored.revision);
    let last = Vec::from_iter(last.map(|it| earlier.get(&it).map(|it| &it.spec)));
    pins.note_verification(spec, last.iter().flatten().copied());
    let is_on_record = applied.status == ApplyStatus::Draft || !applied.revisions().is_empty();
    let last = Option::<Vec<_>>::from_iter(last).filter(|_| is_on_record);
    let pins = in_service::catch_up(pins, &spec.cluster, &snapshot.observed);
    let pins =
        &new_balancer::pin(pins, (&spec.cluster, stored.revision), &snapshot.observed, intent)?;
    let restoring = pins.unfinished_restore();
    let mut interim =
        skew::interim(versions, applied, &snapshot.observed).filter(|_| restoring.is_none());
    interim.iter_mut().for_each(|it| it.borrow_from(versions, &addons::recent(&spec.cluster)));
    let inheritance =
        restoring.map_or(Ok(None), |it| Inheritance::find(snapshot, read, (it, intent.backup())));
    let inherited = inheritance.as_ref().ok().and_then(Option::as_ref);
    let mut observed = snapshot.observed.clone();
    if let Some(keys) = inherited.map(Inheritance::as_observed) {
        observed.retain(|item| item.key != keys.key);
        observed.push(keys);
    }

    let journal = &intent.journal().cloned().unwrap_or_default();
    let slots = Slots::taking_over(intent.takes_over(), spec, &observed, journal, now);
    let members = slots.members(spec, journal);
    let is_settled = applied.status == ApplyStatus::Settled(stored.revision);
    let applied_groups = intent.applied_groups(&spec.groups, is_settled);
    let inputs = &Inputs {
        spec,
        earlier: last.as_deref(),
        members: &members,
        revision: stored.revision,
        owner,
        offerings,
        pins,
        versions,
        interim: interim.as_ref(),
        secrets: inherited.map_or(&snapshot.secrets, |it| &it.secrets),
        key_state: &KeyState::new(&observed, &snapshot.sealing, now),
        has_etcd_data: applied.hibernation.as_ref().is_some_and(|it| it.backup.is_some()),
        is_hibernating: wake::stays_in(applied, intent).is_some(),
        out_of_balancer: &slots.found.begun,
        step: intent.step().map(|step| &step.slots),
        applied_groups: applied_groups.as_ref(),
        shown_addons: intent.shown_addons(),
    };
    let model = Model::build(inputs);
    settle_fates(&mut observed, &model, intent, (&spec.groups, &members), snapshot);
    let mut plan = compare(&model, (&observed, &slots), applied, read, (inputs, intent));
    slots.explain(&mut plan);
    new_balancer::explain(&mut plan, &spec.cluster, (&applied.pins, pins));
    if inputs.is_hibernating {
        wake::make_no_server(&mut plan);
    }
    disruption::add(&mut plan, &observed, &spec.groups);

    let running = etcd_skew::Running::new(&spec.cluster, applied, &observed, revisions);
    let evidence = Evidence {
        owner,
        namesakes,
        observed: &snapshot.observed,
        applied,
        etcd: &running.oldest(),
        spec,
        revision: snapshot.newest.unwrap_or(stored.revision),
        earlier,
        versions,
        pins,
        secrets: inputs.secrets,
        backup_encryption: read.kept_keys.as_ref().and_then(|it| it.encryption_config.as_ref()),
        backup: intent.backup(),
        model: &model,
        plan: &plan,
    };
    evidence.check_premises()?;
    let (mut refusals, mut warnings) = judge(&evidence, (snapshot, read), inputs, intent);
    let has_outdated = plan.count(Action::Outdated) > 0;
    warnings.extend(neighbours::warnings(&spec.cluster, &snapshot.neighbours));
    warnings.extend(wake::warning(snapshot, intent));
    warnings.extend(new_balancer::warning(&spec.cluster, pins));
    let revisions_wanted = edits::revisions_wanted(&evidence);
    let changes = SpecChanges::find(&evidence, &running, interim.is_some());
    warnings.extend(edits::warnings(&evidence, &changes.settings));
    for (at, disruption) in edits::disruptions(&evidence) {
        plan.changes[at].disruptions.push(disruption);
    }
    intent.restrict(&mut plan, &spec.groups);
    if restoring.is_some() {
        restore::order(&mut plan);
    }
    if servers(&observed).next().is_none() {
        // The state store has shown its rights by the lock.
        plan.hold_back(Server::KIND, |kind| kind != Settings::KIND);
    }
    let spec_changes = changes.within(&plan, intent.is_whole());
    refusals.extend(intent.step().and_then(|step| step.refusal(&plan)));
    let target = Some(target(model, &plan, inputs, snapshot, &running, intent, has_outdated));
    let awaits_wake = inputs.is_hibernating && intent.is_whole() && !is_settled;
    let (keys, secrets) = inheritance?.map(|it| (it.keys, it.secrets)).unzip();
    let in_flux = slots.in_flux;
    let decision =
        Decision { spec_changes, revisions_wanted, in_flux, awaits_wake, ..Default::default() };
    Ok(Decision { plan, observed, target, keys, secrets, warnings, refusals, ..decision })
}

/// Marks what is replaced on request, what is left alone, and what needs no drain.
fn settle_fates(
    observed: &mut Vec<Observed>,
    model: &Model,
    intent: &Intent,
    groups: (&[Group], &Members),
    snapshot: &Snapshot,
) {
    // An address that someone else bound to one of our ports is theirs to unbind.
    let is_lent = |address| model.pins.borrowed.contains_key(&address);
    observed.retain(|item| FloatingIp::borrowed(item).is_none_or(is_lent));
    for item in observed {
        item.is_left_alone = !intent.may_change(item, groups, snapshot.is_overtaken())
            || wake::leaves_alone(item, model, (&snapshot.applied, intent));
        item.force_replace |= intent.step().is_some_and(|step| step.replace.contains(&item.id))
            || model.pins.unfinished_restore().is_some_and(|it| it.discards(&item.id));
        let role = item.details::<Server>().map(|server| server.role());
        if role.is_some_and(|role| role == Some(Role::Bastion) || intent.skips_drain(&item.id)) {
            item.removal = Removal::Freely;
        }
    }
}

/// The model that was applied last tells a change in the spec from one that was made by hand.
fn compare(
    model: &Model,
    (observed, slots): (&[Observed], &Slots),
    applied: &AppliedState,
    read: &UpdateInputs,
    (now, intent): (&Inputs<'_>, &Intent),
) -> Plan {
    let earlier = applied.status.revision().filter(|it| *it != now.revision).and_then(|revision| {
        let spec = &Rc::new(applied.pins.fit(read.revisions.get(&revision)?.resolve().ok()?));
        let (versions, interim) = (applied.versions.as_ref()?, applied.interim.as_ref());
        let mut staying = Resolved::clone(spec);
        staying.groups.retain(|it| !applied.deleted_groups.contains(&it.name));
        let members = &Members::of(&staying, &slots.found);
        Some(Model::build(&Inputs { spec, members, versions, interim, ..*now }))
            .filter(|model| model.problems.is_empty())
    });
    let is_settled = applied.status == ApplyStatus::Settled(now.revision);
    // What a roll, a restore or a wake does on its way is no change outside kopstack.
    let is_moving = intent.step().is_some()
        || applied.hibernation.is_some() && !now.is_hibernating
        || intent.journal().is_some_and(|it| !it.begun.is_empty() || !it.surge.is_empty())
        || observed.iter().any(|item| item.force_replace);
    let history = match earlier.as_ref().or(is_settled.then_some(model)) {
        Some(last) if !is_moving => match applied.release.as_deref() {
            Some(RELEASE) => History::Applied(&last.blueprint),
            _ => History::AppliedByAnother(&last.blueprint),
        },
        _ => History::Unsettled,
    };
    Plan::update(&model.blueprint, observed, history)
}

/// The refusals and the warnings.
fn judge(
    evidence @ Evidence { spec, model, applied, .. }: &Evidence<'_>,
    (snapshot, read): (&Snapshot, &UpdateInputs),
    &Inputs { revision, key_state: keys, .. }: &Inputs<'_>,
    intent: &Intent,
) -> (Vec<Error>, Vec<String>) {
    let mut refusals = [&model.problems[..], &read.unreachable_addons].concat();
    // What an incomplete model leaves out would look like a deletion, and be refused too.
    if refusals.is_empty() {
        refusals = match intent.step() {
            // The guards would take the earlier revision for a step back, which no worker can make.
            Some(step) if snapshot.is_overtaken() && !step.has_control_plane(&spec.groups) => {
                evidence.plan.refusals.clone()
            }
            _ => evidence.refusals(),
        };
    }
    if intent.step().is_some() && refusals.is_empty() {
        refusals.extend(require_applied(applied.status, revision).err());
    }
    let mut warnings = [&spec.warnings[..], &model.warnings, &evidence.warnings()].concat();
    warnings.extend(keys.warnings());
    warnings.extend(etcd_skew::warnings(&spec.cluster, evidence.versions));
    (refusals, warnings)
}

/// What the plan launches, and the applied state before, during and after it.
fn target(
    model: Model,
    plan: &Plan,
    inputs @ &Inputs { spec, members, revision, versions, interim, secrets, .. }: &Inputs<'_>,
    snapshot @ Snapshot { applied: before, observed, .. }: &Snapshot,
    running: &etcd_skew::Running,
    intent: &Intent,
    has_outdated: bool,
) -> UpdateTarget {
    let new_nodes = plan.created().filter_map(|key| model.nodes.get_key_value(key));
    let launches = new_nodes.map(|(key, machine)| (key.name.clone(), Rc::clone(machine))).collect();
    let planes = model.nodes.iter().filter(|(_, machine)| machine.role == Role::ControlPlane);
    let planes = Vec::from_iter(planes.map(|(key, _)| key));
    let etcd_after = running.after(plan, &planes, &etcd_skew::wanted(&spec.cluster, versions));
    // A preview-only recipient must get the same digest.
    let withheld = snapshot.sealing.key.as_ref().map(|_| secrets.without_secrets());
    let choices =
        Choices::new(&model.pins, versions, interim, withheld.as_ref().unwrap_or(secrets));
    let awaited = interim.map(|_| versions.kubernetes.clone());
    let (is_step, is_whole) = (intent.step().is_some(), intent.is_whole());
    // A step of a roll, what follows a drain, or a wake leaves the rest as settled as it found it.
    let is_part = is_step || matches!(intent, Intent::DeleteDrained { .. } | Intent::Wake);
    let settled = ApplyStatus::Settled(revision);
    let status = if is_part && before.status == settled { settled } else { ApplyStatus::Partial };
    let (pins, versions, interim) = (model.pins.clone(), Some(versions.clone()), interim.cloned());
    let mut encryption_keys = encryption::used_keys(before, secrets, observed);
    if spec.cluster.encryption_config && plan.created().any(|key| planes.contains(&key)) {
        let config = secrets.get(SecretKind::EncryptionConfig);
        encryption_keys.extend(config.into_iter().flat_map(EncryptionKey::digests));
    }
    let is_complete = is_whole || before.inventory.is_complete;
    let inventory = Inventory::of(observed, is_complete && plan.created().next().is_none());
    let before_restore = intent.backup().map(|_| restore::before(before, observed));
    let etcd = running.oldest();
    let [hibernation, hibernation_after] = wake::records(before, intent);
    let mut during = AppliedState {
        hibernation,
        status,
        pins,
        versions,
        interim,
        etcd,
        encryption_keys,
        inventory,
        before_restore,
        parts: before.parts_after(status, revision),
        ..before.clone()
    };
    if snapshot.is_overtaken() {
        during.keep_choices(before);
    }
    let inventory = Inventory::of(observed, is_complete).after(plan);
    let mut after =
        AppliedState { etcd: etcd_after, inventory, before_restore: None, ..during.clone() };
    after.hibernation = hibernation_after;
    if is_whole {
        (after.status, after.parts, after.release) = (settled, [].into(), Some(RELEASE.into()));
        after.deleted_groups.retain(|_| is_part);
        after.min_sizes.retain(|_, _| is_part);
        after.leaving.take_if(|_| !is_part);
    }
    let runs = is_step || !plan.tasks.is_empty();
    let (during, after) = (runs.then_some(during), (runs || is_whole).then_some(after));
    let specs = inputs.earlier.into_iter().flatten().copied().chain([&**spec]);
    let autoscaled = specs.flat_map(|spec| {
        spec.groups.iter().filter(|it| it.is_autoscaled(&spec.cluster)).map(|it| it.name.clone())
    });
    UpdateTarget {
        model,
        members: members.clone(),
        launches,
        before: before.clone(),
        during,
        after,
        // etcd's members stay those that have run.
        is_whole: is_whole && !inputs.is_hibernating,
        choices,
        awaited,
        has_outdated,
        autoscaled: autoscaled.collect(),
    }
}

/// A roll would make new servers for a network, firewall or add-ons that are not there yet.
pub fn require_applied(applied: ApplyStatus, revision: u64) -> Result<()> {
    let Some(applied) = applied.revision().filter(|it| *it != revision) else { return Ok(()) };
    Err(Error::new(format!("the spec is at revision {revision}, and the cloud at {applied}"))
        .hint("apply it first:  kopstack update cluster --yes")
        .hint("or do both in one:  kopstack reconcile cluster --yes"))
}
