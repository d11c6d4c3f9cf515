//! Cinder's snapshots of volumes.

use std::collections::BTreeMap;

use super::listed::{Listed, none_if_forbidden};
use super::shapes::shapes;
use super::{ApiError, Cloud, OrMissing, Service};

shapes! {
    pub struct Snapshot {
        pub id: String,
        pub name: String = empty,
        pub status: String,
        pub volume_id: String,
        pub metadata: BTreeMap<String, String> = empty,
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
