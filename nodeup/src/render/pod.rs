//! The frame that all static pods share.

use std::path::Path;

use nodeup_bundle::SHUTDOWN_GRACE;
use serde_json::{Value, json};

use super::File;
use crate::paths;

pub struct Pod<'a> {
    pub name: &'a str,
    pub image: &'a str,
    pub command: Vec<String>,
    pub env: Vec<Value>,
    pub resources: &'a Value,
    pub mounts: Vec<Mount>,
    /// The action of the start-up and liveness probes.
    pub alive: Value,
    pub ready: Value,
}

/// Appears in the container under the host's path.
pub struct Mount {
    path: String,
    kind: &'static str,
    read_only: bool,
}

impl Mount {
    /// `kind` is a hostPath type.
    pub fn read(kind: &'static str, path: impl Into<String>) -> Self {
        Self { path: path.into(), kind, read_only: true }
    }

    pub fn write(kind: &'static str, path: impl Into<String>) -> Self {
        Self { read_only: false, ..Self::read(kind, path) }
    }
}

/// Where a pod's keys are. No other pod sees them.
pub fn keys_of(pod: &str) -> String {
    format!("/etc/kubernetes/{pod}")
}

pub fn probe(scheme: &str, port: u16, path: &str) -> Value {
    json!({"httpGet": {"scheme": scheme, "host": "127.0.0.1", "port": port, "path": path}})
}

/// Kubernetes would expand `$(NAME)` and shorten `$$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

pub fn variable(name: &str, value: &str) -> Value {
    json!({"name": name, "value": literal(value)})
}

impl Pod<'_> {
    /// For a pod that has a folder of keys.
    pub fn manifest(mut self) -> File {
        self.mounts.insert(0, Mount::read("Directory", keys_of(self.name)));
        File::json(format!("{}/{}.json", paths::MANIFESTS, self.name), &self.object())
    }

    pub fn object(self) -> Value {
        let mut mounts = Vec::<Mount>::new();
        for mount in self.mounts {
            // A file in a folder that is mounted is there already.
            let shows = |known: &Mount| {
                known.path == mount.path
                    || mount.kind == "File" && Path::new(&mount.path).starts_with(&known.path)
            };
            if !mounts.iter().any(shows) {
                mounts.push(mount);
            }
        }
        let (volumes, volume_mounts): (Vec<_>, Vec<_>) = (mounts.iter().enumerate())
            .map(|(index, Mount { path, kind, read_only })| {
                let name = format!("host-{index}");
                let volume = json!({"name": name, "hostPath": {"path": path, "type": kind}});
                (volume, json!({"name": name, "mountPath": path, "readOnly": read_only}))
            })
            .unzip();
        let timed = |action: &Value, period: u32, failures: u32| {
            let mut probe = action.clone();
            probe["periodSeconds"] = json!(period);
            probe["failureThreshold"] = json!(failures);
            probe["timeoutSeconds"] = json!(15);
            probe
        };
        // Starting a program costs more than a request. The API server is also the slowest to start.
        let (startup, liveness) = if self.alive.get("exec").is_some() {
            (timed(&self.alive, 2, 900), timed(&self.alive, 20, 6))
        } else {
            (timed(&self.alive, 2, 300), timed(&self.alive, 10, 8))
        };
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": self.name, "namespace": "kube-system", "labels": {"k8s-app": self.name}},
            "spec": {
                "hostNetwork": true,
                // The kubelet does not look a static pod's class up, so both are given.
                "priorityClassName": "system-node-critical",
                "priority": 2_000_001_000,
                "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [{
                    "name": self.name,
                    "image": self.image,
                    "command": Vec::from_iter(self.command.iter().map(|word| literal(word))),
                    "env": self.env,
                    "resources": self.resources,
                    "volumeMounts": volume_mounts,
                    "startupProbe": startup,
                    "livenessProbe": liveness,
                    "readinessProbe": timed(&self.ready, 2, 3),
                }],
                "volumes": volumes,
            },
        });
        // Left to itself it would hold on to its watches for a minute.
        if self.name == "kube-apiserver" {
            pod["spec"]["terminationGracePeriodSeconds"] = json!(SHUTDOWN_GRACE.as_secs());
        }
        // etcd answers no probe while it is being defragmented, which can take minutes.
        if self.name.starts_with("etcd-") {
            pod["spec"]["containers"][0]["livenessProbe"]["failureThreshold"] = json!(90);
        }
        pod
    }
}
