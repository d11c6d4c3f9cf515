//! Cinder's snapshots of volumes.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::listed::{Listed, Watched, none_if_forbidden, or_default};
use super::{ApiError, Cloud, OrMissing, Service};

#[derive(Clone, Debug, Deserialize)]
pub struct Snapshot {
    pub id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub name: String,
    pub status: String,
    pub volume_id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub metadata: BTreeMap<String, String>,
}

impl Watched for Snapshot {
    fn id(&self) -> &str {
        &self.id
    }
}

impl Listed for Snapshot {
    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        let request = cloud.get(Service::BlockStorage, "/snapshots/detail");
        none_if_forbidden(request.list("snapshots").await)
    }
}

pub async fn delete(cloud: &Cloud, id: &str) -> Result<(), ApiError> {
    let request = cloud.delete(Service::BlockStorage, format!("/snapshots/{id}"));
    request.send().await.or_missing().map(drop)
}
