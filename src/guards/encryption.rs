//! Keeps the user's encryption keys for as long as etcd or one of its backups may need them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Evidence;
use crate::bootstrap::{EncryptionKey, SecretKind, Secrets};
use crate::engine::Observed;
use crate::error::{Error, Result};
use crate::model::AppliedState;
use crate::resources::Server;

/// The digests of the keys that any control plane has had.
pub fn used_keys(
    applied: &AppliedState,
    secrets: &Secrets,
    observed: &[Observed],
) -> BTreeSet<String> {
    let mut servers = observed.iter().filter_map(Observed::details::<Server>);
    // The first release recorded none, and a server shows only that it has some.
    let is_unrecorded =
        applied.encryption_keys.is_empty() && servers.any(|it| it.has_encryption_config());
    match secrets.get(SecretKind::EncryptionConfig).filter(|_| is_unrecorded) {
        Some(config) => EncryptionKey::digests(config),
        None => applied.encryption_keys.clone(),
    }
}

/// Names the keys of `old` that are needed, and that `new` lacks.
fn dropped(
    old: Option<&Value>,
    new: Option<&Value>,
    is_needed: impl Fn(&EncryptionKey<'_>) -> bool,
) -> Option<String> {
    let keys = old.into_iter().flat_map(EncryptionKey::all);
    let gone = keys.filter(|key| is_needed(key) && !key.is_in(new)).map(|key| key.label());
    Some(Vec::from_iter(gone).join(", ")).filter(|names| !names.is_empty())
}

/// For replacing or deleting the secret.
pub fn keys_stay_stored(old: &Secrets, new: &Secrets, used: &BTreeSet<String>) -> Result<()> {
    let [old, new] = [old, new].map(|it| it.get(SecretKind::EncryptionConfig));
    let Some(keys) = dropped(old, new, |key| used.contains(&key.digest())) else { return Ok(()) };
    Err(Error::new(format!("this would lose the {keys}"))
        .detail("control planes have had it, so etcd and its backups may hold what it encrypted")
        .hint("keep it in the file, after the key that is to be used from now on")
        .hint("if all is rewritten with another key, and no backup from before is needed, add --drop-keys"))
}

/// For an update, whose new control planes must be able to read what is in etcd or in the backup.
pub fn keys_stay_given(
    Evidence { spec, secrets, applied, observed, backup_encryption, .. }: &Evidence<'_>,
) -> Result<()> {
    let stored = secrets.get(SecretKind::EncryptionConfig);
    let given = stored.filter(|_| spec.cluster.encryption_config);
    let used = used_keys(applied, secrets, observed);
    let keys = dropped(*backup_encryption, given, |_| true)
        .or_else(|| dropped(stored, given, |key| used.contains(&key.digest())));
    let Some(keys) = keys else { return Ok(()) };
    let cure = match given {
        None => "kopstack edit cluster --set spec.encryptionConfig=true",
        Some(_) => "add it to the secret encryptionconfig, or delete that to inherit the backup's",
    };
    Err(Error::new(format!("new control planes would lack the {keys}"))
        .detail("they could not read what it encrypted")
        .hint(cure))
}
