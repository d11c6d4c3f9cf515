//! Cinder: volumes, their snapshots and their zones.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::listed::{Listed, none_if_forbidden};
use super::shapes::shapes;
use super::{ApiError, Cloud, OrMissing, Request, Service};

shapes! {
    pub struct Volume {
        pub id: String,
        pub name: String = empty,
        pub status: String,
        /// GiB.
        pub size: u32,
        pub volume_type: String = empty,
        pub availability_zone: String = empty,
        /// The snapshot that the volume was made from.
        pub snapshot_id: Option<String>,
        pub metadata: BTreeMap<String, String> = empty,
    }

    pub struct Snapshot {
        pub id: String,
        pub name: String = empty,
        pub status: String,
        pub volume_id: String,
        pub metadata: BTreeMap<String, String> = empty,
    }
}

impl Listed for Volume {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        cloud.get(Service::BlockStorage, "/volumes/detail").list("volumes").await
    }
}

pub async fn show_volume(cloud: &Cloud, id: &str) -> Result<Option<Volume>, ApiError> {
    cloud.get(Service::BlockStorage, format!("/volumes/{id}")).item("volume").await
}

pub async fn create_volume(cloud: &Cloud, fields: Value) -> Result<Volume, ApiError> {
    let request = cloud.post(Service::BlockStorage, "/volumes");
    request.json(&json!({ "volume": fields })).field("volume").await
}

pub async fn rename_volume(cloud: &Cloud, id: &str, name: &str) -> Result<(), ApiError> {
    let request = cloud.put(Service::BlockStorage, format!("/volumes/{id}"));
    request.json(&json!({ "volume": { "name": name } })).send().await.map(drop)
}

/// Only an attached volume needs the microversion, so the others grow on a Cinder that lacks it.
pub async fn extend_volume(cloud: &Cloud, volume: &Volume, size: u32) -> Result<(), ApiError> {
    let mut request = cloud.post(Service::BlockStorage, format!("/volumes/{}/action", volume.id));
    if volume.status == "in-use" {
        request = request.header("openstack-api-version", "volume 3.42");
    }
    request.json(&json!({ "os-extend": { "new_size": size } })).send().await.map(drop)
}

pub async fn delete_volume(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    let request = cloud.delete(Service::BlockStorage, format!("/volumes/{id}"));
    request.send().await.or_missing().map(drop)
}

impl Listed for Snapshot {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        let request = cloud.get(Service::BlockStorage, "/snapshots/detail");
        none_if_forbidden(request.list("snapshots").await)
    }
}

pub async fn delete_snapshot(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    let request = cloud.delete(Service::BlockStorage, format!("/snapshots/{id}"));
    request.send().await.or_missing().map(drop)
}

#[derive(Deserialize)]
pub struct Attachment {
    pub id: String,
    pub instance: Option<String>,
}

fn on_attachments(request: Request) -> Request {
    request.header("openstack-api-version", "volume 3.27")
}

/// Also those that are only reserved. None where Cinder will not say.
pub async fn attachments(cloud: &Cloud, volume: &str) -> Result<Vec<Attachment>, ApiError> {
    let request = cloud.get(Service::BlockStorage, "/attachments").query("volume_id", volume);
    let listed = on_attachments(request).field("attachments").await;
    Ok(listed.or_none_on(&[403, 404, 406])?.unwrap_or_default())
}

/// Cinder asks Nova, and refuses while the server has the volume.
pub async fn delete_attachment(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    let request = cloud.delete(Service::BlockStorage, format!("/attachments/{id}"));
    on_attachments(request).send().await.or_missing().map(drop)
}

/// Cinder's zones need not be Nova's.
#[derive(Clone, Debug, Deserialize)]
pub struct Zone {
    #[serde(rename = "zoneName")]
    pub name: String,
}

impl Listed for Zone {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        cloud
            .get(Service::BlockStorage, "/os-availability-zone")
            .field("availabilityZoneInfo")
            .await
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct VolumeType {
    pub id: String,
    pub name: String,
}

impl Listed for VolumeType {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        cloud.get(Service::BlockStorage, "/types").list("volume_types").await
    }
}
