//! The RBAC objects that every cluster has: for kubelets, and for `export kubeconfig --viewer`.

use anyhow::Result;
use nodeup_bundle::{KUBELET_CLIENT_USER, VIEWERS_GROUP};
use serde_json::{Value, json};

use crate::kube::Api;

const RBAC: &str = "rbac.authorization.k8s.io";
const RENEWAL: &str = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
/// Kubernetes' own role `view` covers only what is in namespaces.
const VIEW_CLUSTER: &str = "kopstack:view-cluster";
const OUTSIDE_NAMESPACES: [(&str, &[&str]); 4] = [
    ("", &["nodes", "persistentvolumes"]),
    ("apiextensions.k8s.io", &["customresourcedefinitions"]),
    ("networking.k8s.io", &["ingressclasses"]),
    ("storage.k8s.io", &["storageclasses"]),
];

pub fn grant(api: &Api) -> Result<()> {
    let bindings = [
        ("kopstack:kubelet-renewal", RENEWAL, "Group", "system:nodes"),
        ("kopstack:kubelet-api", "system:kubelet-api-admin", "User", KUBELET_CLIENT_USER),
        ("kopstack:view", "view", "Group", VIEWERS_GROUP),
        (VIEW_CLUSTER, VIEW_CLUSTER, "Group", VIEWERS_GROUP),
    ];
    for (name, role, kind, subject) in bindings {
        let binding = json!({
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": RBAC, "kind": kind, "name": subject}],
        });
        apply(api, "ClusterRoleBinding", name, binding)?;
    }
    let rules = OUTSIDE_NAMESPACES.map(|(group, resources)| {
        json!({"apiGroups": [group], "resources": resources, "verbs": ["get", "list", "watch"]})
    });
    apply(api, "ClusterRole", VIEW_CLUSTER, json!({"rules": rules}))
}

fn apply(api: &Api, kind: &str, name: &str, mut object: Value) -> Result<()> {
    object["apiVersion"] = json!(format!("{RBAC}/v1"));
    object["kind"] = json!(kind);
    object["metadata"] = json!({"name": name});
    api.apply(&format!("/apis/{RBAC}/v1/{}s/{name}", kind.to_lowercase()), &object).map(drop)
}
