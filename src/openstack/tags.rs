//! The tags that Nova and Neutron keep alike.

use std::collections::BTreeSet;

use serde_json::json;

use super::{ApiError, Cloud, Request, Service};

/// Servers have tags from here on.
const NOVA: &str = "2.26";

fn versioned(request: Request, service: Service) -> Request {
    if service == Service::Compute { request.microversion(NOVA) } else { request }
}

pub async fn get(cloud: &Cloud, service: Service, path: &str) -> Result<Vec<String>, ApiError> {
    versioned(cloud.get(service, format!("{path}/tags")), service).field("tags").await
}

/// Replaces all tags of the item at `path`.
pub async fn set(
    cloud: &Cloud,
    service: Service,
    path: &str,
    tags: &BTreeSet<String>,
) -> Result<(), ApiError> {
    let request = versioned(cloud.put(service, format!("{path}/tags")), service);
    request.json(&json!({ "tags": tags })).send().await.map(drop)
}
