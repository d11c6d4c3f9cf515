//! Changing the keys in the store. No server is touched.

use std::collections::BTreeMap;

use super::api::{ApiRoute, Kubernetes};
use super::{ClusterHandle, Operation};
use crate::decide::{Decision, Intent, KeyChange, chosen_keysets};
use crate::error::{Context, Result};
use crate::model::ApplyStatus;
use crate::pki::{KeyMaterial, Keys, Keyset, PemFiles};
use crate::store::Lock;

/// For the keys that encrypt Secrets: whatever one of them encrypted is rewritten before it goes.
pub async fn distrust_after_rewrite(
    cluster: &ClusterHandle<'_>,
    intent: &Intent,
    route: &ApiRoute,
) -> Result<Decision> {
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let decision = cluster.plan(intent).await?;
        if decision.keys.is_some() && decision.applied != ApplyStatus::Draft {
            cluster.require_servers().await?;
            let count = Kubernetes::new(cluster, route).rewrite_secrets().await;
            let count =
                count.context(|| "could not rewrite the Secrets, so the key is still trusted")?;
            cluster.operator.status(format_args!("Rewrote {count} Secrets with the primary key"));
        }
        cluster.act(&decision, lock).await.map(|()| decision)
    };
    cluster.locked(Operation::freezing("distrust keypair"), work).await
}

/// Adds a keypair to each chosen keyset: a new one, but for what is `given`.
pub async fn create(
    cluster: &ClusterHandle<'_>,
    keyset: &str,
    given: &PemFiles,
    primary: bool,
    force: bool,
) -> Result<Decision> {
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let keys: Option<Keys> = cluster.store.read().await?;
        let (mut keypairs, now) = (BTreeMap::new(), cluster.operator.now());
        for name in chosen_keysets(&cluster.stored.manifests, keyset)? {
            let id = keys.as_ref().and_then(|it| it.keyset(&name).ok()).map_or(1, Keyset::next_id);
            let (cluster, keyset, given) = (cluster.name().to_owned(), name.clone(), given.clone());
            // Finding an RSA key can take seconds, in which the lease must go on.
            let made = tokio::task::spawn_blocking(move || {
                KeyMaterial::new(&cluster, &keyset, id, &given, now)
            });
            let made = made.await?.context(|| format!("cannot create a keypair of {name}"))?;
            keypairs.insert(name, made);
        }
        let is_given = given.cert.is_some() || given.key.is_some();
        let (keyset, change) = (keyset.into(), KeyChange::Create { keypairs, primary, is_given });
        cluster.carry_out(&Intent::ChangeKeys { keyset, change, force }, lock).await
    };
    cluster.locked(Operation::freezing("create keypair"), work).await
}
