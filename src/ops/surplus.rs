//! Removing servers that nothing replaces.

use nodeup_bundle::FIRST_CLUSTER_SLOT;

use super::api::Kubernetes;
use super::{DrainOptions, RollOptions};
use crate::decide::{Decision, Intent};
use crate::error::Result;
use crate::resources::Instance;
use crate::spec::Role;
use crate::store::Lock;

/// Drains these servers and removes their Nodes, after which they can be deleted.
pub async fn release(api: &Kubernetes<'_>, going: &[Instance], drain: DrainOptions) -> Result<()> {
    // Nova lists servers in the order in which they happened to be made.
    let mut leaving = Vec::from_iter(going);
    leaving.sort_by_key(|it| &it.slot);
    // All first, so that no pod moves to a node that is about to go.
    let mut nodes = Vec::new();
    for instance in &leaving {
        nodes.push(api.cordon(instance).await?);
    }
    for (instance, node) in leaving.into_iter().zip(nodes) {
        api.drain(instance, drain).await?;
        // Before its server: a kubelet registers only once, and a later run could not name the Node.
        api.delete_node(node.as_ref().unwrap_or(&instance.node)).await?;
    }
    Ok(())
}

/// Finishes a decision that has been applied, but for the servers that it left undrained. Of a
/// roll's step, all is done after the drain.
pub async fn drain_and_delete(
    api: &Kubernetes<'_>,
    lock: &Lock,
    (intent, decision): (&Intent, &Decision),
    options: &RollOptions,
) -> Result<()> {
    let (cluster, plan) = (api.cluster, &decision.plan);
    if plan.undrained.is_empty() {
        return Ok(());
    }
    let is_surplus = |it: &Instance| plan.undrained.iter().any(|item| item.id == it.id);
    let (instances, in_flux) = cluster.instances_and_flux().await?;
    let (surplus, mut staying): (Vec<_>, Vec<_>) = instances.into_iter().partition(is_surplus);
    // What the cluster adds by itself did not come with an edit.
    staying.retain(|it| {
        it.slot.number < FIRST_CLUSTER_SLOT && in_flux.iter().all(|flux| flux.slot != it.slot)
    });
    let nodes = api.reach().await?;
    // Workers that came with this revision may be where the pods are meant to go.
    let fresh =
        staying.iter().filter(|it| it.role == Role::Node && it.revision == cluster.stored.revision);
    for instance in
        fresh.filter(|it| !nodes.iter().any(|node| node.runs_on(&it.id) && node.reports()))
    {
        api.await_node(instance, options.gates.timeout).await?;
    }
    release(api, &surplus, options.drain).await?;
    let rest = Intent::DeleteDrained {
        after: intent.clone().into(),
        servers: surplus.into_iter().map(|it| it.id).collect(),
        shown: match intent {
            Intent::RollStep { .. } => plan.changes.iter().map(|it| it.key.clone()).collect(),
            _ => plan.after_drain().cloned().collect(),
        },
    };
    cluster.carry_out(&rest, lock).await.map(drop)
}
