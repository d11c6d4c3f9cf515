//! Nova: servers, server groups, key pairs and flavors.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::listed::Listed;
use super::shapes::{Link, shapes};
use super::{ApiError, Cloud, OrMissing, Service};
use crate::error::{Error, ErrorKind};

/// Pike. From here on a server names its flavor, which may since have been deleted.
const SERVERS: &str = "2.47";
/// Stein. From here on the volumes that Nova makes for a server can be given a type.
const VOLUME_TYPES: &str = "2.67";
/// Adds the soft policies and still takes the `policies` list.
const SERVER_GROUPS: &str = "2.15";

shapes! {
    pub struct Server {
        pub id: String,
        #[serde(default)]
        pub name: String,
        pub status: String,
        pub metadata: BTreeMap<String, String> = empty,
        #[serde(default)]
        pub flavor: ServerFlavor,
        pub tags: Vec<String> = empty,
        pub key_name: Option<String>,
        pub fault: Option<Fault>,
        #[serde(rename = "OS-EXT-STS:task_state")]
        pub task_state: Option<String>,
        #[serde(rename = "OS-SRV-USG:launched_at")]
        pub launched_at: Option<String>,
        pub created: Option<String>,
        #[serde(default, rename = "os-extended-volumes:volumes_attached")]
        pub volumes: Vec<Link>,
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ServerFlavor {
    pub original_name: String,
    pub vcpus: u64,
    /// MiB.
    pub ram: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Fault {
    pub message: String,
}

/// As much of a server as a wait needs.
#[derive(Clone, Debug, Deserialize)]
pub struct ServerState {
    pub id: String,
    pub status: String,
    pub fault: Option<Fault>,
    #[serde(rename = "OS-EXT-STS:task_state")]
    pub task_state: Option<String>,
}

impl ServerState {
    /// Why it is in the state ERROR.
    pub fn failure(&self) -> Error {
        let fault = self.fault.as_ref().map_or("it gave no reason", |fault| fault.message.trim());
        let error = Error::new(format!("Nova said: {fault} (server {})", self.id));
        if fault.contains("No valid host") { error.with_kind(ErrorKind::NoHost) } else { error }
    }
}

impl Listed for Server {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        let request = cloud.get(Service::Compute, "/servers/detail").microversion(SERVERS);
        let mut servers: Vec<Self> = request.list("servers").await?;
        // Nova lists a deleted server for some seconds more, while it frees its allocations.
        servers.retain(|server| server.status != "DELETED");
        Ok(servers)
    }
}

/// Unlike the whole listing, this has the servers that were deleted, softly or for good.
pub async fn changed_since(cloud: &Cloud, since: Timestamp) -> Result<Vec<ServerState>, ApiError> {
    let request = cloud.get(Service::Compute, "/servers/detail").microversion(SERVERS);
    request.query("changes-since", format!("{since:.0}")).list("servers").await
}

/// The one that a create call with this `server` needs.
pub fn microversion_for(server: &Value) -> &'static str {
    let mut disks = server["block_device_mapping_v2"].as_array().into_iter().flatten();
    if disks.any(|disk| disk.get("volume_type").is_some()) { VOLUME_TYPES } else { SERVERS }
}

/// Returns the new server's id. It is built in the background.
pub async fn create_server(cloud: &Cloud, server: &Value, group: &str) -> Result<String, ApiError> {
    let version = microversion_for(server);
    let body = json!({ "server": server, "os:scheduler_hints": { "group": group } });
    let request = cloud.post(Service::Compute, "/servers").microversion(version).json(&body);
    Ok(request.field::<Link>("server").await?.id)
}

pub async fn rename_server(cloud: &Cloud, id: &str, name: &str) -> Result<(), ApiError> {
    let request = cloud.put(Service::Compute, format!("/servers/{id}"));
    request.json(&json!({ "server": { "name": name } })).send().await.map(drop)
}

async fn post_to_server(cloud: &Cloud, id: &str, part: &str, body: Value) -> Result<(), ApiError> {
    cloud.post(Service::Compute, format!("/servers/{id}/{part}")).json(&body).send().await.map(drop)
}

pub async fn start_server(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    post_to_server(cloud, id, "action", json!({ "os-start": null })).await
}

pub async fn attach_volume(cloud: &Cloud, id: &str, volume: &str) -> Result<(), ApiError> {
    let body = json!({ "volumeAttachment": { "volumeId": volume } });
    post_to_server(cloud, id, "os-volume_attachments", body).await
}

/// Succeeds if the server has the port already: its build may have ended after the ports were listed.
pub async fn attach_port(cloud: &Cloud, id: &str, port: &str) -> Result<(), ApiError> {
    let body = json!({ "interfaceAttachment": { "port_id": port } });
    let outcome = post_to_server(cloud, id, "os-interface", body).await;
    let is_in_use = outcome.as_ref().is_err_and(|error| error.status() == Some(409));
    if is_in_use && ports_of(cloud, id).await?.iter().any(|it| it == port) {
        return Ok(());
    }
    outcome
}

/// The last `lines` of the server's console log.
pub async fn console_tail(cloud: &Cloud, id: &str, lines: u32) -> Result<String, ApiError> {
    let request = cloud.post(Service::Compute, format!("/servers/{id}/action"));
    request.json(&json!({ "os-getConsoleOutput": { "length": lines } })).field("output").await
}

/// Unlike the listing, this shows a server that is soft-deleted.
pub async fn show_server<T: DeserializeOwned>(
    cloud: &Cloud,
    id: &str,
) -> Result<Option<T>, ApiError> {
    let request = cloud.get(Service::Compute, format!("/servers/{}", super::escape(id)));
    request.microversion(SERVERS).item("server").await
}

/// The ids of the server's ports.
pub async fn ports_of(cloud: &Cloud, id: &str) -> Result<Vec<String>, ApiError> {
    #[derive(Deserialize)]
    struct Interface {
        port_id: String,
    }
    let request = cloud.get(Service::Compute, format!("/servers/{id}/os-interface"));
    let all = request.field::<Vec<Interface>>("interfaceAttachments").await.or_missing()?;
    Ok(all.into_iter().flatten().map(|it| it.port_id).collect())
}

pub async fn force_delete_server(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    let request = cloud.post(Service::Compute, format!("/servers/{id}/action")).idempotent();
    request.json(&json!({ "forceDelete": null })).send().await.or_missing().map(drop)
}

pub async fn delete_server(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    cloud.delete(Service::Compute, format!("/servers/{id}")).send().await.or_missing().map(drop)
}

#[derive(Clone, Debug, Deserialize)]
pub struct ServerGroup {
    pub id: String,
    pub name: String,
    pub policies: Vec<String>,
    pub members: Vec<String>,
}

impl Listed for ServerGroup {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        let request = cloud.get(Service::Compute, "/os-server-groups");
        request.microversion(SERVER_GROUPS).list("server_groups").await
    }
}

