//! `get instances`

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use serde::Serialize;

use crate::cli::common::{ApiAccess, Column, Format, Session, Table, note, warn};
use crate::decide::Intent;
use crate::engine::{Action, Plan};
use crate::error::{Context, Error, Result};
use crate::interrupt::shielded;
use crate::kubernetes::events::{self, Event};
use crate::kubernetes::objects::{NODES, Node};
use crate::resources::{Flux, Instance};
use crate::spec::Role;

/// The servers are worth listing without their nodes, so the API is not given long.
const NODES_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    cluster: Option<String>,
    /// Do not ask Kubernetes, and leave node names out
    #[arg(long, conflicts_with = "ApiAccess")]
    cloudonly: bool,
    #[command(flatten)]
    api: ApiAccess,
}

/// The keys up to `state` are kops's.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: String,
    node_name: String,
    status: &'static str,
    roles: [&'static str; 1],
    #[serde(rename = "internalIP")]
    internal_ip: String,
    #[serde(rename = "externalIP")]
    external_ip: String,
    instance_group: String,
    machine_type: String,
    state: String,
    slot: String,
    /// For the order.
    #[serde(skip)]
    slot_number: u32,
    /// In Nova.
    server_name: String,
    /// What the cluster is doing with the slot, and why.
    #[serde(skip_serializing_if = "String::is_empty")]
    slot_state: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    slot_reason: String,
    /// The cluster's latest about the slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Event>,
}

const UNKNOWN: &str = "Unknown";

fn row(instance: Instance, plan: Option<&Plan>, nodes: &[Node]) -> Row {
    let needs_update = |plan: &Plan| {
        let mut own = plan.changes.iter().filter(|change| change.key == instance.key);
        own.any(|change| change.action != Action::Update)
    };
    let text = |address: Option<IpAddr>| address.map(|it| it.to_string()).unwrap_or_default();
    let node = nodes.iter().find(|node| node.runs_on(&instance.id));
    Row {
        status: match plan.map(needs_update) {
            Some(true) => "NeedsUpdate",
            Some(false) => "UpToDate",
            None => UNKNOWN,
        },
        roles: [instance.role.word()],
        node_name: node.map(|node| node.metadata.name.clone()).unwrap_or_default(),
        id: instance.id,
        internal_ip: text(instance.internal_ip),
        external_ip: text(instance.external_ip),
        instance_group: instance.group,
        machine_type: instance.flavor,
        state: instance.state,
        server_name: instance.name,
        slot: instance.key.name,
        slot_number: instance.slot.number,
        ..Row::default()
    }
}

/// A plan tells little of a slot in flux. One without a server gets a row of its own.
fn add_flux(rows: &mut Vec<Row>, Flux { slot, state, reason, .. }: &Flux) {
    let (name, roles) = (slot.to_string(), [Role::Node.word()]);
    if rows.iter().all(|row| row.slot != name) {
        let (instance_group, slot_number) = (slot.group.to_string(), slot.number);
        rows.push(Row { slot: name.clone(), slot_number, roles, instance_group, ..Row::default() });
    }
    for row in rows.iter_mut().filter(|row| row.slot == name) {
        (row.status, row.slot_state, row.slot_reason) =
            (UNKNOWN, state.to_string(), reason.clone());
    }
}

fn table(rows: &[Row], with_flux: bool) -> Table {
    let columns: [Column<Row>; _] = [
        ("ID", |row| row.id.clone()),
        ("NODE-NAME", |row| row.node_name.clone()),
        ("STATUS", |row| row.status.into()),
        ("ROLES", |row| row.roles[0].into()),
        ("STATE", |row| row.state.clone()),
        ("INTERNAL-IP", |row| row.internal_ip.clone()),
        ("EXTERNAL-IP", |row| row.external_ip.clone()),
        ("INSTANCE-GROUP", |row| row.instance_group.clone()),
        ("MACHINE-TYPE", |row| row.machine_type.clone()),
        ("SLOT", |row| row.slot.clone()),
        ("SERVER-NAME", |row| row.server_name.clone()),
        ("SLOT-STATE", |row| row.slot_state.clone()),
        ("REASON", |row| row.slot_reason.clone()),
    ];
    Table::of(rows, columns).optional("SLOT-STATE", with_flux).optional("REASON", with_flux)
}

fn event_table(events: &BTreeMap<String, Event>) -> Table {
    let rows = events.iter().map(|(subject, Event { time, kind, reason, message })| {
        let subject = if subject.is_empty() { "(all workers)" } else { subject };
        let time = time.map(|time| format!("{time:.0}")).unwrap_or_default();
        [time, subject.into(), kind.clone(), reason.clone(), message.clone()]
    });
    Table::new(["LAST-EVENT", "SUBJECT", "TYPE", "REASON", "MESSAGE"], rows)
}

pub async fn run(session: &Session, args: Args, format: Format) -> Result<()> {
    let (cluster, route) = (&session.load(args.cluster.as_deref()).await?, args.api.route());
    cluster.cloud().await?;
    let (instances, in_flux, plan) = match cluster.plan(&Intent::update()).await {
        Ok(update) => (update.instances(), Flux::all(&update.observed), Some(update.plan)),
        Err(error) => {
            let (instances, in_flux) = cluster.instances_and_flux().await?;
            warn(error.context("cannot tell which servers are up to date"));
            (instances, in_flux, None)
        }
    };
    if instances.is_empty() {
        cluster.require_servers().await?;
        return Err(Error::new(format!("cluster {} has no servers", cluster.name())));
    }
    let is_managed = cluster.stored.manifests.view()?.cluster.manages_workers();
    let ask = async || {
        let client = route.connect(cluster, &instances).await?;
        let nodes = tokio::time::timeout(NODES_TIMEOUT, client.list(NODES)).await;
        let nodes = nodes.context(|| "the Kubernetes API did not answer")??;
        if !is_managed {
            return Ok((nodes, BTreeMap::new()));
        }
        let events = tokio::time::timeout(NODES_TIMEOUT, events::latest(&client)).await;
        let events = events.context(|| "the Kubernetes API did not answer").flatten();
        let events =
            events.map_err(|error| warn(error.context("the cluster's Events are missing")));
        Result::<_>::Ok((nodes, events.unwrap_or_default()))
    };
    let (mut nodes, mut events) = (Vec::new(), BTreeMap::new());
    if !args.cloudonly {
        match shielded(ask()).await? {
            Ok(found) => (nodes, events) = found,
            Err(error) => {
                warn(error.context("node names are missing").hint(route.advice(&instances)))
            }
        }
    }
    let mut rows = Vec::from_iter(instances.into_iter().map(|it| row(it, plan.as_ref(), &nodes)));
    in_flux.iter().for_each(|flux| add_flux(&mut rows, flux));
    rows.iter_mut().for_each(|row| row.event = events.get(&row.slot).cloned());
    rows.sort_by_key(|row| (row.instance_group.clone(), row.slot_number));
    format.print(&rows, || table(&rows, !in_flux.is_empty()))?;
    // Scripts take every line of stdout for a server.
    if !events.is_empty() {
        note(format_args!("\n{}", event_table(&events).to_string().trim_end()));
    }
    Ok(())
}
