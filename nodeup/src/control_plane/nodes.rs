//! Grants kubelets their rights, and sets the labels that they may not set themselves.

use std::collections::BTreeMap;

use anyhow::Result;
use nodeup_bundle::{KUBELET_CLIENT_USER, Slots, slot_of};
use serde_json::json;

use crate::kube::{self, Api};
use crate::log;

pub fn bind_roles(api: &Api) -> Result<()> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let renewal = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
    let bindings = [
        ("kopstack:kubelet-renewal", renewal, "Group", "system:nodes"),
        ("kopstack:kubelet-api", "system:kubelet-api-admin", "User", KUBELET_CLIENT_USER),
    ];
    for (name, role, kind, subject) in bindings {
        let binding = json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": RBAC, "kind": kind, "name": subject}],
        });
        api.apply(&format!("/apis/{RBAC}/v1/clusterrolebindings/{name}"), &binding)?;
    }
    Ok(())
}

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
        let mut outcome = Ok(());
        let mut earlier = std::mem::take(&mut self.applied);
        for metadata in kube::items(&nodes).map(|node| &node["metadata"]) {
            let (Some(name), Some(uid)) = (metadata["name"].as_str(), metadata["uid"].as_str())
            else {
                continue;
            };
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