pub async fn show_group(cloud: &Cloud, id: &str) -> Result<Option<ServerGroup>, ApiError> {
    let request = cloud.get(Service::Compute, format!("/os-server-groups/{id}"));
    request.microversion(SERVER_GROUPS).item("server_group").await
}

pub async fn create_group(cloud: &Cloud, name: &str, policy: &str) -> Result<String, ApiError> {
    let body = json!({ "server_group": { "name": name, "policies": [policy] } });
    let request = cloud.post(Service::Compute, "/os-server-groups").microversion(SERVER_GROUPS);
    Ok(request.json(&body).field::<Link>("server_group").await?.id)
}

pub async fn delete_group(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    let request = cloud.delete(Service::Compute, format!("/os-server-groups/{id}"));
    request.send().await.or_missing().map(drop)
}

/// Belongs to the user, not to the project.
#[derive(Clone, Debug, Deserialize)]
pub struct KeyPair {
    pub name: String,
    #[serde(default)]
    pub public_key: String,
}

impl Listed for KeyPair {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        #[derive(Deserialize)]
        struct Item {
            keypair: KeyPair,
        }
        // Before microversion 2.35 this listing has no pages.
        let items: Vec<Item> =
            cloud.get(Service::Compute, "/os-keypairs").field("keypairs").await?;
        Ok(items.into_iter().map(|item| item.keypair).collect())
    }
}

pub async fn import_key_pair(cloud: &Cloud, name: &str, public_key: &str) -> Result<(), ApiError> {
    let body = json!({ "keypair": { "name": name, "public_key": public_key } });
    cloud.post(Service::Compute, "/os-keypairs").json(&body).send().await.map(drop)
}

pub async fn delete_key_pair(cloud: &Cloud, name: &str) -> Result<(), ApiError> {
    let path = format!("/os-keypairs/{}", super::escape(name));
    cloud.delete(Service::Compute, path).send().await.or_missing().map(drop)
}

#[derive(Clone, Debug, Deserialize)]
pub struct Flavor {
    pub id: String,
    pub name: String,
    pub vcpus: u32,
    /// MiB.
    pub ram: u64,
    /// GiB.
    pub disk: u64,
}

impl Listed for Flavor {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        cloud.get(Service::Compute, "/flavors/detail").list("flavors").await
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Zone {
    #[serde(rename = "zoneName")]
    pub name: String,
    #[serde(rename = "zoneState")]
    pub state: ZoneState,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ZoneState {
    pub available: bool,
}

impl Listed for Zone {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        cloud.get(Service::Compute, "/os-availability-zone").field("availabilityZoneInfo").await
    }
}
