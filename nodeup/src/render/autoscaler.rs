//! cluster-autoscaler's static pod, and the files by which it reaches the API and nodeup.

use std::path::{Path, PathBuf};

use nodeup_bundle::Component;
use serde_json::json;

use super::pod::{self, Mount, Pod};
use super::{File, command_line, kubeconfig};

const NAME: &str = "cluster-autoscaler";
pub const SOCKET: &str = "provider.sock";
/// Its default, for its health and its metrics.
const PORT: u16 = 8085;
/// That of upstream's image.
const USER: u32 = 65532;

pub struct Access<'a> {
    pub api_url: &'a str,
    pub ca: &'a str,
    pub identity: &'a str,
}

pub fn manifest_path(manifests: &Path) -> PathBuf {
    manifests.join(format!("{NAME}.json"))
}

/// The manifest comes last. The others are in `folder`, where the pod's user may read them.
pub fn files(component: &Component, access: &Access, folder: &Path, manifests: &Path) -> Vec<File> {
    let path = |name| folder.join(name).display().to_string();
    let [ca, identity, api_config, cloud_config] =
        ["ca.crt", "client.pem", "kubeconfig", "cloud-config.json"].map(path);
    let own = [
        ("cloud-provider", "externalgrpc"),
        ("cloud-config", &cloud_config),
        ("kubeconfig", &api_config),
        // nodeup's Lease has chosen already.
        ("leader-elect", "false"),
        // It would delete them however many there are, and whether or not they still write.
        ("scale-down-unready-enabled", "false"),
    ];
    let health = pod::probe("HTTP", PORT, "/health-check");
    let mut pod = Pod {
        name: NAME,
        image: &component.image,
        command: command_line("/cluster-autoscaler", &own, &component.flags),
        env: component.env.clone(),
        resources: &component.resources,
        mounts: vec![Mount::read("Directory", folder.display().to_string())],
        alive: health.clone(),
        ready: health,
    }
    .object();
    pod["metadata"]["annotations"] = json!(component.annotations);
    pod["spec"]["containers"][0]["securityContext"] = json!({
        "runAsUser": USER,
        "runAsGroup": USER,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
    });
    // A call that grows a group waits for Neutron, which may take longer than the usual 5 s.
    let provider = json!({"address": format!("unix://{}", path(SOCKET)), "grpc_timeout": "60s"});
    vec![
        File::public(api_config, kubeconfig(&ca, access.api_url, &identity).to_string()),
        File::public(ca, access.ca),
        File::public(identity, access.identity),
        File::public(cloud_config, provider.to_string()),
        File::json(manifest_path(manifests).display().to_string(), &pod),
    ]
}
