//! Whether a cluster is ready: a pure judgement of what the cloud and the API were seen to hold.

mod etcd;
#[cfg(test)]
mod tests;

use nodeup_bundle::{AddonStatus, stem, stem_of};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::error::Error;
use crate::kubernetes::objects::{Container, Node, Pod, ZONE};
use crate::resources::{Flux, Instance};
use crate::spec::{Group, Role};
use crate::text::joined_lines;

const CONTROL_PLANE_PODS: [&str; 3] =
    ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/// What the Kubernetes API showed.
pub struct ClusterStatus {
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
    /// The name of each add-on that is not in place, and why.
    pub addon_failures: Vec<(String, String)>,
}

/// Serialized, it has the keys of `kops validate cluster -o json`.
#[derive(Default, Serialize)]
pub struct Validation {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeStatus>,
    /// What needs attention, in a cluster that works all the same. kops has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum FailureKind {
    Api,
    InstanceGroup,
    Machine,
    Node,
    Pod,
    Addon,
    Etcd,
    Backup,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    #[serde(rename = "type")]
    pub kind: FailureKind,
    pub name: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_object")]
    instance_group: Option<String>,
}

#[derive(Serialize)]
pub struct NodeStatus {
    pub name: String,
    zone: String,
    pub role: &'static str,
    hostname: String,
    pub status: String,
}

/// The slots `in_flux` are the cluster's business, so they fail nothing.
pub fn judge(
    groups: &[Group],
    (instances, in_flux): (&[Instance], &[Flux]),
    seen: Result<&ClusterStatus, &Error>,
) -> Validation {
    let mut validation = Validation::default();
    for flux @ Flux { slot, .. } in in_flux {
        validation.warnings.push(Failure {
            kind: FailureKind::Machine,
            name: slot.to_string(),
            message: flux.note(),
            instance_group: Some(slot.group.to_string()),
        });
    }
    let instances = instances.iter().filter(|it| in_flux.iter().all(|flux| flux.slot != it.slot));
    for group in groups {
        let (name, wanted) = (&group.name, group.min_size as usize);
        let coming = in_flux.iter().filter(|it| *it.slot.group == **name && it.state.counts());
        let found = instances.clone().filter(|it| it.group == *name).count() + coming.count();
        if found < wanted {
            let message =
                format!("InstanceGroup {name:?} did not have enough nodes {found} vs {wanted}");
            validation.fail(FailureKind::InstanceGroup, name, message, Some(name));
        }
    }
    match seen {
        Err(error) => {
            validation.fail(FailureKind::Api, "apiserver", joined_lines(error), None);
        }
        Ok(seen) => {
            let joining = instances.filter(|instance| instance.role != Role::Bastion);
            joining.for_each(|instance| validation.judge_server(instance, seen));
            let stems = Vec::from_iter(in_flux.iter().map(|it| stem(&it.slot.to_string())));
            let is_at_rest = |pod: &&Pod| {
                stem_of(&pod.spec.node_name).is_none_or(|own| stems.iter().all(|it| it != own))
            };
            seen.pods.iter().filter(is_at_rest).for_each(|pod| validation.judge_pod(pod));
            for (addon, problem) in &seen.addon_failures {
                let message = format!("add-on {addon:?}: {problem}");
                validation.fail(FailureKind::Addon, addon, message, None);
            }
        }
    }
    validation
}

impl Validation {
    /// Whether the server's console may tell what is wrong.
    pub fn suspects(&self, instance: &Instance) -> bool {
        self.failures.iter().any(|failure| match failure.kind {
            FailureKind::Machine => failure.name == instance.id,
            FailureKind::Api => instance.role == Role::ControlPlane,
            _ => false,
        })
    }

