//! What control planes do for kubelets: their rights, labels and serving certificates.

mod labels;
mod serving;

use anyhow::Result;
use nodeup_bundle::KUBELET_CLIENT_USER;
use serde_json::json;

pub use self::labels::Labeller;
pub use self::serving::approve;
use crate::kube::Api;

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
