//! Deleting a cluster, or one of its instance groups.

use std::time::Duration;

use super::aftermath::Aftermath;
use super::api::{ApiRoute, Kubernetes};
use super::home::Purpose;
use super::{
    ClusterHandle, DrainOptions, Event, Operation, Operator, act, backups, kubeconfig, observe,
    surplus,
};
use crate::decide::{Decision, Intent, Snapshot, decide};
use crate::engine::{Context, Known, Owner};
use crate::error::{Error, Result};
use crate::resources::leftovers::Aliases;
use crate::resources::{CredentialRecord, KINDS};
use crate::spec::Role;
use crate::store::Lock;
use crate::wait::Wait;

/// How often a delete may find more after it has removed all it saw.
const MOST_SWEEPS: u32 = 3;
/// After the last sweep. A service may go on listing what it has just deleted.
const LISTING_LAG: Wait = Wait {
    timeout: Duration::from_secs(10),
    pauses: (Duration::from_secs(2), Duration::from_secs(2)),
};

#[derive(Default)]
pub struct Deletion {
    /// Only the state goes, and the cloud is left alone.
    pub unregister: bool,
    /// Unregister even where the cluster is not at home.
    pub force: bool,
    pub with_volumes: bool,
    pub with_backups: bool,
    /// Zero for no limit.
    pub timeout: Duration,
    pub retries: u32,
    pub retry_pause: Duration,
}

impl Deletion {
    /// Without `yes`, it only reports what would go. Returns whether the store may hold backups.
    pub async fn of_cluster(&self, cluster: &ClusterHandle<'_>, yes: bool) -> Result<bool> {
        let (operator, id) = (cluster.operator, &cluster.owner.id);
        let intent = &self.intent(id);
        // A delete that leaves the cloud alone must pass the guards too.
        let pass_guards = |ClusterHandle { owner, stored, .. }: &ClusterHandle<'_>| {
            let (owner, stored) = (owner.clone(), Some(stored.clone()));
            decide(&Snapshot { owner, stored, ..Snapshot::default() }, intent, operator.now())
        };
        pass_guards(cluster)?;
        let cloud = match self.unregister {
            true => None,
            false => match cluster.login().await {
                Err(_) if observe::is_draft(cluster).await => None,
                cloud => Some(cloud?),
            },
        };
        let purpose = match (self.unregister, self.force) {
            (false, _) => Purpose::Use,
            (true, false) => Purpose::Unregister,
            (true, true) => Purpose::UnregisterByForce,
        };
        let warn_of_credentials = async |ClusterHandle { store, owner, .. }: &ClusterHandle<'_>| {
            let Some(cloud) = cloud else { return };
            if let Ok(Some(record)) = store.read::<CredentialRecord>().await {
                record.notice(cloud, owner).iter().for_each(|notice| operator.warn(notice));
            }
        };
        if !yes {
            warn_of_credentials(cluster).await;
            match cloud {
                Some(_) => (operator.report)(Event::Deleting(&cluster.plan(intent).await?)),
                None => cluster.require_home(purpose, None).await?,
            }
            return Ok(true);
        }
        let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
            pass_guards(cluster)?;
            warn_of_credentials(cluster).await;
            if cloud.is_some() {
                let act = async |decision: &Decision| cluster.act(decision, lock).await;
                let swept = self.sweep(operator, async || cluster.plan(intent).await, act).await;
                swept.map_err(|it| {
                    it.detail("the cluster's state is kept until the cloud is clean")
                })?;
            }
            let store = &cluster.store;
            Box::pin(backups::keep_or_delete(cluster, self.with_backups, lock)).await?;
            // Before the keys go: they tell this cluster's entries from a namesake's. What is
            // unregistered by force may be a copy of a cluster that is still in use.
            if !self.force {
                kubeconfig::remove(cluster).await;
            }
            store.delete(lock).await
        };
        let cluster =
            ClusterHandle::new(operator, cluster.store.reading_once(), cluster.stored.clone());
        cluster.locked_to(purpose, Operation::freezing("delete cluster"), work).await
    }

    /// For a cluster whose state is lost.
    pub async fn by_id(&self, operator: &Operator, owner: &Owner, yes: bool) -> Result<()> {
        let (cloud, Owner { cluster: name, id }) = (&operator.cloud().await?, owner);
        let plan = async || {
            let survey = observe::survey_by_marks(cloud, owner);
            let (aliases, expected) = (Aliases::of(name, None), &Default::default());
            let snapshot = observe::for_delete(operator, survey, aliases, true, expected).await?;
            decide(&snapshot, &self.intent(id), operator.now())
        };
        let first = plan().await?;
        if first.observed.is_empty() {
            let project = cloud.project_name();
            let error = format!("project {project} holds nothing of cluster {name} with id {id}");
            return Err(with_ids_in_cloud(operator, name, Error::new(error)).await);
        }
        if !yes {
            (operator.report)(Event::Deleting(&first));
            return Ok(());
        }
        let mut first = Some(first);
        let look = async || match first.take() {
            Some(first) => Ok(first),
            None => plan().await,
        };
        let act = async |decision: &Decision| {
            let context = Context::new(cloud, owner, None, Known::default());
            act::run_tasks(operator, decision, &context).await
        };
        self.sweep(operator, look, act).await
    }

    fn intent(&self, id: &str) -> Intent {
        Intent::DeleteCluster { id: id.into(), with_volumes: self.with_volumes }
    }

    /// Deletes until a fresh look finds nothing.
    async fn sweep(
        &self,
        operator: &Operator,
        mut plan: impl AsyncFnMut() -> Result<Decision>,
        act: impl AsyncFn(&Decision) -> Result<()>,
    ) -> Result<()> {
        let until_clean = async {
            let mut decision = plan().await?;
            // What no record names has no id to ask by, so one look never ends a delete.
            if decision.observed.is_empty() {
                decision = plan().await?;
            }
            (operator.report)(Event::Deleting(&decision));
            let (mut sweeps, mut retries) = (0, self.retries);
            while !decision.observed.is_empty() {
                match act(&decision).await {
                    Ok(()) if sweeps < MOST_SWEEPS => sweeps += 1,
                    Ok(()) => return Err(Error::new("resources of the cluster keep appearing")),
                    Err(error) if retries == 0 => return Err(error),
                    Err(error) => {
                        operator.warn(error);
                        retries -= 1;
                        tokio::time::sleep(self.retry_pause).await;
                    }
                }
                let timeout =
                    if sweeps == MOST_SWEEPS { LISTING_LAG.timeout } else { Duration::ZERO };
                let look = async || {
                    let decision = plan().await?;
                    Ok(if decision.observed.is_empty() { Ok(decision) } else { Err(decision) })
                };
                let (Ok(last) | Err(last)) =
                    Wait { timeout, ..LISTING_LAG }.until(look, |_, _| ()).await?;
                decision = last;
            }
            Ok(())
        };
        if self.timeout.is_zero() {
            return until_clean.await;
        }
        tokio::time::timeout(self.timeout, until_clean).await.unwrap_or_else(|_| {
            Err(Error::new("the cluster was not gone when --wait ran out")
                .hint("run the same command again to finish"))
        })
    }
}