    fn judge_server(&mut self, instance: &Instance, seen: &ClusterStatus) {
        let Instance { id, name, state, group, .. } = instance;
        let Some(node) = seen.nodes.iter().find(|node| node.runs_on(id)) else {
            let message = format!("machine {id:?} ({name}, {state}) has not yet joined cluster");
            return self.fail(FailureKind::Machine, id, message, Some(group));
        };
        let name = &node.metadata.name;
        let role = instance.role.word();
        self.nodes.push(NodeStatus {
            name: name.clone(),
            zone: node.metadata.label(ZONE).into(),
            role,
            hostname: node.metadata.label("kubernetes.io/hostname").into(),
            status: node.condition("Ready").map_or("Unknown", |ready| &ready.status).into(),
        });
        if let Some(reason) = not_ready(node, state) {
            let message = format!("node {name:?} of role {role:?} is not ready: {reason}");
            self.fail(FailureKind::Node, name, message, Some(group));
        } else if instance.role == Role::ControlPlane {
            let here = seen.pods.iter().filter(|pod| pod.spec.node_name == *name);
            let apps: Vec<_> = here.map(|pod| pod.metadata.label("k8s-app")).collect();
            for app in CONTROL_PLANE_PODS.into_iter().filter(|app| !apps.contains(app)) {
                let message = format!("control-plane node {name:?} is missing {app} pod");
                self.fail(FailureKind::Node, name, message, Some(group));
            }
        }
    }

    fn judge_pod(&mut self, pod: &Pod) {
        let (name, priority) = (&pod.metadata.name, &*pod.spec.priority_class_name);
        if !pod.is_critical() {
            return;
        }
        let containers =
            pod.status.init_container_statuses.iter().chain(&pod.status.container_statuses);
        let unready: Vec<_> =
            containers.filter(|container| !container.ready).map(describe).collect();
        let problem = match pod.status.phase.as_str() {
            // An evicted pod lingers as Failed long after its replacement has started.
            "Succeeded" | "Failed" => return,
            "Running" if unready.is_empty() => return,
            "Running" => "is not ready",
            "Pending" => "is pending",
            _ => "is unknown phase",
        };
        let why =
            if unready.is_empty() { String::new() } else { format!(" ({})", unready.join(",")) };
        let message = format!("{priority} pod {name:?} {problem}{why}");
        self.fail(FailureKind::Pod, &pod.id(), message, None);
    }

    fn fail(&mut self, kind: FailureKind, name: &str, message: String, group: Option<&String>) {
        self.failures.push(Failure {
            kind,
            name: name.into(),
            message,
            instance_group: group.cloned(),
        });
    }
}

/// `revision` is that of the settings which the control planes were last given.
pub fn addon_failures(status: &AddonStatus, revision: u64) -> Vec<(String, String)> {
    if status.revision < revision {
        return vec![("all".into(), "the newest settings are not applied yet".into())];
    }
    let failure =
        |(name, problem): (&str, &str)| (name.into(), format!("{problem} (on {})", status.node));
    status.failures().map(failure).collect()
}

pub fn is_working(node: &Node, instance: &Instance) -> bool {
    not_ready(node, &instance.state).is_none()
}

fn not_ready(node: &Node, server_state: &str) -> Option<String> {
    // A Node goes on saying Ready for most of a minute after its server has stopped.
    if matches!(server_state, "SHUTOFF" | "PAUSED" | "SUSPENDED" | "SHELVED" | "SHELVED_OFFLOADED")
    {
        return Some(format!("its server is {server_state}"));
    }
    let Some(ready) = node.condition("Ready") else {
        return Some("its kubelet has not reported yet".into());
    };
    let no_network = node.condition("NetworkUnavailable").filter(|it| it.status == "True");
    if let Some(bad) = Some(ready).filter(|ready| ready.status != "True").or(no_network) {
        return Some(bad.message.clone());
    }
    node.is_uninitialized().then(|| "the cloud controller has not initialized it".into())
}

fn describe(container: &Container) -> String {
    match &container.state.waiting {
        Some(waiting) => format!("{}: {}", container.name, waiting.reason),
        None => container.name.clone(),
    }
}

/// kops embeds the whole group here; scripts read its `metadata.name`.
fn as_object<S: Serializer>(name: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    json!({ "metadata": { "name": name } }).serialize(serializer)
}
