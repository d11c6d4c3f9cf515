//! `get instances`

use std::net::IpAddr;

use serde::Serialize;

use super::Session;
use super::output::{Format, warn};
use super::table::Table;
use crate::cluster::{self, Instance, Scope, Update};
use crate::error::{Error, Result};
use crate::plan::{Action, Plan};
use crate::spec::Role;

/// The keys are kops's.
#[derive(Serialize)]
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
}

fn row(instance: Instance, plan: Option<&Plan>) -> Row {
    let needs_update = |plan: &Plan| {
        let mut own = plan.changes.iter().filter(|change| change.key == instance.key);
        own.any(|change| change.action != Action::Update)
    };
    let text = |address: Option<IpAddr>| address.map(|it| it.to_string()).unwrap_or_default();
    Row {
        status: match plan.map(needs_update) {
            Some(true) => "NeedsUpdate",
            Some(false) => "UpToDate",
            None => "Unknown",
        },
        roles: [match instance.role {
            Role::ControlPlane => "control-plane",
            Role::Node => "node",
            Role::Bastion => "bastion",
        }],
        node_name: if instance.role == Role::Bastion { String::new() } else { instance.name },
        id: instance.id,
        internal_ip: text(instance.internal_ip),
        external_ip: text(instance.external_ip),
        instance_group: instance.group,
        machine_type: instance.flavor,
        state: instance.state,
    }
}

pub async fn run(session: &Session, cluster: Option<&str>, format: Format) -> Result<()> {
    let (store, stored) = session.load(cluster).await?;
    let cloud = session.cloud_for(&stored).await?;
    let (instances, plan) = match Update::plan(&cloud, &store, &stored, &Scope::default()).await {
        Ok(update) => (Instance::all(&update.observed), Some(update.plan)),
        Err(error) => {
            let instances = cluster::instances(&cloud, &stored).await?;
            warn(error.context("cannot tell which servers are up to date"));
            (instances, None)
        }
    };
    if instances.is_empty() {
        return Err(Error::new(format!("cluster {} has no servers", store.name())));
    }
    let rows: Vec<Row> = instances.into_iter().map(|it| row(it, plan.as_ref())).collect();
    let header = [
        "ID",
        "NODE-NAME",
        "STATUS",
        "ROLES",
        "STATE",
        "INTERNAL-IP",
        "EXTERNAL-IP",
        "INSTANCE-GROUP",
        "MACHINE-TYPE",
    ];
    let cells = |row: &Row| {
        let Row {
            id,
            node_name,
            state,
            internal_ip,
            external_ip,
            instance_group,
            machine_type,
            ..
        } = row;
        [
            id,
            node_name,
            row.status,
            row.roles[0],
            state,
            internal_ip,
            external_ip,
            instance_group,
            machine_type,
        ]
        .map(String::from)
    };
    format.print(&rows, || Table::new(header, rows.iter().map(cells)))
}
