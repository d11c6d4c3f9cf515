//! Follows a rotation of the store credential, so that it needs no new server.

use anyhow::{Context, Result};
use nodeup_bundle::{CREDENTIAL_ANNOTATION, Credential, Published, StoreAccess, decode, encode};
use serde_json::json;

use super::store::Store;
use crate::kube::Api;
use crate::{files, log, paths};

fn path() -> String {
    format!("{}/credential.json", paths::STATE)
}

/// The last one that was taken up, or else the one that the server booted with.
pub fn current(access: &StoreAccess) -> Result<Credential> {
    let kept = files::read(path())?.and_then(|bytes| decode(&bytes).ok());
    Ok(kept.unwrap_or_else(|| Credential {
        id: access.credential_id.clone(),
        secret: access.credential_secret.clone(),
    }))
}

/// Takes up the published credential once it is seen to work. Then it says so on the Node, where
/// `kopstack rotate credentials` looks before it deletes the old one.
pub fn follow(store: &Store, published: &Published, api: &Api, node: &str) -> Result<()> {
    let Some(wanted) = &published.store_credential else { return Ok(()) };
    if store.credential() != *wanted {
        store.try_out(wanted).context("the published credential does not open the store")?;
        files::write(path(), encode(wanted)?.as_bytes(), 0o600)?;
        store.change_to(wanted);
        log::info(format_args!("using the store credential {}", wanted.id));
    }
    // A patch that changes nothing is not stored.
    let patch = json!({"metadata": {"annotations": {CREDENTIAL_ANNOTATION: wanted.id}}});
    api.merge(&format!("/api/v1/nodes/{node}"), &patch).map(drop)
}