/// Finishes a delete that was killed with only its lock, its keyring and the container left.
pub async fn clear_remains(operator: &Operator, name: &str) -> Result<()> {
    let store = operator.store()?.cluster(name)?;
    if store.tidy_up().await? {
        operator
            .locked(&store, "delete cluster", async |lock| store.clear_keyring(lock).await)
            .await?;
        store.tidy_up().await?;
    }
    Ok(())
}

/// Adds a hint for each id under which the project holds resources of a cluster with this name.
pub async fn with_ids_in_cloud(operator: &Operator, name: &str, error: Error) -> Error {
    let nobody = Owner { cluster: name.into(), id: String::new() };
    let ids = async {
        let survey = observe::survey_by_marks(&operator.cloud().await?, &nobody);
        survey.all(KINDS).await.map(|_| survey.namesakes())
    };
    ids.await.into_iter().flatten().fold(error, |error, id| {
        error.hint(format!(
            "the cloud still holds it; to delete that:  kopstack delete cluster {name} --id {id}"
        ))
    })
}

/// Without a `route`, its servers go undrained.
pub async fn group(
    cluster: &ClusterHandle<'_>,
    name: &str,
    route: Option<&ApiRoute>,
    drain: DrainOptions,
) -> Result<()> {
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let decision = cluster.plan(&Intent::DeleteGroup(name.into())).await?;
        let aftermath = Aftermath::of(cluster, name, &decision).await?;
        decision.warnings.iter().for_each(|warning| cluster.operator.warn(warning));
        let mut nodes = decision.instances();
        nodes.retain(|instance| instance.role != Role::Bastion);
        if let Some(route) = route.filter(|_| !nodes.is_empty()) {
            let api = Kubernetes::new(cluster, route);
            api.reach().await?;
            surplus::release(&api, &nodes, drain).await?;
        }
        Box::pin(aftermath.apply(cluster, (name, decision), lock)).await
    };
    cluster.locked(Operation::freezing("delete instancegroup"), work).await
}
