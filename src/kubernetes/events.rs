//! What the cluster tells of its work on the workers.

use std::collections::BTreeMap;

use jiff::Timestamp;
use nodeup_bundle::workers::{EVENT_LABEL, EVENT_SUBJECT};
use serde::{Deserialize, Serialize};

use super::Client;
use super::objects::Metadata;
use crate::error::Result;

const EVENTS: &str = "/api/v1/namespaces/kube-system/events";

#[derive(Clone, Serialize)]
pub struct Event {
    pub time: Option<Timestamp>,
    /// `Normal` or `Warning`.
    #[serde(rename = "type")]
    pub kind: String,
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    metadata: Metadata,
    r#type: String,
    reason: String,
    message: String,
    event_time: Option<Timestamp>,
    last_timestamp: Option<Timestamp>,
}

/// The latest about each slot and each group, by its name. One about all workers has no name.
pub async fn latest(client: &Client) -> Result<BTreeMap<String, Event>> {
    let selector = format!("{EVENT_LABEL}=true");
    let mut all: Vec<Listed> = client.list_by(EVENTS, ("labelSelector", &selector)).await?;
    let time = |it: &Listed| it.event_time.max(it.last_timestamp);
    // Times are in whole seconds. Within one, the order of the writes decides.
    all.sort_by_key(|it| (time(it), it.metadata.resource_version.parse::<u64>().ok()));
    let entry = |it: Listed| {
        let subject = it.metadata.annotations.get(EVENT_SUBJECT).cloned().unwrap_or_default();
        let (time, Listed { r#type: kind, reason, message, .. }) = (time(&it), it);
        (subject, Event { time, kind, reason, message })
    };
    Ok(all.into_iter().map(entry).collect())
}
