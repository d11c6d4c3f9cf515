//! Taking manifests into the store. No resource is changed.

use super::home::Purpose;
use super::{ClusterHandle, Operator};
use crate::decide::{Intent, Snapshot, decide, state_key};
use crate::error::{Error, Result};
use crate::spec::{Change, Input, Manifests, Mode};
use crate::store::{ClusterStore, Lock, Recipient};

/// Stores what `edit` makes of the cluster's newest manifests. Says whether they differ. A new
/// cluster is encrypted for the `recipients`, if there are any.
async fn change(
    operator: &Operator,
    store: &ClusterStore,
    (operation, recipients): (&str, &[Recipient]),
    edit: impl FnOnce(Option<&Manifests>) -> Result<Manifests>,
) -> Result<bool> {
    let save = async |stored, lock: &Lock| {
        let snapshot = Snapshot { stored, ..Snapshot::default() };
        let base = snapshot.stored.as_ref();
        let intent = Intent::StoreManifests(edit(base.map(|stored| &stored.manifests))?.into());
        let decision = decide(&snapshot, &intent, operator.now())?;
        let Some(manifests) = &decision.manifests else { return Ok(false) };
        if base.is_none() {
            store.begin(lock, recipients).await?;
        }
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
    change(operator, store, (operation, &[]), |before| edit(before.ok_or_else(gone)?)).await
}

/// Stores the input, or none of it if anything is wrong with any of its clusters.
/// Each cluster is encrypted for the `recipients` if there are any. It must be new then.
pub async fn store(
    operator: &Operator,
    input: &Input,
    mode: Mode,
    operation: &str,
    recipients: &[Recipient],
) -> Result<Vec<Change>> {
    let unsaved = |error: Error| error.detail("nothing was saved");
    let names = input.cluster_names().map_err(unsaved)?;
    let store = operator.store()?;
    let recipients = &state_key::with(&[], recipients)?;
    if !recipients.is_empty() {
        state_key::require_own(recipients, &operator.keychain.identities.public_keys().await?)?;
    }
    let (mut errors, mut clusters) = (Vec::new(), Vec::new());
    for name in &names {
        let cluster = store.cluster(name)?;
        let stored = cluster.load().await?;
        if stored.is_none() {
            cluster.kops().require_absent().await.map_err(unsaved)?;
        } else if !recipients.is_empty() {
            errors.push(
                Error::new(format!("--recipient is for a new cluster, and {name} exists")).hint(
                    format!("to encrypt it:  kopstack encrypt cluster {name} --recipient AGE_KEY"),
                ),
            );
        }
        errors.extend(cluster.require_whole_key().err());
        clusters.push((name, cluster));
        let before = stored.as_ref().map(|stored| &stored.manifests);
        errors.extend(input.apply(name, before, mode).err());
    }
    Error::all(errors).map_err(unsaved)?;

    let mut changes = Vec::new();
    for (name, cluster) in &clusters {
        // Someone may have saved since the check above, so it is made again under the lock.
        let apply = |before: Option<&_>| {
            let change = input.apply(name, before, mode)?;
            for pruned in &change.pruned {
                operator.status(format_args!("Pruning {pruned} of {name}"));
            }
            let after = change.manifests.clone();
            changes.push(change);
            Ok(after)
        };
        change(operator, cluster, (operation, recipients), apply).await?;
        state_key::lone_recipient(name, recipients).iter().for_each(|it| operator.warn(it));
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
    let is_written = change.given().any(|it| *it == title);
    let Some(actual) = operator.config_base(cluster.name()).ok().filter(|_| is_written) else {
        return;
    };
    let spec = &cluster.value()["spec"];
    if spec["configBase"].as_str().is_some_and(|given| given.trim_end_matches('/') != actual) {
        operator
            .warn(format_args!("spec.configBase has no effect: the cluster is stored in {actual}"));
    }
    let (Ok(store), Ok(view)) =
        (operator.store().and_then(|it| it.cluster(cluster.name())), change.manifests.view())
    else {
        return;
    };
    let main = store.named_backup_store(&view.cluster);
    for (index, etcd) in view.cluster.etcd_clusters.iter().enumerate() {
        let given = etcd.backups.backup_store.as_deref();
        if given.is_some_and(|url| store.place_of(url, view.cluster.config_base.as_deref()) != main)
        {
            operator.warn(format_args!(
                "spec.etcdClusters[{index}].backups.backupStore has no effect: one backup holds all \
                 etcd clusters, and goes where main's does"
            ));
        }
    }
}
