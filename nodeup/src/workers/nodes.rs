//! Reads the Nodes, and serves those of the slots that the settings do not name.

use std::time::Instant;

use anyhow::Result;
use nodeup_bundle::{Slots, slot_of, stem};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::marks::server_in;
use super::{Leader, View};
use crate::kubelets::{self, Labeller};

#[derive(Clone, Deserialize)]
#[serde(from = "Listed")]
pub struct Node {
    pub name: String,
    pub uid: String,
    /// From its provider id.
    pub server_id: Option<String>,
    pub is_ready: bool,
    /// Unless its annotation says otherwise.
    pub may_repair: bool,
    /// Their keys.
    pub taints: Vec<String>,
    pub volumes_attached: usize,
}

#[derive(Deserialize)]
struct List {
    items: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    uid: String,
    annotations: std::collections::BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: String,
    taints: Vec<Taint>,
}

#[derive(Deserialize)]
struct Taint {
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    volumes_attached: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl From<Listed> for Node {
    fn from(Listed { metadata, spec, status }: Listed) -> Self {
        let repair = metadata.annotations.get(nodeup_bundle::workers::REPAIR_ANNOTATION);
        Self {
            may_repair: repair.is_none_or(|value| value != "false"),
            name: metadata.name,
            uid: metadata.uid,
            server_id: server_in(&spec.provider_id).map(Into::into),
            is_ready: status
                .conditions
                .iter()
                .any(|it| it.r#type == "Ready" && it.status == "True"),
            taints: spec.taints.into_iter().map(|taint| taint.key).collect(),
            volumes_attached: status.volumes_attached.len(),
        }
    }
}

/// The slots that the cluster has made, in the form in which the settings have the others.
fn own_slots(view: &View) -> Slots {
    let slots = view.slots.values().filter(|slot| slot.is_made_by_cluster()).filter_map(|slot| {
        let floating = slot.floating_ip.iter().map(|ip| ip.floating_ip_address);
        let addresses = slot.port.address().into_iter().chain(floating).collect();
        let labels = view.workers.groups.get(&slot.group)?.labels.clone();
        Some((stem(&slot.name), nodeup_bundle::Slot { addresses, labels }))
    });
    slots.collect()
}

impl Leader {
    pub(super) fn read_nodes(&self) -> Result<()> {
        let listed = self.api.get_typed::<List>("/api/v1/nodes");
        self.edit(|view| {
            let since = view.nodes_known_since.take().unwrap_or_else(Instant::now);
            view.nodes = listed?.items.into_iter().map(|node| (node.name.clone(), node)).collect();
            view.nodes_known_since = Some(since);
            Ok(())
        })
    }

    pub(super) fn label_nodes(&self, labeller: &mut Labeller) -> Result<()> {
        let view = self.view();
        let nodes = view.nodes.values().map(|node| (&*node.name, &*node.uid));
        labeller.label(self.api, &own_slots(&view), nodes)
    }

    pub(super) fn approve_certificates(&self) -> Result<()> {
        let published = self.shared.latest.get()?;
        let is_published = |node: &str| slot_of(&published.slots, node).is_some();
        kubelets::approve(self.api, &own_slots(&self.view()), is_published)
    }
}
