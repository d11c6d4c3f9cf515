//! Rotating the cluster's credentials: make new ones, publish them, wait, delete the old ones.

use nodeup_bundle::{AddonStatus, CREDENTIAL_ANNOTATION};
use serde_json::Value;

use super::{Instance, Scope, Update};
use crate::apply::Context;
use crate::bootstrap::{Secrets, required};
use crate::error::{Error, Result};
use crate::kubernetes::Client;
use crate::kubernetes::objects::{NODES, Node};
use crate::openstack::Cloud;
use crate::plan::Known;
use crate::resources::{CredentialRecord, Credentials, Observed, Publication, Resource, Server};
use crate::spec::Role;
use crate::store::{ClusterStore, Lock, Stored};

/// The add-ons that hold the credential, each with the workload that reads it.
const USERS: [(&str, &str); 2] = [
    ("cloud-controller", "daemonsets/openstack-cloud-controller-manager"),
    ("cinder-csi", "deployments/openstack-cinder-csi-controllerplugin"),
];

pub struct Rotation<'a> {
    cloud: &'a Cloud,
    store: &'a ClusterStore,
    stored: &'a Stored,
    pub record: CredentialRecord,
    /// Whether new ones are still to be made.
    pub is_fresh: bool,
    observed: Vec<Observed>,
}

impl<'a> Rotation<'a> {
    /// Writes nothing.
    pub async fn plan(
        cloud: &'a Cloud,
        store: &'a ClusterStore,
        stored: &'a Stored,
    ) -> Result<Self> {
        let name = store.name();
        let update = plan_update(cloud, store, stored).await?;
        let is_foreign = |kind| ![Credentials::KIND, Publication::KIND].contains(&kind);
        // Publishing the credential publishes the spec's add-ons with it.
        if update.applied_revision().is_some_and(|applied| applied != stored.revision)
            || update.plan.tasks.iter().any(|task| is_foreign(task.key.kind))
        {
            return Err(Error::new(format!("cluster {name} has changes that are not applied"))
                .hint(format!("apply them first:  kopstack update cluster {name} --yes")));
        }
        let record: CredentialRecord = required(store).await?;
        let supplied = store.read::<Secrets>().await?.and_then(|secrets| secrets.credential());
        let is_made_by_update = update.plan.tasks.iter().any(|it| it.key.kind == Credentials::KIND);
        let is_under_way = !record.retiring.is_empty();
        let has_new = is_made_by_update || is_under_way || record.store_is_s3;
        if !has_new && (supplied.is_some() || cloud.is_restricted()) {
            let why = match supplied {
                Some(_) => "the cluster uses the credential that you supplied",
                None => "this login may not create credentials",
            };
            return Err(Error::new(why).hint(format!(
                "supply a new one, then run this again:  \
                 kopstack create secret cloudcredential {name} -f clouds.yaml --force"
            )));
        }
        let is_fresh = !is_under_way || is_made_by_update;
        Ok(Self { cloud, store, stored, record, is_fresh, observed: update.observed })
    }

    pub fn instances(&self) -> Vec<Instance> {
        Instance::all(&self.observed)
    }

    /// Makes the new credentials, unless an earlier run did, and hands them to the control planes.
    pub async fn publish(&mut self, lock: &Lock) -> Result<()> {
        let Self { cloud, store, stored, .. } = *self;
        if self.is_fresh {
            let supplied = store.read::<Secrets>().await?.and_then(|it| it.credential());
            let owner = super::owner(stored);
            let context = Context::new(cloud, &owner, Some((store, lock)), Known::default());
            Credentials::renew(supplied.as_ref(), &context).await?;
        }
        plan_update(cloud, store, stored).await?.apply(cloud, store, lock).await?;
        self.record = required(store).await?;
        Ok(())
    }

    /// Fails if a control plane's credential died before it could learn the new one.
    pub fn check_followed(&self) -> Result<()> {
        let servers = self.observed.iter().filter_map(Observed::details::<Server>);
        let cut_off = servers.filter(|server| !server.follows(&self.record.lineage));
        let names = Vec::from_iter(cut_off.map(|it| it.server.name.as_str())).join(", ");
        if names.is_empty() {
            return Ok(());
        }
        let cluster = self.store.name();
        Err(Error::new(format!("a revoked credential keeps {names} from reading the new one"))
            .hint(format!("replace them:  kopstack reconcile cluster {cluster} --yes"))
            .hint("then run this again, to delete what is left of the old ones"))
    }

    /// What may still use an old credential.
    pub async fn stragglers(&self, client: &Client) -> Result<Vec<String>> {
        let mut found = Vec::new();
        let nodes: Vec<Node> = client.list(NODES).await?;
        for plane in self.instances().iter().filter(|it| it.role == Role::ControlPlane) {
            let node = nodes.iter().find(|node| node.runs_on(&plane.id));
            let held = node.and_then(|node| node.metadata.annotations.get(CREDENTIAL_ANNOTATION));
            if held != Some(&self.record.store.id) {
                found.push(format!("control plane {}", plane.name));
            }
        }
        let published = super::published_revision(self.cloud, self.store, self.stored).await?;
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

    /// Deletes the old ones, and returns the ids of those that are not ours to delete. Unless
    /// `followed`, the control planes are taken to have lost their way into the store.
    pub async fn finish(mut self, lock: &Lock, followed: bool) -> Result<Vec<String>> {
        if !followed {
            self.record.lineage.clone_from(&self.record.store.id);
            self.store.write(lock, &self.record).await?;
        }
        let left = self.record.retire(self.cloud, &super::owner(self.stored)).await?;
        self.store.write(lock, &self.record).await.map(|()| left)
    }
}

async fn plan_update(cloud: &Cloud, store: &ClusterStore, stored: &Stored) -> Result<Update> {
    Update::plan(cloud, store, stored, &Scope::default()).await
}

/// Whether all pods of a DaemonSet or Deployment are of its newest template, and available.
fn is_rolled_out(workload: &Value) -> bool {
    let count = |field: &str| workload["status"][field].as_u64().unwrap_or(0);
    let all = |fields: [&str; 3]| fields.iter().all(|field| count(field) == count(fields[0]));
    Some(count("observedGeneration")) >= workload["metadata"]["generation"].as_u64()
        && all(["desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"])
        && all(["replicas", "updatedReplicas", "availableReplicas"])
}
