//! Sets the labels that kubelets may not set themselves.

use std::collections::BTreeMap;

use anyhow::Result;
use nodeup_bundle::{Slots, slot_of};
use serde_json::json;

use crate::kube::{self, Api};
use crate::log;

/// Applies a slot's labels when its Node is new and when they change. In between, an operator's own
/// change to such a label stands.
#[derive(Default)]
pub struct Labeller {
    /// By the Node's uid.
    applied: BTreeMap<String, BTreeMap<String, String>>,
}

impl Labeller {
    pub fn run(&mut self, api: &Api, slots: &Slots) -> Result<()> {
        let nodes = api.list_metadata("/api/v1/nodes?resourceVersion=0")?;
        let nodes = kube::items(&nodes).map(|node| &node["metadata"]);
        self.label(api, slots, nodes.filter_map(|it| it["name"].as_str().zip(it["uid"].as_str())))
    }

    /// `nodes` has the name and the uid of every Node.
    pub fn label<'a>(
        &mut self,
        api: &Api,
        slots: &Slots,
        nodes: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        let mut earlier = std::mem::take(&mut self.applied);
        for (name, uid) in nodes {
            let Some(slot) = slot_of(slots, name) else { continue };
            if earlier.remove(uid).as_ref() != Some(&slot.labels) {
                // With the uid, a Node that has just gone is not made anew.
                let metadata = json!({"name": name, "uid": uid, "labels": slot.labels});
                let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata});
                if let Err(error) = api.apply(&format!("/api/v1/nodes/{name}"), &node) {
                    outcome = Err(error);
                    continue;
                }
                log::info(format_args!("labelled {name}"));
            }
            self.applied.insert(uid.to_owned(), slot.labels.clone());
        }
        outcome
    }
}
