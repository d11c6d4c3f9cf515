//! Taking manifests into the store. No resource is changed.

use super::home::Purpose;
use super::{ClusterHandle, Operator};
use crate::decide::{Intent, Snapshot, decide};
use crate::error::{Error, Result};
use crate::spec::{Change, Input, Manifests, Mode};
use crate::store::{ClusterStore, Lock};

/// Stores what `edit` makes of the cluster's newest manifests. Says whether they differ.
async fn change(
    operator: &Operator,
    store: &ClusterStore,
    operation: &str,
    edit: impl FnOnce(Option<&Manifests>) -> Result<Manifests>,
) -> Result<bool> {
    let save = async |stored, lock: &Lock| {
        let snapshot = Snapshot { stored, ..Snapshot::default() };
        let base = snapshot.stored.as_ref();
        let intent = Intent::StoreManifests(edit(base.map(|stored| &stored.manifests))?.into());
        let decision = decide(&snapshot, &intent, operator.now())?;
        let Some(manifests) = &decision.manifests else { return Ok(false) };
        store.save(lock, base, manifests).await?;
        decision.warnings.iter().for_each(|warning| operator.warn(warning));
        Ok(true)
    };
    let work = async |lock: &Lock| {
        let Some(stored) = store.load().await? else { return save(None, lock).await };
        let cluster = ClusterHandle::new(operator, store.clone(), stored.clone());
        cluster.at_home(Purpose::Use, lock, save(Some(stored), lock)).await
    };
    operator.locked(store, operation, work).await
}

/// The same, for a cluster that must still exist.
pub async fn amend(
    ClusterHandle { operator, store, .. }: &ClusterHandle<'_>,
    operation: &str,
    edit: impl FnOnce(&Manifests) -> Result<Manifests>,
) -> Result<bool> {
    let gone = || operator.absent(store.name());
    change(operator, store, operation, |before| edit(before.ok_or_else(gone)?)).await
}

/// Stores the input, or none of it if anything is wrong with any of its clusters.
pub async fn store(
    operator: &Operator,
    input: &Input,
    mode: Mode,
    operation: &str,
) -> Result<Vec<Change>> {
    let unsaved = |error: Error| error.detail("nothing was saved");
    let names = input.cluster_names().map_err(unsaved)?;
    let store = operator.store()?;
    let mut errors = Vec::new();
    for name in &names {
        let cluster = store.cluster(name)?;
        let stored = cluster.load().await?;
        if stored.is_none() {
            cluster.kops().require_absent().await.map_err(unsaved)?;
        }
        let before = stored.as_ref().map(|stored| &stored.manifests);
        errors.extend(input.apply(name, before, mode).err());
    }
    Error::all(errors).map_err(unsaved)?;

    let mut changes = Vec::new();
    for name in &names {
        // Someone may have saved since the check above, so it is made again under the lock.
        let apply = |before: Option<&_>| {
            let change = input.apply(name, before, mode)?;
            let after = change.manifests.clone();
            changes.push(change);
            Ok(after)
        };
        change(operator, &store.cluster(name)?, operation, apply).await?;
    }
    for change in &changes {
        warn_about(operator, change);
    }
    Ok(changes)
}

pub fn warn_about(operator: &Operator, change: &Change) {
    change.warnings.iter().for_each(|warning| operator.warn(warning));
    let cluster = change.manifests.cluster();
    let title = format!("cluster/{}", cluster.name());
    let is_written = change.created.iter().chain(&change.replaced).any(|it| *it == title);
    let Some(actual) = operator.config_base(cluster.name()).ok().filter(|_| is_written) else {
        return;
    };
    let spec = &cluster.value()["spec"];
    if spec["configBase"].as_str().is_some_and(|given| given.trim_end_matches('/') != actual) {
        operator
            .warn(format_args!("spec.configBase has no effect: the cluster is stored in {actual}"));
    }
    let backups = format!("{actual}/backups/");
    for (index, etcd) in spec["etcdClusters"].as_array().into_iter().flatten().enumerate() {
        let given = etcd["backups"]["backupStore"].as_str();
        if given.is_some_and(|given| !format!("{given}/").starts_with(&backups)) {
            let field = format!("spec.etcdClusters[{index}].backups.backupStore");
            operator.warn(format_args!("{field} has no effect: backups go to {backups}"));
        }
    }
}
