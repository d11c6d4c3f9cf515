//! Rotating the cluster's credentials: make new ones, publish them, wait, delete the old ones.

use std::time::Duration;

use nodeup_bundle::{AddonStatus, CREDENTIAL_ANNOTATION};
use serde_json::Value;

use super::ClusterHandle;
use super::api::{ApiRoute, Kubernetes};
use crate::bootstrap::Secrets;
use crate::decide::{Decision, Intent};
use crate::engine::{Context, Known, Observed};
use crate::error::{Error, Result};
use crate::kubernetes::Client;
use crate::kubernetes::objects::{NODES, Node};
use crate::resources::{CredentialRecord, Credentials, Instance, Server, required};
use crate::spec::Role;
use crate::store::Lock;
use crate::wait::Wait;

const INTERVAL: Duration = Duration::from_secs(3);

/// The add-ons that hold the credential, each with the workload that reads it.
const USERS: [(&str, &str); 2] = [
    ("cloud-controller", "daemonsets/openstack-cloud-controller-manager"),
    ("cinder-csi", "deployments/openstack-cinder-csi-controllerplugin"),
];

/// Returns the ids of the old ones that are not ours to delete. Without a `route` it does not wait,
/// and the control planes are taken to have lost their way into the store.
pub async fn rotate(
    cluster: &ClusterHandle<'_>,
    route: Option<&ApiRoute>,
    timeout: Duration,
    show: impl FnOnce(&Decision),
) -> Result<Vec<String>> {
    cluster.login().await?;
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let (cloud, store) = (cluster.cloud().await?, &cluster.store);
        let decision = cluster.plan(&Intent::RotateCredentials).await?;
        show(&decision);
        if let Some(rules) = decision.new_credentials.clone() {
            // Without a route, the control planes that need a listing are replaced.
            let rules = if route.is_some() { rules } else { rules.without_listing() };
            let supplied = store.read::<Secrets>().await?.and_then(|it| it.credential());
            let context =
                Context::new(cloud, &cluster.owner, Some((store, lock)), Known::default());
            Credentials::renew(supplied.as_ref(), &rules, &context).await?;
        }
        cluster.carry_out(&Intent::update(), lock).await?;
        let mut record: CredentialRecord = required(store).await?;
        if let Some(route) = route {
            check_followed(cluster.name(), &decision.observed, &record)?;
            await_change(cluster, route, &decision.instances(), &record, timeout).await?;
        } else {
            record.lineage.clone_from(&record.store.id);
            store.write(lock, &record).await?;
        }
        let left = record.retire(cloud, &cluster.owner).await?;
        store.write(lock, &record).await.map(|()| left)
    };
    cluster.locked("rotate credentials", work).await
}

/// Fails if a control plane's credential died before it could learn the new one.
fn check_followed(cluster: &str, observed: &[Observed], record: &CredentialRecord) -> Result<()> {
    let servers = observed.iter().filter_map(Observed::details::<Server>);
    let cut_off = servers.filter(|server| !server.follows(&record.lineage));
    let names = Vec::from_iter(cut_off.map(|it| it.server.name.as_str())).join(", ");
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!(
        "a moved store or a revoked credential keeps {names} from reading the new one"
    ))
    .hint(format!("replace them:  kopstack reconcile cluster {cluster} --yes"))
    .hint("then run this again, to delete what is left of the old ones"))
}

async fn await_change(
    cluster: &ClusterHandle<'_>,
    route: &ApiRoute,
    instances: &[Instance],
    record: &CredentialRecord,
    timeout: Duration,
) -> Result<()> {
    let api = Kubernetes::new(cluster, route);
    let ask = async |client: &Client| old_users(cluster, client, instances, record).await;
    let look = async || match api.once(ask).await {
        Ok(users) if users.is_empty() => Ok(Ok(())),
        Ok(users) => Ok(Err(Error::new(format!("waiting for {}", users.join(", ")))
            .hint("`kopstack validate cluster` tells what is wrong with them"))),
        Err(error) if error.is_transient() => Ok(Err(error.hint(route.advice(instances)))),
        Err(error) => Err(error),
    };
    let status = cluster.operator.status_on_change();
    let tell = |obstacle: &Error, _| status(obstacle.headline().into());
    Wait { timeout, pauses: (INTERVAL, INTERVAL) }.until(look, tell).await?.map_err(|obstacle| {
        obstacle
            .context("the old credentials may still be in use, so they were kept")
            .hint("run the same command again to finish; --cloudonly deletes them at once")
    })
}

/// What may still use an old credential.
async fn old_users(
    cluster: &ClusterHandle<'_>,
    client: &Client,
    instances: &[Instance],
    record: &CredentialRecord,
) -> Result<Vec<String>> {
    let mut found = Vec::new();
    let nodes: Vec<Node> = client.list(NODES).await?;
    for plane in instances.iter().filter(|it| it.role == Role::ControlPlane) {
        let node = nodes.iter().find(|node| node.runs_on(&plane.id));
        let held = node.and_then(|node| node.metadata.annotations.get(CREDENTIAL_ANNOTATION));
        if held != Some(&record.store.id) {
            found.push(format!("control plane {}", plane.name));
        }
    }
    let published = cluster.settings_revision().await?;
    let config_map = client.get(AddonStatus::PATH).await?.unwrap_or_default();
    let status = AddonStatus::from_config_map(&config_map)?;
    for (addon, workload) in USERS {
        let is_applied = Some(status.revision) >= published
            && status.failures().all(|(failed, _)| failed != addon);
        // Read after the status, so that it is at least as new.
        let path = format!("/apis/apps/v1/namespaces/kube-system/{workload}");
        if !(is_applied && client.get(&path).await?.is_none_or(|it| is_rolled_out(&it))) {
            found.push(format!("add-on {addon}"));
        }
    }
    Ok(found)
}

/// Whether all pods of a DaemonSet or Deployment are of its newest template, and available.
fn is_rolled_out(workload: &Value) -> bool {
    let count = |field: &str| workload["status"][field].as_u64().unwrap_or(0);
    let all = |fields: [&str; 3]| fields.iter().all(|field| count(field) == count(fields[0]));
    Some(count("observedGeneration")) >= workload["metadata"]["generation"].as_u64()
        && all(["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"])
        && all(["replicas", "updatedReplicas", "availableReplicas"])
}
