//! Carries out a decision. It chooses nothing.

use super::{ClusterHandle, Event, Operator, state_key};
use crate::decide::{Adoption, Decision, UpdateTarget};
use crate::engine::{self, Context, Key, Task};
use crate::error::{Error, Result};
use crate::model::{EtcdMembers, Model, Pins};
use crate::resources::{CredentialRecord, StoredSettings, user_data};
use crate::spec::Role;
use crate::store::{ClusterStore, Lock};

pub async fn on_cluster(
    cluster: &ClusterHandle<'_>,
    decision: &Decision,
    lock: &Lock,
) -> Result<()> {
    let ClusterHandle { operator, store, stored, owner, .. } = cluster;
    if let Some(state) = &decision.state_first {
        store.write(lock, state).await?;
    }
    if let Some(settings) = &decision.settings_first {
        store.publish(lock, settings).await?;
    }
    if decision.target.is_none() && decision.plan.tasks.is_empty() {
        store_secrets(decision, store, lock).await?;
    } else {
        let known = decision.plan.known.clone();
        let context = Context::new(cluster.cloud().await?, owner, Some((store, lock)), known);
        match &decision.target {
            Some(target) => update(operator, decision, target, &context).await?,
            None => run_tasks(operator, decision, &context).await?,
        }
    }
    cluster.sightings.note_deleted(decision.plan.deleted());
    if let Some(state) = &decision.state {
        store.write(lock, state).await?;
    }
    // The spec changes last, so that a run which was cut short can be repeated.
    if let Some(manifests) = &decision.manifests {
        store.save(lock, Some(stored), manifests).await?;
    }
    if let Some(change) = &decision.keyring {
        state_key::apply(store, change, lock).await?;
    }
    if let Some(adoption) = &decision.adoption {
        adopt(cluster, adoption, lock).await?;
    }
    Ok(())
}

async fn adopt(
    ClusterHandle { store, stored, .. }: &ClusterHandle<'_>,
    Adoption { home, moves_from, withdraws_settings, lost_revision, .. }: &Adoption,
    lock: &Lock,
) -> Result<()> {
    lock.open_ledger(home.documents.clone()).await;
    if moves_from.is_some() {
        store.require_servable()?;
        if let Some(mut record) = store.read::<CredentialRecord>().await? {
            record.follow_move(home.generation);
            store.write(lock, &record).await?;
        }
    }
    if *withdraws_settings {
        store.unpublish(lock).await?;
    } else if moves_from.is_some()
        && let Some(settings) =
            store.published::<StoredSettings>().await?.and_then(|it| it.without_workers())
    {
        // That part names objects of the old store. The next update writes it anew.
        store.publish(lock, &settings).await?;
    }
    if let Some(newest) = lost_revision {
        store.save_after(lock, Some(stored), &stored.manifests, *newest).await?;
    }
    store.write_home(lock, home, true).await
}

pub async fn run(operator: &Operator, tasks: &[Task], context: &Context<'_>) -> Result<()> {
    let report = |progress: engine::Progress<'_>| (operator.report)(Event::Task(progress));
    engine::run(tasks, context, &report).await
}

pub async fn run_tasks(
    operator: &Operator,
    decision: &Decision,
    context: &Context<'_>,
) -> Result<()> {
    let outcome = run(operator, &decision.plan.tasks, context).await;
    outcome.map_err(|error| decision.blockers.iter().fold(error, Error::detail))
}

/// The keys go last, since a restore that finds none stores both again.
async fn store_secrets(decision: &Decision, store: &ClusterStore, lock: &Lock) -> Result<()> {
    if let Some(secrets) = &decision.secrets {
        store.write(lock, secrets).await?;
    }
    if let Some(keys) = &decision.keys {
        store.write(lock, keys).await?;
    }
    Ok(())
}

async fn update(
    operator: &Operator,
    decision: &Decision,
    target: &UpdateTarget,
    context: &Context<'_>,
) -> Result<()> {
    let (store, lock) = context.state()?;
    if let Some(during) = &target.during {
        begin(target, context).await?;
        store_secrets(decision, store, lock).await?;
        if let Err(error) = run_tasks(operator, decision, context).await {
            let mut reached = during.clone();
            pin_progress(&mut reached.pins, &target.model, context);
            if reached != *during {
                // If this fails too, the next update learns the same from the servers.
                let _ = store.write(lock, &reached).await;
            }
            return Err(error);
        }
    }
    end(decision, target, context, |_| true).await
}

/// Comes before an update's first task.
pub async fn begin(target: &UpdateTarget, context: &Context<'_>) -> Result<()> {
    let (store, lock) = context.state()?;
    user_data::prepare(&target.launches, context).await?;
    match target.during.as_ref().filter(|during| **during != target.before) {
        Some(during) => store.write(lock, during).await,
        None => Ok(()),
    }
}

/// Records what the tasks have made and deleted. Those that are not done have not been started.
pub async fn end(
    decision: &Decision,
    target: &UpdateTarget,
    context: &Context<'_>,
    is_done: impl Fn(&Key) -> bool,
) -> Result<()> {
    let (store, lock) = context.state()?;
    let Some(mut after) = target.after.clone() else { return Ok(()) };
    for spared in decision.plan.deleted().filter(|item| !is_done(&item.key)) {
        after.inventory.add(spared.key.kind, &spared.id);
    }
    for key in decision.plan.created() {
        if let Some(id) = context.id_of(key) {
            after.inventory.add(key.kind, &id);
        }
    }
    match target.is_whole {
        true => pin_results(&mut after.pins, &target.model, context)?,
        false => pin_progress(&mut after.pins, &target.model, context),
    }
    if after != *target.during.as_ref().unwrap_or(&target.before) {
        store.write(lock, &after).await?;
    }
    Ok(())
}

/// Notes what the control planes rely on, if an update that left work undone has made any.
fn pin_progress(pins: &mut Pins, model: &Model, context: &Context<'_>) {
    let mut planes = model.nodes.iter().filter(|(_, machine)| machine.role == Role::ControlPlane);
    if !planes.any(|(key, _)| context.id_of(key).is_some()) {
        return;
    }
    for port in &model.stable_ports {
        pins.addresses.extend(context.address(port).map(|address| (port.name().into(), address)));
    }
    let volumes = model.etcd_volumes.iter();
    pins.enter_service(volumes.map(|(etcd, member, it)| (etcd, member, context.id(it).ok())));
}

/// Notes the addresses and volumes that the cluster relies on from now on.
fn pin_results(pins: &mut Pins, model: &Model, context: &Context<'_>) -> Result<()> {
    for port in &model.stable_ports {
        pins.addresses.insert(port.name().into(), context.address(port)?);
    }
    let mut members = EtcdMembers::new();
    for (etcd, member, volume) in &model.etcd_volumes {
        members.entry(etcd.clone()).or_default().insert(member.clone(), context.id(volume)?);
    }
    pins.settle_etcd(members);
    pins.in_service = true;
    pins.tags = model.tags.clone();
    Ok(())
}
