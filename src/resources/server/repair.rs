//! What can be mended on a running server, and what makes it outdated.

use std::collections::BTreeSet;
use std::slice::from_ref;

use super::removal::SOFT_DELETED;
use super::{
    Details, ETCD_PREFIX, INPUT_PREFIX, NAME_KEY, NETWORKS_INPUT, Server, brief, key_state, launch,
};
use crate::bootstrap::{EMPTY_INPUT, NTP_INPUT};
use crate::engine::{Context, Diff, Differences, Effect, Readiness};
use crate::error::Result;
use crate::openstack::{Service, cinder, nova};
use crate::resources::{labels, release};
use crate::spec::Role;

const STATUS: &str = "status";
const NAME: &str = "name";
const PORT: &str = "port";
const ADDITIONAL_PORTS: &str = "additionalPorts";
const VOLUMES: &str = "volumes";

fn holds_volume(server: &nova::Server, id: &str) -> bool {
    server.volumes.iter().any(|volume| volume.id == id)
}

pub fn compare(wanted: &Server, found: &Details, diff: &mut Diff<'_>) {
    let server = &found.server;
    let status = match (server.task_state.as_deref(), &server.fault) {
        (Some("deleting"), _) => "DELETING".into(),
        (_, Some(fault)) if server.status == "ERROR" => format!("ERROR ({})", fault.message.trim()),
        _ => server.status.clone(),
    };
    let effect = match server.status.as_str() {
        _ if status == "DELETING" => Some(Effect::Replace),
        "ERROR" | SOFT_DELETED => Some(Effect::Replace),
        "BUILD" => Some(Effect::Wait),
        "SHUTOFF" => Some(Effect::InPlace),
        "PAUSED" | "SUSPENDED" | "SHELVED" | "SHELVED_OFFLOADED" => Some(Effect::Outdated),
        _ => None,
    };
    if let Some(effect) = effect {
        diff.report(effect, STATUS, &status, "ACTIVE");
        if effect == Effect::Replace {
            if server.status == "ERROR" && server.launched_at.is_some() {
                diff.disrupts("a server in ERROR is not drained: pods that still run on it end");
            }
            return;
        }
    }

    let mut has_new_volume = false;
    for (etcd, volume) in &wanted.volumes {
        // If someone has removed this metadata, the volume is taken to be the right one.
        if let Some(noted) = server.metadata.get(&format!("{ETCD_PREFIX}{etcd}")) {
            has_new_volume |= diff.link(Effect::Replace, volume.name(), Some(noted), volume);
        }
    }
    if has_new_volume {
        return;
    }
    // The cloud controller finds a server by its name.
    if let Some(name) = server.metadata.get(NAME_KEY) {
        diff.value(Effect::InPlace, NAME, &server.name, name);
    }
    wanted.machine.labels.compare(&server.metadata, diff);
    let mut inputs = wanted.inputs(diff.known);
    let awaited = wanted.machine.boot.awaited.clone().into_iter();
    inputs.extend(awaited.map(|(name, value)| (name, brief(value))));
    if matches!(server.status.as_str(), "ACTIVE" | "SHUTOFF") {
        let attached = |id: &str| found.ports.iter().any(|port| port == id);
        if !diff.known.id(&wanted.port).is_some_and(attached) {
            diff.link(Effect::InPlace, PORT, None, &wanted.port);
        }
        // A network that it did not boot with is left to its replacement.
        let booted_with = server.metadata.get(&format!("{INPUT_PREFIX}{NETWORKS_INPUT}"));
        if booted_with == inputs.get(NETWORKS_INPUT) {
            let ports = wanted.additional_ports.iter();
            let loose = ports.filter(|port| !diff.known.id(port).is_some_and(attached));
            let loose: Vec<&str> = loose.map(|port| port.name()).collect();
            diff.set(Effect::InPlace, ADDITIONAL_PORTS, None::<String>, loose);
        }
        let held = |volume: &&_| diff.known.id(volume).is_some_and(|id| holds_volume(server, id));
        let missing = wanted.volumes.values().filter(|volume| !held(volume));
        let missing: Vec<&str> = missing.map(|volume| volume.name()).collect();
        diff.set(Effect::InPlace, VOLUMES, None::<String>, missing);
    }

    let flavor = &wanted.machine.hardware.flavor;
    diff.value(Effect::Outdated, "machineType", &server.flavor.original_name, flavor);
    key_state::compare(wanted, found, diff);
    let leads = wanted.machine.manages_workers && wanted.machine.role == Role::ControlPlane;
    if leads && found.has_first_nodeup() {
        let (had, wanted) = ("an earlier one", "one that can size and repair workers");
        diff.report(Effect::Outdated, "nodeup", had, wanted);
    }
    if found.noted(&format!("{INPUT_PREFIX}{NTP_INPUT}")).is_empty() {
        inputs.retain(|input, _| ![NTP_INPUT, EMPTY_INPUT].contains(&input.as_str()));
    }
    let recorded = server.metadata.keys().filter_map(|key| key.strip_prefix(INPUT_PREFIX));
    for input in recorded.chain(inputs.keys().map(String::as_str)).collect::<BTreeSet<_>>() {
        let now = inputs.get(input).map_or("", String::as_str);
        diff.value(Effect::Outdated, input, found.noted(&format!("{INPUT_PREFIX}{input}")), now);
    }
}

pub async fn update(
    wanted: &Server,
    found: &Details,
    differs: &Differences,
    context: &Context<'_>,
) -> Result<()> {
    let (cloud, server) = (context.cloud, &found.server);
    if server.status == "SHUTOFF" && server.task_state.is_none() {
        nova::start_server(cloud, &server.id).await?;
    }
    if differs.at(STATUS) {
        launch::active(wanted, &server.id, context).await?;
    }
    if differs.at(NAME) {
        nova::rename_server(cloud, &server.id, found.noted(NAME_KEY)).await?;
    }
    if differs.at(labels::FIELD) {
        let (labels, path) = (&wanted.machine.labels, format!("/servers/{}", server.id));
        labels.update(&server.metadata, Service::Compute, &path, context).await?;
    }
    let additional = wanted.additional_ports.iter().filter(|_| differs.at(ADDITIONAL_PORTS));
    for port in differs.at(PORT).then_some(&wanted.port).into_iter().chain(additional) {
        let id = context.id(port)?;
        if !found.ports.contains(&id) {
            let attach = async || nova::attach_port(cloud, &server.id, &id).await;
            release::when_free((from_ref(&id), &[]), cloud, attach).await?;
        }
    }
    for volume in wanted.volumes.values().filter(|_| differs.at(VOLUMES)) {
        let id = context.id(volume)?;
        if !holds_volume(server, &id) {
            let attach = async || nova::attach_volume(cloud, &server.id, &id).await;
            release::when_free((&[], from_ref(&id)), cloud, attach).await?;
            let attached = |volume: Option<&cinder::Volume>| match volume.map(|it| &*it.status) {
                Some("in-use") => Ok(Readiness::Done),
                status => Ok(Readiness::still(status)),
            };
            context.wait(&id, "attached", &attached).await?;
        }
    }
    Ok(())
}
