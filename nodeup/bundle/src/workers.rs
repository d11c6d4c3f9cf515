//! What the leading control plane needs to add, remove and repair workers by itself. Only an update
//! or a roll publishes it, so the cluster never acts on an edit that was not applied.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Component, Credential, Egress};

/// Where control planes serve nodeup and bundles to the workers that the cluster has made.
pub const BOOT_PORT: u16 = 3988;

/// Stands for the slot's number in the `name` and `description` of a port or a floating IP.
pub const SLOT_NUMBER: &str = "{number}";

// A server's metadata that differs from slot to slot. These keys are a stored format.
pub const MARK_KEY: &str = "kopstack";
pub const NAME_KEY: &str = "kopstack.name";
pub const ADDRESS_KEY: &str = "kopstack.input.address";

/// The cluster's Events about workers are in `kube-system`, and have this label with the value `true`.
pub const EVENT_LABEL: &str = "kopstack.io/workers";
/// On such an Event: the slot that it is about, or else the group. One about all workers has none.
pub const EVENT_SUBJECT: &str = "kopstack.io/subject";

/// Whom cluster-autoscaler's certificate names, and whom its add-on gives rights.
pub const AUTOSCALER_USER: &str = "cluster-autoscaler";
/// The label by which Cinder's driver ties a volume to the Nodes of its zone.
pub const CINDER_ZONE_LABEL: &str = "topology.cinder.csi.openstack.org/zone";

/// On a Node, with the value `false`: the cluster does not repair its server.
pub const REPAIR_ANNOTATION: &str = "kopstack.io/auto-repair";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Workers {
    /// `kopstack/v1 <cluster> <id>`. A slot's resources add its name to this.
    pub mark: String,
    pub cloud: CloudAccess,
    /// The cluster's lock in the store, as a percent-encoded `container/object`.
    pub lock_path: String,
    pub autoscaler: Option<Component>,
    pub repair: Option<RepairPolicy>,
    /// Where workers reach the API, on its usual port.
    pub api_addresses: Vec<IpAddr>,
    /// Every group of workers, by name.
    pub groups: BTreeMap<String, WorkerGroup>,
}

/// The add-ons' login, with the place of the services in its catalog.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CloudAccess {
    /// Keystone's root, ending in `/v3`.
    pub auth_url: String,
    pub region: String,
    pub interface: String,
    pub credential: Credential,
    pub egress: Egress,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepairPolicy {
    /// How long a Node may be not Ready before each step: first the reboot, then the replacement.
    pub not_ready_seconds: u64,
    /// How long a new server may take to register its Node.
    pub join_seconds: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkerGroup {
    /// The two bounds are the same for a group that the autoscaler leaves alone.
    pub min_size: u32,
    pub max_size: u32,
    /// The labels that a kubelet may not give itself.
    pub labels: BTreeMap<String, String>,
    /// Absent where the cloud has retired the group's flavor or image.
    pub template: Option<Template>,
}

/// All that makes a worker, but for its name, its address and its first certificate.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Template {
    /// Slots take these in turn: number 1 the first. Two may share a zone.
    pub placements: Vec<Placement>,
    /// The `server` of Nova's create call. It lacks `name`, `availability_zone`, `networks`,
    /// `key_name` and `user_data`. Its metadata lacks the placement's and the slot's own keys.
    pub server: Value,
    /// The microversion that this body needs.
    pub microversion: String,
    pub server_group: String,
    /// Absent where the spec asks for no SSH key.
    pub key_pair: Option<KeyPair>,
    /// For the server, its ports and its floating IP.
    pub tags: Vec<String>,
    /// What comes before the boot token, and what after it.
    pub user_data: [String; 2],
    /// A [`crate::Bundle`] whose `name`, `address` and `kubelet.identity` are yet to be set. It is
    /// not parsed, so that a control plane passes on the fields that it does not know.
    pub bundle: Value,
    pub nodeup_sha256: String,
    /// That program in the store, as a percent-encoded `container/object`.
    pub nodeup_path: String,
    pub node: NodeTemplate,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub zone: String,
    /// The bodies of Neutron's create calls. The first port is the slot's own.
    pub ports: Vec<Value>,
    /// Likewise, without its `port_id`.
    pub floating_ip: Option<Value>,
    /// Further metadata of the server.
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyPair {
    pub name: String,
    /// A key pair belongs to one user, so the cluster imports it if its own user lacks it.
    pub public_key: Option<String>,
}

/// What the autoscaler is told of a worker that does not exist yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeTemplate {
    /// All but those of the zone and the host name.
    pub labels: BTreeMap<String, String>,
    /// As the kubelet's `registerWithTaints` has them.
    pub taints: Vec<Value>,
    pub vcpus: u32,
    pub memory_mib: u64,
    pub disk_gib: u64,
}

impl Template {
    pub fn placement(&self, number: u32) -> Option<&Placement> {
        let turn = (number.checked_sub(1)? as usize).checked_rem(self.placements.len())?;
        self.placements.get(turn)
    }
}

/// What the user data of a worker that the cluster has made holds in place of a [`crate::Ticket`].
#[derive(Serialize, Deserialize)]
pub struct BootTicket {
    pub control_planes: Vec<IpAddr>,
    /// Every trusted certificate of the cluster's CA, in PEM.
    pub ca: String,
    /// It has only letters, digits and `-._`, so it needs no quoting.
    pub token: String,
}

/// The path at which a control plane serves this nodeup, to anyone who reaches [`BOOT_PORT`].
pub fn nodeup_url_path(sha256: &str) -> String {
    format!("/nodeup/{sha256}")
}
