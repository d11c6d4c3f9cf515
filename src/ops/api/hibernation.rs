//! Emptying all nodes at once, and tidying up after the servers that were given back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use nodeup_bundle::stem_of;
use serde_json::json;

use super::Kubernetes;
use super::drain::must_leave;
use crate::error::{Error, Result};
use crate::kubernetes::Client;
use crate::kubernetes::objects::{NODES, Node, PODS, Pod, VOLUME_ATTACHMENTS, VolumeAttachment};
use crate::ops::DrainOptions;
use crate::resources::{Instance, Server};
use crate::spec::Role;

/// On a Node that the hibernation has cordoned. One that was cordoned before stays so.
const CORDONED: &str = "kopstack.io/hibernation";
const PARALLEL_REQUESTS: usize = 16;
/// A DaemonSet's volume never detaches, and deleting its server frees it.
const DETACH_TIMEOUT: Duration = Duration::from_mins(2);

async fn for_each<T>(
    items: impl IntoIterator<Item = T>,
    call: impl AsyncFn(T) -> Result<()>,
) -> Result<()> {
    let calls = stream::iter(items).map(|item| call(item));
    calls.buffer_unordered(PARALLEL_REQUESTS).try_collect().await
}

fn is_on(node: &Node, instance: &Instance) -> bool {
    node.runs_on(&instance.id) || node.metadata.name == instance.node
}

