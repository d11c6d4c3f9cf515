//! `get backups` and `create backup`

use std::time::Duration;

use indicatif::HumanBytes;
use jiff::Timestamp;
use nodeup_bundle::MAIN_ETCD;
use serde::Serialize;

use crate::cli::common::{Column, Format, Session, Table, flags, say, warn};
use crate::error::{Error, ErrorKind, Result};
use crate::ops::{backup_store, backups};
use crate::store::StoredBackup;

#[derive(clap::Args)]
pub struct CreateArgs {
    cluster: Option<String>,
    /// How long to wait for it
    #[arg(long, default_value = "10m", value_parser = flags::duration, value_name = "DURATION")]
    wait: Duration,
}

pub async fn create(session: &Session, args: CreateArgs) -> Result<()> {
    let id = backups::take(&session.load(args.cluster.as_deref()).await?, args.wait).await?;
    say(format_args!("Created backup {id}"));
    Ok(())
}

#[derive(clap::Args)]
pub struct GetArgs {
    cluster: Option<String>,
    /// Also look in this backup store
    #[arg(long, value_name = "URL")]
    from: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    format: u32,
    id: String,
    time: Timestamp,
    manual: bool,
    cluster_id: String,
    kubernetes_version: String,
    etcd_version: String,
    /// Bytes in the store.
    size: u64,
    etcd_clusters: Vec<String>,
    nodes: Vec<String>,
    sealed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    backup_store: Option<String>,
}

impl From<StoredBackup> for Row {
    fn from(StoredBackup { cluster_id, id, record, place }: StoredBackup) -> Self {
        let main = record.etcd.get(MAIN_ETCD);
        Self {
            format: 1,
            id,
            time: Timestamp::from_second(record.time).unwrap_or_default(),
            manual: record.is_manual,
            cluster_id,
            kubernetes_version: record.kubernetes_version,
            etcd_version: main.map(|it| it.etcd_version.clone()).unwrap_or_default(),
            size: record.etcd.values().fold(0, |sum, it| sum.saturating_add(it.size)),
            etcd_clusters: record.etcd.into_keys().collect(),
            nodes: record.nodes.into_iter().collect(),
            sealed: record.state_key.is_some(),
            backup_store: place,
        }
    }
}

/// It also works for a deleted cluster, and without the state key.
pub async fn get(session: &Session, args: GetArgs, format: Format) -> Result<()> {
    let store = session.store()?.cluster(&session.cluster_name(args.cluster.as_deref())?)?;
    let stored = match store.load().await {
        Err(error) if error.kind() == ErrorKind::Moved => return Err(error),
        stored => stored.unwrap_or_default(),
    };
    let manifests = stored.as_ref().map(|it| &it.manifests);
    let mut rows = Vec::new();
    for place in backup_store::places(&store, manifests, args.from.as_deref()).await? {
        let listed = match place.backups().list().await {
            Err(error) if !place.backups().is_in_state_store() && args.from.is_none() => {
                vec![Err(error)]
            }
            listed => listed?,
        };
        rows.extend(listed.into_iter().filter_map(|it| it.map_err(warn).ok()).map(Row::from));
    }
    rows.sort_by(|left, right| left.id.cmp(&right.id));
    if rows.is_empty() {
        session.reopen(&store).await?;
        if format == Format::Table {
            let name = store.name();
            return Err(Error::new(format!("cluster {name} has no backups"))
                .hint(format!("to take one now:  kopstack create backup {name}")));
        }
    }
    let columns: [Column<Row>; _] = [
        ("ID", |row| row.id.clone()),
        ("TIME", |row| row.time.to_string()),
        ("KUBERNETES", |row| row.kubernetes_version.clone()),
        ("ETCD", |row| row.etcd_version.clone()),
        ("SIZE", |row| HumanBytes(row.size).to_string().replace(' ', "")),
        ("NODES", |row| row.nodes.len().to_string()),
        ("CLUSTER-ID", |row| row.cluster_id.clone()),
        ("SEALED", |row| if row.sealed { "*" } else { "-" }.into()),
        ("BACKUP-STORE", |row| row.backup_store.clone().unwrap_or_else(|| "-".into())),
    ];
    format.print(&rows, || {
        Table::of(&rows, columns)
            .sorted()
            .optional("SEALED", rows.iter().any(|it| it.sealed))
            .optional("BACKUP-STORE", rows.iter().any(|it| it.backup_store.is_some()))
    })
}
