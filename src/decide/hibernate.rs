//! Giving back all servers. Each decision is the next step: to drain, to delete, or to note that no
//! server is left.

use std::collections::BTreeSet;

use jiff::Timestamp;
use nodeup_bundle::SlotState;

use super::{Decision, Intent, Snapshot, in_service, line, update};
use crate::engine::{Action, Key, Observed, Plan, Resource};
use crate::error::{Error, Result};
use crate::guards::servers::{ServerDetails, has_role, servers};
use crate::guards::{encryption, etcd_skew, skew};
use crate::model::{AppliedState, ApplyStatus, Hibernation, Inventory, Stage};
use crate::resources::{Flux, Server, Settings};
use crate::spec::Role;

/// What the command asks for, and what it has done so far.
#[derive(Clone, Default)]
pub struct HibernateStep {
    pub cloud_only: bool,
    pub backup: Option<String>,
    /// The servers' ids.
    pub drained: BTreeSet<String>,
}

pub fn decide(snapshot: &Snapshot, step: &HibernateStep, now: Timestamp) -> Result<Decision> {
    let Snapshot { applied, observed, .. } = snapshot;
    let is_first = applied.hibernation.is_none();
    let has_outdated = is_first && require_wakeable(snapshot, now)?.has_outdated();
    require_none_stranded(observed)?;

    let mut going =
        Vec::from_iter(observed.iter().filter(|it| it.key.kind == Server::KIND).cloned());
    let state = record(snapshot, step, going.is_empty())?;
    let drained = state.hibernation.iter().flat_map(|it| &it.drained).collect::<BTreeSet<_>>();
    // Once most control planes are gone, or if they never came back, there is no API to ask.
    let can_drain = !step.cloud_only && (is_first || has_quorum(applied, observed));
    let needs_drain = |item: &&Observed| {
        can_drain && !has_role(item, Role::Bastion) && !drained.contains(&item.id)
    };
    let undrained = Vec::from_iter(going.iter().filter(needs_drain).cloned());

    let planes = going.iter().filter(|it| has_role(it, Role::ControlPlane));
    let planes = Vec::from_iter(planes.map(|it| it.id.clone()));
    for item in going.iter_mut().filter(|it| !planes.contains(&it.id)) {
        item.uses.extend(planes.iter().cloned());
    }
    let mut plan = Plan::teardown(&going);
    for (change, item) in plan.changes.iter_mut().zip(&going) {
        if undrained.iter().any(|it| it.id == item.id) {
            change.action = Action::Drain;
        }
        change.reason = "until the cluster wakes".into();
        let is_forced = step.cloud_only && !drained.contains(&item.id);
        change.disruptions = losses(item, is_forced);
    }
    if !undrained.is_empty() {
        (plan.tasks, plan.undrained) = (Vec::new(), undrained);
    }

    // The lock alone would not do: after a kill, the cluster would refill the slots, and grow for
    // the pods that were drained.
    let settings_first = observed.iter().find_map(|it| it.details::<Settings>()?.without_workers());
    if settings_first.is_some() {
        let reason = "the cluster stops adding and repairing workers";
        plan.changes.push(line(Action::Update, Key::of::<Settings>(Settings::NAME), reason));
    }

    let mut warnings = Vec::new();
    if is_first && step.cloud_only {
        warnings.push(
            "--cloudonly takes no backup, so etcd's volumes alone hold what was written since the \
             last one; if etcd works, first:  kopstack create backup"
                .into(),
        );
    }
    if has_outdated {
        warnings.push("outdated servers come back as the applied spec describes them".into());
    }
    Ok(Decision {
        plan,
        observed: going,
        warnings,
        takes_backup: is_first && !step.cloud_only && step.backup.is_none(),
        settings_first,
        state_first: Some(state).filter(|it| it != applied),
        ..Decision::default()
    })
}

