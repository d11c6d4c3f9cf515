//! Removing servers that nothing replaces.

use std::collections::HashSet;

use super::{Kubernetes, Options};
use crate::cluster::{Instance, Scope, Update};
use crate::error::Result;
use crate::spec::Role;
use crate::store::Lock;

/// Drains these servers and removes their Nodes, after which they can be deleted.
pub async fn release(api: &Kubernetes<'_>, leaving: &[Instance], options: &Options) -> Result<()> {
    // Nova lists servers in the order in which they happened to be made.
    let mut leaving = Vec::from_iter(leaving);
    leaving.sort_by_key(|it| (&it.group, it.number()));
    // All first, so that no pod moves to a node that is about to go.
    for instance in &leaving {
        api.cordon(instance).await?;
    }
    for instance in leaving {
        api.drain(instance, options.drain).await?;
        // Before its server: a kubelet registers only once, and a later run could not name the Node.
        api.delete_node(&instance.name).await?;
    }
    Ok(())
}

/// Finishes an update that has been applied with `scope`, but for the servers that it left undrained.
pub async fn drain_surplus(
    api: &Kubernetes<'_>,
    lock: &Lock,
    update: &Update,
    scope: &Scope,
    options: &Options,
) -> Result<()> {
    let site = api.site;
    let is_surplus = |it: &Instance| update.plan.undrained.iter().any(|item| item.id == it.id);
    let (surplus, staying): (Vec<_>, Vec<_>) =
        site.instances().await?.into_iter().partition(is_surplus);
    let nodes = api.reach().await?;
    // Workers that came with this revision may be where the pods are meant to go.
    let fresh = staying.iter().filter(|it| it.role == Role::Node && it.revision == update.revision);
    for instance in
        fresh.filter(|it| !nodes.iter().any(|node| node.runs_on(&it.id) && node.reports()))
    {
        api.await_node(instance, options.gates.timeout).await?;
    }
    release(api, &surplus, options).await?;
    let scope = Scope { drained: surplus.into_iter().map(|it| it.id).collect(), ..scope.clone() };
    let mut rest = site.plan(&scope).await?;
    // Whatever else has changed during the drain was never shown.
    let shown: HashSet<_> = update.plan.changes.iter().map(|change| &change.key).collect();
    rest.plan.restrict(|key| shown.contains(key));
    site.apply(&rest, lock).await
}
