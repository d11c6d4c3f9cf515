//! Values that mean something only on another cloud, in fields that do have an effect here.

use serde_json::{Value, json};

use super::findings::Findings;

/// Cilium's ways to take pods' addresses from a cloud.
const IPAMS: [&str; 3] = ["eni", "azure", "alibabacloud"];

/// In the lists of who may connect.
const ACCESS_LISTS: [&str; 3] =
    ["spec.kubernetesApiAccess[", "spec.sshAccess[", "spec.nodePortAccess["];

/// Says what passing the value over means, if it is another cloud's.
pub fn consequence(path: &str, value: &str) -> Option<&'static str> {
    if value.starts_with("pl-") && ACCESS_LISTS.iter().any(|list| path.starts_with(list)) {
        return Some("it lets nobody in; list the prefix list's CIDRs in its place");
    }
    (path == "spec.networking.cilium.ipam" && IPAMS.contains(&value))
        .then_some("the default is used")
}

/// What takes the place of a `spec.networking` that names only another cloud's.
pub fn pod_network(found: &mut Findings) -> Value {
    found.warn(
        "the pod network is therefore Cilium, which a live cluster cannot change; to choose \
         another, name it in spec.networking",
    );
    json!({"cilium": {}})
}
