//! Each service's limits, under the names by which its operator raises them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{ApiError, Cloud, Service};

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Quota {
    /// Negative means no limit.
    pub limit: i64,
    /// Zero where the service does not say.
    #[serde(default, alias = "in_use")]
    pub used: i64,
    #[serde(default)]
    pub reserved: i64,
}

pub type Quotas = BTreeMap<String, Quota>;

/// Name, and the keys of its limit and its use in Nova's `/limits`.
const NOVA: [(&str, &str, &str); 6] = [
    ("instances", "maxTotalInstances", "totalInstancesUsed"),
    ("cores", "maxTotalCores", "totalCoresUsed"),
    ("ram", "maxTotalRAMSize", "totalRAMUsed"),
    ("server_groups", "maxServerGroups", "totalServerGroupsUsed"),
    ("server_group_members", "maxServerGroupMembers", ""),
    ("key_pairs", "maxTotalKeypairs", ""),
];

/// With unified limits Nova shows one that nobody has registered as 0, and enforces only `servers`.
pub fn may_be_unset(service: Service, name: &str, limit: u64) -> bool {
    service == Service::Compute && limit == 0 && name != "instances"
}

pub async fn of(cloud: &Cloud, service: Service) -> Result<Quotas, ApiError> {
    let project = cloud.project_id();
    let get = |path: String| cloud.get(service, path);
    let entries: BTreeMap<String, Value> = match service {
        Service::Compute => {
            let limits: Value = get("/limits".into()).field("limits").await?;
            let number = |key: &str| limits["absolute"][key].as_i64();
            let quota = |(name, limit, used): (&str, &str, &str)| {
                let used = number(used).unwrap_or(0);
                Some((name.to_owned(), Quota { limit: number(limit)?, used, reserved: 0 }))
            };
            return Ok(NOVA.into_iter().filter_map(quota).collect());
        }
        Service::Network => get(format!("/quotas/{project}/details")).field("quota").await?,
        Service::BlockStorage => {
            let request = get(format!("/os-quota-sets/{project}")).query("usage", "true");
            request.field("quota_set").await?
        }
        Service::LoadBalancer => get(format!("/lbaas/quotas/{project}")).field("quota").await?,
        Service::Dns => get(format!("/quotas/{project}")).parse().await?,
        Service::Identity
        | Service::Image
        | Service::ObjectStore
        | Service::S3
        | Service::IdentityProvider => BTreeMap::new(),
    };
    let quota = |(name, entry): (String, Value)| match entry.as_i64() {
        Some(limit) => Some((name, Quota { limit, used: 0, reserved: 0 })),
        None => Some((name, serde_json::from_value(entry).ok()?)),
    };
    Ok(entries.into_iter().filter_map(quota).collect())
}
