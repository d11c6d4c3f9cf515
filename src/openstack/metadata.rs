//! The key-value metadata that Nova and Cinder keep alike.

use std::collections::BTreeMap;

use serde_json::json;

use super::{ApiError, Cloud, OrMissing, Service, escape};

/// Removes and sets the given keys of the item at `path`, and leaves its other keys alone.
pub async fn change(
    cloud: &Cloud,
    service: Service,
    path: &str,
    remove: &[&str],
    set: &BTreeMap<String, String>,
) -> Result<(), ApiError> {
    for key in remove {
        let request = cloud.delete(service, format!("{path}/metadata/{}", escape(key)));
        request.send().await.or_missing()?;
    }
    let request = cloud.post(service, format!("{path}/metadata"));
    request.json(&json!({ "metadata": set })).idempotent().send().await.map(drop)
}
