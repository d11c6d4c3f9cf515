//! What Swift says of its own features.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::{ApiError, Cloud, Service};

/// Whether `/info` names this middleware. An operator may hide one, or the whole document.
pub async fn announces(cloud: &Cloud, middleware: &str) -> Result<bool, ApiError> {
    let request = cloud.get(Service::ObjectStore, "/info").above_version();
    let sections: BTreeMap<String, IgnoredAny> = request.send_without_token().await?.parse()?;
    Ok(sections.contains_key(middleware))
}
