//! Designate: zones and their address records.

use serde::Deserialize;
use serde_json::Value;

use super::listed::Listed;
use super::shapes::shapes;
use super::{ApiError, Cloud, OrMissing, Service};

#[derive(Clone, Debug, Deserialize)]
pub struct Zone {
    pub id: String,
    /// Ends in a dot.
    pub name: String,
}

impl Listed for Zone {
    const OPTIONAL: Option<Service> = Some(Service::Dns);

    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        if !cloud.has(Service::Dns) {
            return Ok(Vec::new());
        }
        cloud.get(Service::Dns, "/zones").list("zones").await
    }
}

shapes! {
    /// A record set of type A.
    pub struct AddressRecord {
        pub id: String,
        pub zone_id: String,
        /// Ends in a dot.
        pub name: String,
        pub description: String = empty,
        pub records: Vec<String>,
        pub status: String,
        pub action: String = empty,
    }
}

impl Listed for AddressRecord {
    const OPTIONAL: Option<Service> = Some(Service::Dns);

    async fn list(cloud: &Cloud) -> Result<Vec<Self>, ApiError> {
        if !cloud.has(Service::Dns) {
            return Ok(Vec::new());
        }
        cloud.get(Service::Dns, "/recordsets").query("type", "A").list("recordsets").await
    }
}

pub async fn create(cloud: &Cloud, zone: &str, fields: &Value) -> Result<AddressRecord, ApiError> {
    cloud.post(Service::Dns, format!("/zones/{zone}/recordsets")).json(fields).parse().await
}

impl AddressRecord {
    fn path(&self) -> String {
        format!("/zones/{}/recordsets/{}", self.zone_id, self.id)
    }

    pub async fn update(&self, cloud: &Cloud, fields: &Value) -> Result<(), ApiError> {
        cloud.put(Service::Dns, self.path()).json(fields).send().await.map(drop)
    }

    pub async fn delete(&self, cloud: &Cloud) -> Result<(), ApiError> {
        cloud.delete(Service::Dns, self.path()).send().await.or_missing().map(drop)
    }
}

/// How many record sets of any type the zone has.
pub async fn record_set_count(cloud: &Cloud, zone: &str) -> Result<usize, ApiError> {
    #[derive(Deserialize)]
    struct Metadata {
        total_count: usize,
    }
    let request = cloud.get(Service::Dns, format!("/zones/{zone}/recordsets")).query("limit", 1);
    Ok(request.field::<Metadata>("metadata").await?.total_count)
}
