//! The few fields of Nodes, Pods, Leases and VolumeAttachments that we read.

use std::collections::BTreeMap;

use serde::Deserialize;

pub const NODES: &str = "/api/v1/nodes";
pub const PODS: &str = "/api/v1/pods";
pub const SYSTEM_PODS: &str = "/api/v1/namespaces/kube-system/pods";
pub const VOLUME_ATTACHMENTS: &str = "/apis/storage.k8s.io/v1/volumeattachments";
pub const ZONE: &str = "topology.kubernetes.io/zone";
/// No ordinary pod runs on a node until the cloud controller has taken this taint off.
pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub owner_references: Vec<OwnerReference>,
    pub deletion_timestamp: Option<String>,
}

#[derive(Deserialize)]
pub struct OwnerReference {
    pub kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Lease {
    pub metadata: Metadata,
}

impl Metadata {
    /// Empty if it is not set.
    pub fn label(&self, key: &str) -> &str {
        self.labels.get(key).map_or("", String::as_str)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    pub metadata: Metadata,
    pub spec: NodeSpec,
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    #[serde(rename = "providerID")]
    pub provider_id: String,
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
}

#[derive(Deserialize)]
pub struct Taint {
    pub key: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    r#type: String,
    pub status: String,
    pub message: String,
}

impl Node {
    pub fn path(name: &str) -> String {
        format!("{NODES}/{name}")
    }

    /// The provider id is `openstack://[REGION]/SERVER_ID`.
    pub fn runs_on(&self, server_id: &str) -> bool {
        self.spec.provider_id.rsplit_once('/').is_some_and(|(_, id)| id == server_id)
    }

    pub fn is_uninitialized(&self) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == UNINITIALIZED)
    }

    /// Whether its kubelet is heard from, ready or not.
    pub fn reports(&self) -> bool {
        self.condition("Ready").is_some_and(|ready| ready.status != "Unknown")
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == kind)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    pub status: PodStatus,
}

impl Pod {
    pub fn id(&self) -> String {
        format!("{}/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.metadata.namespace, self.metadata.name)
    }

    pub fn is_critical(&self) -> bool {
        matches!(
            &*self.spec.priority_class_name,
            "system-cluster-critical" | "system-node-critical"
        )
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: String,
    pub priority_class_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub init_container_statuses: Vec<Container>,
    pub container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Container {
    pub name: String,
    pub ready: bool,
    pub state: ContainerState,
}

#[derive(Default, Deserialize)]
pub struct ContainerState {
    pub waiting: Option<Waiting>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct VolumeAttachment {
    metadata: Metadata,
    pub spec: VolumeAttachmentSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeAttachmentSpec {
    pub node_name: String,
}

impl VolumeAttachment {
    pub fn path(&self) -> String {
        format!("{VOLUME_ATTACHMENTS}/{}", self.metadata.name)
    }
}
