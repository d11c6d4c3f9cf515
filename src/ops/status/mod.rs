//! How clusters are doing, at a glance. All share one set of the cloud's listings, and each
//! question may fail by itself.

mod summary;

use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use futures::join;
use serde::Serialize;
use tokio::sync::OnceCell;

pub use self::summary::{ClusterState, Summary, Usage};
use super::api::ApiRoute;
use super::upgrade::{self, Wanted};
use super::{ClusterHandle, Listed, Operator, backup_store, observe, validate};
use crate::decide::{Intent, decide};
use crate::error::{Error, ErrorKind, Result};
use crate::model::AppliedState;
use crate::openstack::quota::{self, Quota};
use crate::openstack::{Listings, Service, cinder};
use crate::store::{ClusterStore, StoredBackup};

#[derive(Serialize)]
pub struct Status {
    pub clusters: Vec<Summary>,
    /// The whole project's.
    pub quota: Option<ProjectQuota>,
}

/// A figure is absent where its service did not tell, and a limit also where there is none.
#[derive(Serialize)]
pub struct ProjectQuota {
    pub used: Usage,
    pub limit: Usage,
}

/// One set for the clusters that check the cloud's certificates, and one for those that do not.
type SharedListings = [OnceCell<Rc<Listings>>; 2];

/// Without a `route`, Kubernetes is left out. `patience` is for whatever only one cluster depends
/// on: its API, its channel and its backup store.
pub async fn read(
    operator: &Operator,
    names: &[String],
    route: Option<&ApiRoute>,
    patience: Duration,
) -> Result<Status> {
    let shared = &SharedListings::default();
    let first =
        join_all(names.iter().map(|name| Box::pin(in_store_and_cloud(operator, name, shared))));
    let mut read = first.await;
    if let [Err(only)] = &read[..] {
        return Err(only.clone());
    }
    // The clocks start only now, so that no time goes to the work on other clusters.
    let rest = read.iter_mut().flatten().filter_map(|(summary, cluster)| {
        Some(Box::pin(from_elsewhere(summary, cluster.as_ref()?, route, patience)))
    });
    let (_, quota) = join!(join_all(rest), project_quota(shared));
    let summary = |(name, outcome): (&String, Result<(Summary, _)>)| match outcome {
        Ok((summary, _)) => summary,
        Err(error) if error.kind() == ErrorKind::Moved => Summary::new(name, ClusterState::Moved),
        Err(error) => Summary::unreadable(name, &error),
    };
    Ok(Status { clusters: names.iter().zip(read).map(summary).collect(), quota })
}

/// The handle is absent for a cluster of which nothing more is to be asked.
async fn in_store_and_cloud<'a>(
    operator: &'a Operator,
    name: &str,
    shared: &SharedListings,
) -> Result<(Summary, Option<ClusterHandle<'a>>)> {
    let (store, stored) = match operator.find(name).await? {
        (store, Listed::Ours(stored)) => (store, stored),
        (_, Listed::Kops(manifests)) => return Ok((Summary::of_kops(&manifests)?, None)),
    };
    let spec = stored.manifests.view()?;
    let mut cluster = ClusterHandle::new(operator, store, stored);
    let (applied, holder) = join!(cluster.applied(), cluster.store.lock_holder());
    let applied: AppliedState = applied?;
    let mut summary = Summary::stored(&cluster.stored, &spec, &applied, holder?);
    if summary.state == ClusterState::NotBuilt {
        return Ok((summary, Some(cluster)));
    }
    let [checked, unchecked] = shared;
    let cell = if spec.cluster.openstack().insecure_skip_verify { unchecked } else { checked };
    let look = async {
        let new = async || Ok::<_, Error>(Listings::shared(cluster.login().await?).into());
        let listings = Rc::clone(cell.get_or_try_init(new).await?);
        cluster.listings = Some(Rc::clone(&listings));
        let (intent, now) = (&Intent::update(), operator.now());
        let (snapshot, _) = Box::pin(observe::for_intent(&cluster, intent)).await?;
        summary.add_resources(&snapshot.observed, &listings.all::<cinder::Volume>().await?, now);
        let mut outages = listings.unanswered().into_iter();
        if let Some((_, error)) =
            outages.next().filter(|_| spec.cluster.api.load_balancer.is_some())
        {
            return Err(error);
        }
        summary.add_servers(&spec, &decide(&snapshot, intent, now)?);
        Ok(())
    };
    match look.await {
        Ok(()) => Ok((summary, Some(cluster))),
        Err(error) => {
            summary.could_not("compare it with the cloud", &error);
            Ok((summary, None))
        }
    }
}

