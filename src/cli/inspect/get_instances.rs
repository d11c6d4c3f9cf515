//! `get instances`

use std::net::IpAddr;
use std::time::Duration;

use serde::Serialize;

use crate::cli::common::api_access::ApiAccess;
use crate::cli::common::output::{Format, warn};
use crate::cli::common::session::Session;
use crate::cli::common::table::Table;
use crate::decide::Intent;
use crate::engine::{Action, Plan};
use crate::error::{Context, Error, Result};
use crate::interrupt::shielded;
use crate::kubernetes::objects::{NODES, Node};
use crate::resources::Instance;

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
            None => "Unknown",
        },
        roles: [instance.role.word()],
        node_name: node.map(|node| node.metadata.name.clone()).unwrap_or_default(),
        id: instance.id,
        internal_ip: text(instance.internal_ip),
        external_ip: text(instance.external_ip),
        instance_group: instance.group,
        machine_type: instance.flavor,
        state: instance.state,
    }
}

pub async fn run(session: &Session, args: Args, format: Format) -> Result<()> {
    let (cluster, route) = (&session.load(args.cluster.as_deref()).await?, args.api.route());
    cluster.cloud().await?;
    let (instances, plan) = match cluster.plan(&Intent::update()).await {
        Ok(update) => (update.instances(), Some(update.plan)),
        Err(error) => {
            let instances = cluster.instances().await?;
            warn(error.context("cannot tell which servers are up to date"));
            (instances, None)
        }
    };
    if instances.is_empty() {
        cluster.require_servers().await?;
        return Err(Error::new(format!("cluster {} has no servers", cluster.name())));
    }
    let ask = async || {
        let client = route.connect(cluster, &instances).await?;
        let nodes = tokio::time::timeout(NODES_TIMEOUT, client.list(NODES)).await;
        nodes.context(|| "the Kubernetes API did not answer")?
    };
    let mut nodes = Vec::new();
    if !args.cloudonly {
        match shielded(ask()).await? {
            Ok(found) => nodes = found,
            Err(error) => {
                warn(error.context("node names are missing").hint(route.advice(&instances)))
            }
        }
    }
    let rows: Vec<Row> = instances.into_iter().map(|it| row(it, plan.as_ref(), &nodes)).collect();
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
        [
            &row.id,
            &row.node_name,
            row.status,
            row.roles[0],
            &row.state,
            &row.internal_ip,
            &row.external_ip,
            &row.instance_group,
            &row.machine_type,
        ]
        .map(String::from)
    };
    format.print(&rows, || Table::new(header, rows.iter().map(cells)))
}
