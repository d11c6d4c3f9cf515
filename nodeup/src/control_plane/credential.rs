//! Follows a rotation of the store credential, so that it needs no new server.

use anyhow::{Context, Result};
use nodeup_bundle::{CREDENTIAL_ANNOTATION, Published};
use serde_json::json;

use crate::kube::Api;
use crate::log;
use crate::store::Store;

/// Switches to the published credential once it has been tried. Then it says so on the Node, where
/// `kopstack rotate credentials` looks before it deletes the old one.
pub fn follow(store: &Store, published: &Published, api: &Api, node: &str) -> Result<()> {
    let Some(wanted) = &published.store_credential else { return Ok(()) };
    if store.credential() != *wanted {
        store.try_out(wanted).context("the published credential does not open the store")?;
        store.change_to(wanted)?;
        log::info(format_args!("using the store credential {}", wanted.id));
    }
    // A patch that changes nothing is not stored.
    let patch = json!({"metadata": {"annotations": {CREDENTIAL_ANNOTATION: wanted.id}}});
    api.merge(&format!("/api/v1/nodes/{node}"), &patch).map(drop)
}