/// No server goes unless all can be made again. Returns what an update would do.
fn require_wakeable(snapshot: &Snapshot, now: Timestamp) -> Result<Decision> {
    let name = &snapshot.owner.cluster;
    require_settled(name, &snapshot.applied)?;
    let update = update::decide(snapshot, &Intent::update(), now)?;
    let wanted = update.target.iter().flat_map(|it| it.model.blueprint.all::<Server>());
    let obstacles = wanted.flat_map(Resource::objections).chain(update.refusals.iter().cloned());
    Error::all(obstacles).map_err(|error| {
        error
            .context(format!("cluster {name} could not be woken, so it stays awake"))
            .hint(format!("mend that, and apply it:  kopstack update cluster {name} --yes"))
    })?;
    Ok(update)
}

/// Servers come back from one revision, which the rest of the cloud must be in line with.
pub(super) fn require_settled(name: &str, applied: &AppliedState) -> Result<()> {
    let error = match applied.status {
        ApplyStatus::Settled(_) => return Ok(()),
        ApplyStatus::Draft => format!("cluster {name} has not been built"),
        ApplyStatus::Partial => format!("the last update of {name} was limited, or cut short"),
    };
    Err(Error::new(error).hint(format!("first:  kopstack update cluster {name} --yes")))
}

/// Nova would free such a server's volumes, and the woken cluster would write to them too.
fn require_none_stranded(observed: &[Observed]) -> Result<()> {
    let has_server = |flux: &Flux| {
        observed.iter().any(|it| it.key.kind == Server::KIND && it.own_slot() == Some(&flux.slot))
    };
    let stranded = Flux::all(observed).into_iter().filter(|it| it.state == SlotState::Stranded);
    Error::all(stranded.filter(has_server).map(|flux| {
        Error::new("a server that could not be stopped may still be writing").hint(flux.note())
    }))
}

/// The applied state, with all that the guards could otherwise learn only from the servers.
fn record(snapshot: &Snapshot, step: &HibernateStep, is_done: bool) -> Result<AppliedState> {
    let Snapshot { applied, observed, secrets, .. } = snapshot;
    let read = snapshot.update.as_ref().ok_or_else(|| snapshot.unread())?;
    let (cluster, before) = (&read.spec.cluster, applied.hibernation.as_ref());
    let drained = before.iter().flat_map(|it| &it.drained).chain(&step.drained);
    let hibernation = Hibernation {
        stage: if is_done { Stage::Hibernating } else { Stage::Stopping },
        backup: step.backup.clone().or_else(|| before?.backup.clone()),
        kubernetes: skew::oldest_control_plane(applied, observed)
            .or_else(|| Some(applied.running_versions()?.kubernetes.clone())),
        drained: drained.filter(|_| !is_done).cloned().collect(),
    };
    Ok(AppliedState {
        hibernation: Some(hibernation),
        pins: in_service::catch_up(applied.pins.clone(), cluster, observed),
        etcd: etcd_skew::Running::new(cluster, applied, observed, &read.revisions).oldest(),
        encryption_keys: encryption::used_keys(applied, secrets, observed),
        inventory: Inventory::of(observed, applied.inventory.is_complete),
        ..applied.clone()
    })
}

fn has_quorum(applied: &AppliedState, observed: &[Observed]) -> bool {
    let stays = |it: &ServerDetails| it.server.task_state.as_deref() != Some("deleting");
    let planes = servers(observed).filter(|(_, it)| it.may_run_etcd() && stays(it));
    planes.count() * 2 > applied.pins.etcd_size()
}

fn losses(item: &Observed, is_forced: bool) -> Vec<String> {
    let Some(server) = item.details::<Server>() else { return Vec::new() };
    let ending = match (server.role(), is_forced) {
        (Some(Role::Bastion), _) => "SSH sessions through the bastions end",
        (_, false) => "all pods end, whatever their disruption budgets say",
        (_, true) => "pods are cut off as by a power failure, and lose what they have not synced",
    };
    let mut losses = vec![
        "the API and all workloads are down until the cluster wakes".into(),
        ending.into(),
        "root disks go with their servers, with what pods keep in emptyDir and hostPath".into(),
    ];
    let group = server.group();
    if server.has_extra_volumes() {
        losses.push(format!(
            "the `volumes` of group {group} go with their servers, and come back blank"
        ));
    }
    losses
}