impl Kubernetes<'_> {
    /// Ends the pods by deleting them, which no disruption budget holds back.
    pub async fn stop_pods(&self, instances: &[Instance], options: DrainOptions) -> Result<()> {
        let roles = &self.call(async |client| cordon(client, instances).await).await?;
        self.cluster.operator.status(format_args!("Draining {} nodes", roles.len()));
        let role = |pod: &Pod| roles.get(&pod.spec.node_name).copied();
        // The others may need DNS or storage to end well. On control planes, the critical pods
        // stay to detach the volumes.
        self.end_pods(|pod| role(pod).is_some() && !pod.is_critical(), options).await?;
        self.end_pods(|pod| role(pod) == Some(Role::Node) && pod.is_critical(), options).await?;

        let look = async |client: &Client| {
            let all: Vec<VolumeAttachment> = client.list(VOLUME_ATTACHMENTS).await?;
            let left = all.iter().find(|it| roles.contains_key(&it.spec.node_name));
            Ok(left
                .map_or(Ok(()), |it| Err(format!("a volume is attached to {}", it.spec.node_name))))
        };
        if let Err(why) = self.wait(DETACH_TIMEOUT.min(options.patience()), look).await? {
            self.cluster.operator.warn(format_args!("{why}; it is freed when that server goes"));
        }
        tokio::time::sleep(options.delay).await;
        Ok(())
    }

    /// Only those that exist now: one that tolerates the cordon comes back as often as it is deleted.
    async fn end_pods(
        &self,
        is_chosen: impl Fn(&Pod) -> bool,
        options: DrainOptions,
    ) -> Result<()> {
        let mut pods: Vec<Pod> = self.call(async |client| client.list(PODS).await).await?;
        pods.retain(|pod| must_leave(pod) && is_chosen(pod));
        if pods.is_empty() {
            return Ok(());
        }
        let chosen = BTreeSet::from_iter(pods.iter().map(|it| (it.id(), it.metadata.uid.clone())));
        let look = async |client: &Client| {
            let mut left: Vec<Pod> = client.list(PODS).await?;
            left.retain(|it| {
                chosen.contains(&(it.id(), it.metadata.uid.clone())) && must_leave(it)
            });
            let staying = left.iter().filter(|it| it.metadata.deletion_timestamp.is_none());
            for_each(staying, async |pod| client.delete(&pod.path()).await).await?;
            // Without a kubelet, no pod ever finishes ending.
            let nodes: Vec<Node> = client.list(NODES).await?;
            let heard = nodes.iter().filter(|it| it.reports()).map(|it| &it.metadata.name);
            let heard = BTreeSet::from_iter(heard);
            let ending = left.iter().find(|pod| heard.contains(&pod.spec.node_name));
            Ok(ending.map_or(Ok(()), |pod| Err(format!("pod {} is ending", pod.id()))))
        };
        // However short the time, the pods are deleted before it is judged whether they have left.
        if self.call(look).await?.is_ok() {
            return Ok(());
        }
        let Err(why) = self.wait(options.patience(), look).await? else { return Ok(()) };
        if options.must_succeed {
            return Err(Error::new("could not drain the cluster")
                .detail(why)
                .detail("its servers are still there, and their nodes stay cordoned")
                .hint("--drain-timeout waits longer; --fail-on-drain-error=false deletes them regardless")
                .hint("to go back:  kopstack wake cluster --yes"));
        }
        self.cluster.operator.warn(format_args!("not all pods have ended: {why}"));
        Ok(())
    }

    /// For control planes that have all just been made.
    pub async fn await_start(&self, timeout: Duration) -> Result<()> {
        self.cluster.operator.status("Waiting for the Kubernetes API");
        let look = async |client: &Client| client.list::<Node>(NODES).await.map(Ok);
        let Err(why) = self.wait(timeout, look).await? else { return Ok(()) };
        Err(Error::new("the Kubernetes API does not answer")
            .detail(why)
            .hint(self.route.advice(&self.cluster.instances().await?))
            .hint(
                "`kopstack validate cluster` shows the consoles; then run the same command again",
            ))
    }

    /// Opens the Nodes that a hibernation has cordoned and left. Removes those of the slots' former
    /// servers, and their VolumeAttachments, which would keep the volumes from the new ones.
    pub async fn resume_nodes(&self, instances: &[Instance]) -> Result<()> {
        let stems = BTreeSet::from_iter(instances.iter().map(|it| Server::stem(&it.key.name)));
        let is_former = |name: &str| {
            stem_of(name).is_some_and(|stem| stems.contains(stem))
                && instances.iter().all(|it| it.node != name)
        };
        let open =
            json!({"metadata": {"annotations": {CORDONED: null}}, "spec": {"unschedulable": null}});
        let resume = async |client: &Client| {
            let nodes: Vec<Node> = client.list(NODES).await?;
            let (present, other): (Vec<_>, Vec<_>) =
                nodes.iter().partition(|node| instances.iter().any(|it| is_on(node, it)));
            let former = other.iter().map(|it| &it.metadata.name).filter(|name| is_former(name));
            for_each(former, async |name| client.delete(&Node::path(name)).await).await?;

            let mut attachments: Vec<VolumeAttachment> = client.list(VOLUME_ATTACHMENTS).await?;
            attachments.retain(|it| {
                is_former(&it.spec.node_name)
                    && present.iter().all(|node| node.metadata.name != it.spec.node_name)
            });
            for_each(&attachments, async |it| client.delete(&it.path()).await).await?;

            let closed = present.iter().filter(|it| it.metadata.annotations.contains_key(CORDONED));
            let paths = closed.map(|it| Node::path(&it.metadata.name));
            for_each(paths, async |path| client.patch(&path, &open).await.map(drop)).await
        };
        self.call(resume).await
    }
}

/// Returns the role of each of these servers' Nodes, by its name.
async fn cordon(client: &Client, instances: &[Instance]) -> Result<BTreeMap<String, Role>> {
    let nodes: Vec<Node> = client.list(NODES).await?;
    let role = |node| instances.iter().find(|it| is_on(node, it)).map(|it| it.role);
    let own = Vec::from_iter(nodes.iter().filter_map(|node| Some((node, role(node)?))));
    let patch =
        json!({"metadata": {"annotations": {CORDONED: "true"}}, "spec": {"unschedulable": true}});
    let open = own.iter().filter(|(node, _)| !node.spec.unschedulable);
    let paths = open.map(|(node, _)| Node::path(&node.metadata.name));
    for_each(paths, async |path| client.patch(&path, &patch).await.map(drop)).await?;
    Ok(own.into_iter().map(|(node, role)| (node.metadata.name.clone(), role)).collect())
}
