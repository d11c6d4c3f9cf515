//! What only a control plane is told.

use std::collections::BTreeMap;
use std::net::IpAddr;

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Flags, Identity, S3Site, SealingKey, Seed};

/// The user as which the API server calls kubelets.
pub const KUBELET_CLIENT_USER: &str = "kube-apiserver-kubelet-client";
/// Its members may read workloads and nodes, but no Secret.
pub const VIEWERS_GROUP: &str = "kopstack:viewers";
/// The user as which the API server calls aggregated APIs.
pub const AGGREGATOR_USER: &str = "aggregator";

#[derive(Serialize, Deserialize)]
pub struct ControlPlane {
    pub kubernetes_version: String,
    pub api_server: Component,
    pub controller_manager: Component,
    pub scheduler: Component,
    pub etcd: Vec<EtcdMember>,
    pub keys: ControlPlaneKeys,
    /// An EncryptionConfiguration, in YAML or JSON.
    pub encryption_config: String,
    pub store: StoreAccess,
}

/// A static pod. Its flags are laid over nodeup's own.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Component {
    pub image: String,
    pub flags: Flags,
    /// Kubernetes EnvVar objects.
    pub env: Vec<Value>,
    /// A Kubernetes ResourceRequirements object.
    pub resources: Value,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct EtcdMember {
    /// `main` or `events`.
    pub cluster: String,
    pub name: String,
    pub image: String,
    /// Of the etcd in that image, if that is known.
    pub version: Option<Version>,
    pub volume_id: String,
    pub client_port: u16,
    pub peer_port: u16,
    /// Every member, this one too.
    pub peers: BTreeMap<String, IpAddr>,
    pub token: String,
    /// Whether a blank volume may found the cluster. Otherwise it can only join a live one.
    pub may_found: bool,
    /// What it founds the cluster with, after a restore.
    pub seed: Option<Seed>,
    pub env: BTreeMap<String, String>,
    pub resources: Value,
    pub peer_ca: String,
    pub peer_identity: Identity,
    pub server_identity: Identity,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ControlPlaneKeys {
    /// The primary certificate of the cluster's CA, and its key.
    pub signing_certificate: String,
    pub signing_key: String,
    pub service_account_key: String,
    /// Every trusted certificate of the service-account keyset.
    pub service_account_certificates: String,
    pub aggregator_ca: String,
    pub etcd_clients_ca: String,
    pub api_server: Identity,
    /// Not left to the controller manager, whose leader may still sign with a former CA.
    pub kubelet_server: Identity,
    pub kubelet_client: Identity,
    pub aggregator_client: Identity,
    pub etcd_client: Identity,
    pub controller_manager: Identity,
    pub scheduler: Identity,
    pub admin: Identity,
}

/// How a control plane reaches the state store.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoreAccess {
    #[serde(flatten)]
    pub service: StoreService,
    pub credential_id: String,
    pub credential_secret: String,
    /// `container/object`, percent-encoded.
    pub published_path: String,
    /// The folder of this cluster's backups, likewise, ending in `/`.
    pub backups_path: String,
    #[serde(default)]
    pub keys: StateKeys,
}

/// What a control plane has of the cluster's state key. `None` stands for a plain store.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StateKeys {
    /// It seals its backups with this one.
    pub own: Option<SealingKey>,
    /// The settings had this one when the server was made. It differs while older servers run.
    pub former: Option<SealingKey>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum StoreService {
    Swift {
        /// Keystone's root, ending in `/v3`.
        auth_url: String,
        account_url: String,
    },
    S3 {
        s3: S3Site,
    },
}
