//! Storing and deleting the secrets that users give.

use serde_json::Value;

use super::{Decision, Snapshot};
use crate::bootstrap::{SecretKind, Secrets};
use crate::error::{Error, Result};
use crate::guards::encryption;

pub fn change(snapshot: &Snapshot, secrets: Secrets, drop_keys: bool) -> Result<Decision> {
    if !drop_keys {
        let used = encryption::used_keys(&snapshot.applied, &snapshot.secrets, &snapshot.observed);
        encryption::keys_stay_stored(&snapshot.secrets, &secrets, &used)?;
    }
    Ok(Decision { secrets: Some(secrets), ..Decision::default() })
}

pub fn with(
    snapshot: &Snapshot,
    kind: SecretKind,
    content: &Value,
    force: bool,
) -> Result<Secrets> {
    let (cluster, name) = (&snapshot.owner.cluster, kind.name());
    let mut secrets = snapshot.secrets.clone();
    if secrets.given.insert(kind, content.clone()).is_some() && !force {
        return Err(Error::new(format!("cluster {cluster} has a secret {name} already"))
            .hint("replace it with --force"));
    }
    Ok(secrets)
}

pub fn without(snapshot: &Snapshot, names: &[String]) -> Result<Secrets> {
    let is_in_use = snapshot.stored()?.manifests.view()?.cluster.encryption_config;
    let mut secrets = snapshot.secrets.clone();
    let kinds = named_secrets(&snapshot.owner.cluster, &secrets, names)?;
    if is_in_use && kinds.contains(&SecretKind::EncryptionConfig) {
        return Err(Error::new("spec.encryptionConfig is true, so the secret is in use")
            .detail("without its keys, the Secrets that they encrypted cannot be read")
            .hint("to replace it, use `kopstack create secret encryptionconfig --force`"));
    }
    secrets.given.retain(|kind, _| !kinds.contains(kind));
    Ok(secrets)
}

pub fn named_secrets(
    cluster: &str,
    secrets: &Secrets,
    names: &[String],
) -> Result<Vec<SecretKind>> {
    let find = |name: &String| {
        secrets.given.keys().copied().find(|kind| kind.name() == *name).ok_or_else(|| {
            Error::new(format!("cluster {cluster} has no secret {name:?}"))
                .hint("`kopstack get secrets` lists them, and `kopstack get keypairs` the keys")
        })
    };
    names.iter().map(find).collect()
}
