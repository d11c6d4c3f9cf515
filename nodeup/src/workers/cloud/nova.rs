//! Servers, key pairs and Nova's limits.

use anyhow::Result;
use nodeup_bundle::workers::KeyPair;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Cloud, One, Refusal, Service, escape, or_empty};
use crate::http;

/// Has tags, and shows whether a server is locked.
const NOVA: Service = Service::Nova("2.47");

#[derive(Clone, Default, Deserialize)]
pub struct Server {
    pub id: String,
    pub status: String,
    #[serde(rename = "OS-EXT-STS:task_state")]
    pub task_state: Option<String>,
    #[serde(rename = "OS-SRV-USG:launched_at")]
    pub launched_at: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub locked: bool,
    #[serde(default, deserialize_with = "or_empty", rename = "OS-EXT-AZ:availability_zone")]
    pub zone: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub tags: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    metadata: Metadata,
    fault: Option<Fault>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Metadata {
    #[serde(rename = "kopstack")]
    mark: String,
    #[serde(rename = "kopstack.name")]
    name: String,
    #[serde(rename = "kopstack.group")]
    group: String,
    #[serde(rename = "kopstack.role")]
    role: String,
}

#[derive(Clone, Deserialize)]
struct Fault {
    message: String,
}

#[derive(Clone, Deserialize)]
pub struct Link {
    pub id: String,
}

impl Server {
    pub fn mark(&self) -> &str {
        &self.metadata.mark
    }

    /// The name that it was given, and that its Node has.
    pub fn node_name(&self) -> &str {
        &self.metadata.name
    }

    pub fn group(&self) -> &str {
        &self.metadata.group
    }

    pub fn is_control_plane(&self) -> bool {
        self.metadata.role == "ControlPlane"
    }

    /// For its last seconds in the listing, a server is DELETED and has no task.
    pub fn is_deleting(&self) -> bool {
        matches!(self.task_state.as_deref(), Some("deleting" | "soft-deleting"))
            || self.status == "DELETED"
    }

    /// With `reclaim_instance_interval`, a deleted server keeps its ports and volumes.
    pub fn is_soft_deleted(&self) -> bool {
        self.status == "SOFT_DELETED"
    }

    /// Why it is in the state ERROR.
    pub fn failure(&self) -> Refusal {
        let fault = self.fault.as_ref().map_or("it gave no reason", |fault| fault.message.trim());
        Refusal::new(format!("Nova said: {fault}"))
    }
}

impl Cloud {
    pub fn servers(&self) -> Result<Vec<Server>> {
        self.list(NOVA, "/servers/detail?limit=1000")
    }

    /// Unlike the listing, this shows a server that is soft-deleted.
    pub fn server(&self, id: &str) -> Result<Option<Server>> {
        self.show(NOVA, &format!("/servers/{}", escape(id)))
    }

    /// Returns what is known of the server before its build.
    pub fn create_server(&self, body: &Value, microversion: &str) -> Result<Server> {
        let metadata = Metadata::deserialize(&body["server"]["metadata"])?;
        let One::<Link> { item } = self.create(Service::Nova(microversion), "/servers", body)?;
        Ok(Server { id: item.id, status: "BUILD".into(), metadata, ..Server::default() })
    }

    pub fn act(&self, id: &str, action: &Value) -> Result<()> {
        self.change(NOVA, "POST", &format!("/servers/{id}/action"), action)
    }

    pub fn tag_server(&self, id: &str, tags: &[String]) -> Result<()> {
        self.change(NOVA, "PUT", &format!("/servers/{id}/tags"), &json!({"tags": tags}))
    }

    /// Asks for whatever brings it nearer to being gone for good.
    pub fn delete_server(&self, server: &Server) -> Result<()> {
        if server.is_deleting() {
            Ok(())
        } else if server.is_soft_deleted() {
            http::unless_status(404, self.act(&server.id, &json!({"forceDelete": null}))).map(drop)
        } else {
            self.delete(NOVA, &format!("/servers/{}", server.id))
        }
    }

    pub fn import_key_pair(&self, KeyPair { name, public_key }: &KeyPair) -> Result<()> {
        let body = json!({"keypair": {"name": name, "public_key": public_key}});
        // A conflict means that it is there: its name holds the fingerprint.
        http::unless_status(409, self.change(NOVA, "POST", "/os-keypairs", &body)).map(drop)
    }

    pub fn nova_limits(&self) -> Result<Value> {
        Ok(self.get::<Value>(NOVA, "/limits")?["limits"]["absolute"].clone())
    }
}