async fn from_elsewhere(
    summary: &mut Summary,
    cluster: &ClusterHandle<'_>,
    route: Option<&ApiRoute>,
    patience: Duration,
) {
    let Ok(spec) = cluster.stored.manifests.view() else { return };
    let is_built = summary.state != ClusterState::NotBuilt;
    let health = async {
        let route = route.filter(|_| is_built && summary.state != ClusterState::Hibernating)?;
        Some(in_time(patience, validate::look(cluster, route, Default::default(), 1)).await)
    };
    let backup = async { if is_built { newest_backup(cluster, patience).await } else { Ok(None) } };
    let offer = in_time(patience, upgrade::propose(cluster, &spec.cluster.channel, Wanted::Next));
    let (health, backup, offer) = join!(health, backup, offer);
    match health {
        Some(Ok(look)) => summary.add_health(&look.validation),
        Some(Err(error)) => summary.could_not("ask its API", &error),
        None => {}
    }
    match backup {
        Ok(backup) => summary.add_backup(&spec.cluster, backup, cluster.operator.now()),
        Err(error) => summary.could_not("list its backups", &error),
    }
    match offer {
        Ok(offer) => summary.upgrade = (offer.target != offer.current).then_some(offer.target),
        Err(error) => summary.could_not("look for an upgrade", &error),
    }
}

async fn in_time<T>(patience: Duration, question: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Err(Error::new(format!("no answer came in {patience:?}")));
    tokio::time::timeout(patience, Box::pin(question)).await.unwrap_or_else(late)
}

async fn newest_backup(
    cluster: &ClusterHandle<'_>,
    patience: Duration,
) -> Result<Option<StoredBackup>> {
    let places =
        backup_store::places(&cluster.store, Some(&cluster.stored.manifests), None).await?;
    let ask = async |place: &ClusterStore| {
        let newest = place.backups().newest(&cluster.owner.id);
        if place.backups().is_in_state_store() {
            newest.await
        } else {
            in_time(patience, newest).await
        }
    };
    let found: Result<Vec<_>> = join_all(places.iter().map(ask)).await.into_iter().collect();
    Ok(found?.into_iter().flatten().max_by_key(|backup| backup.record.time))
}

async fn project_quota(shared: &SharedListings) -> Option<ProjectQuota> {
    let cloud = &shared.iter().find_map(OnceCell::get)?.cloud;
    let (nova, cinder) =
        join!(quota::of(cloud, Service::Compute), quota::of(cloud, Service::BlockStorage));
    let (nova, cinder) = (nova.unwrap_or_default(), cinder.unwrap_or_default());
    let figures = |of: fn(&Quota) -> Option<u64>| Usage {
        cores: nova.get("cores").and_then(of),
        memory_mib: nova.get("ram").and_then(of),
        disk_gib: cinder.get("gigabytes").and_then(of),
    };
    Some(ProjectQuota {
        used: figures(|it| it.used.saturating_add(it.reserved).try_into().ok()),
        // Nova shows 0 for a unified limit that nobody has set.
        limit: figures(|it| it.limit.try_into().ok().filter(|limit| *limit > 0)),
    })
}
