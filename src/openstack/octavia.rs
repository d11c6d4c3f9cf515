//! Octavia: load balancers and their parts.

use std::net::IpAddr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::listed::{Listed, Watched, none_if_forbidden, or_default};
use super::{ApiError, Cloud, OrMissing, Service};

/// The collections, by the singular that wraps their items.
pub const BALANCER: &str = "loadbalancer";
pub const LISTENER: &str = "listener";
pub const POOL: &str = "pool";
pub const MONITOR: &str = "healthmonitor";

/// One name for the provider that goes by three.
pub fn provider(name: &str) -> &str {
    if matches!(name, "octavia" | "amphorav2") { "amphora" } else { name }
}

async fn list<T: DeserializeOwned>(cloud: &Cloud, collection: &str) -> Result<Vec<T>, ApiError> {
    if !cloud.has(Service::LoadBalancer) {
        return Ok(Vec::new());
    }
    let request = cloud.get(Service::LoadBalancer, format!("/lbaas/{collection}s"));
    let request = request.query("project_id", cloud.project_id());
    none_if_forbidden(request.list(&format!("{collection}s")).await)
}

macro_rules! listed {
    ($($type:ty => $collection:expr),*) => {$(
        impl Listed for $type {
            async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
                list(cloud, $collection).await
            }
        }
    )*};
}

listed!(Balancer => BALANCER, Listener => LISTENER, Pool => POOL, Monitor => MONITOR);

/// Returns the new item's id.
pub async fn create(cloud: &Cloud, collection: &str, fields: &Value) -> Result<String, ApiError> {
    let request = cloud.post(Service::LoadBalancer, format!("/lbaas/{collection}s"));
    Ok(request.json(&json!({ collection: fields })).field::<Link>(collection).await?.id)
}

pub async fn update(
    cloud: &Cloud,
    collection: &str,
    id: &str,
    fields: &Value,
) -> Result<(), ApiError> {
    let request = cloud.put(Service::LoadBalancer, format!("/lbaas/{collection}s/{id}"));
    request.json(&json!({ collection: fields })).send().await.map(drop)
}

/// A balancer goes with all its parts.
pub async fn delete(cloud: &Cloud, collection: &str, id: &str) -> Result<(), ApiError> {
    let request = cloud.delete(Service::LoadBalancer, format!("/lbaas/{collection}s/{id}"));
    let request = if collection == BALANCER { request.query("cascade", "true") } else { request };
    request.send().await.or_missing().map(drop)
}

pub async fn members(cloud: &Cloud, pool: &str) -> Result<Vec<Member>, ApiError> {
    let request = cloud.get(Service::LoadBalancer, format!("/lbaas/pools/{pool}/members"));
    Ok(request.list("members").await.or_missing()?.unwrap_or_default())
}

/// Makes these the pool's only members.
pub async fn set_members(cloud: &Cloud, pool: &str, members: &[Value]) -> Result<(), ApiError> {
    let request = cloud.put(Service::LoadBalancer, format!("/lbaas/pools/{pool}/members"));
    request.json(&json!({ "members": members })).send().await.map(drop)
}

#[derive(Clone, Debug, Deserialize)]
pub struct Link {
    pub id: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Balancer {
    pub id: String,
    /// Absent before API version 2.5.
    pub tags: Option<Vec<String>>,
    #[serde(default, deserialize_with = "or_default")]
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub description: String,
    pub provisioning_status: String,
    pub admin_state_up: bool,
    #[serde(default, deserialize_with = "or_default")]
    pub provider: String,
    pub flavor_id: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub vip_port_id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub vip_subnet_id: String,
}

impl Watched for Balancer {
    fn id(&self) -> &str {
        &self.id
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct Listener {
    pub id: String,
    pub loadbalancers: Vec<Link>,
    pub provisioning_status: String,
    pub protocol: String,
    pub protocol_port: u16,
    pub admin_state_up: bool,
    pub default_pool_id: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub allowed_cidrs: Vec<String>,
    pub timeout_client_data: Option<u64>,
    pub timeout_member_data: Option<u64>,
    #[serde(default, deserialize_with = "or_default")]
    pub tags: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Pool {
    pub id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub name: String,
    pub loadbalancers: Vec<Link>,
    pub admin_state_up: bool,
    pub lb_algorithm: String,
    #[serde(default, deserialize_with = "or_default")]
    pub members: Vec<Link>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Member {
    pub address: IpAddr,
    pub protocol_port: u16,
    pub subnet_id: Option<String>,
    pub admin_state_up: bool,
    pub weight: u32,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Monitor {
    pub id: String,
    pub pools: Vec<Link>,
    #[serde(rename = "type")]
    pub kind: String,
    pub admin_state_up: bool,
    pub delay: u32,
    pub timeout: u32,
    pub max_retries: u32,
    pub max_retries_down: u32,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Provider {
    pub name: String,
}

impl Listed for Provider {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        cloud.get(Service::LoadBalancer, "/lbaas/providers").field("providers").await
    }
}
