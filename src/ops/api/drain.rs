//! Emptying a node through evictions, which respect disruption budgets.

use futures::future::try_join_all;
use nodeup_bundle::stem_of;
use serde_json::json;

use super::{Kubernetes, node_of};
use crate::error::{Error, ErrorKind, Result};
use crate::kubernetes::objects::{NODES, Node, PODS, Pod};
use crate::kubernetes::{Client, Eviction};
use crate::ops::DrainOptions;
use crate::resources::{Instance, Server};
use crate::text::joined_lines;
use crate::wait::Look;

/// The cloud controller takes a node with this label out of Services' balancers.
const NO_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const SCHEDULED_FOR_UPDATE: &str = "kops.k8s.io/scheduled-for-update";
const MIRROR: &str = "kubernetes.io/config.mirror";

/// What is evicted: not what has ended, nor what would come straight back.
pub(super) fn must_leave(pod: &Pod) -> bool {
    let is_daemon = pod.metadata.owner_references.iter().any(|owner| owner.kind == "DaemonSet");
    let has_ended = matches!(pod.status.phase.as_str(), "Succeeded" | "Failed");
    !(is_daemon || has_ended || pod.metadata.annotations.contains_key(MIRROR))
}

/// A server that was renamed before its Node got a provider id, and has lost the note of its first
/// name, still shares the stem of that name with its Node.
async fn node_to_drain(client: &Client, instance: &Instance) -> Result<Option<Node>> {
    if let Some(node) = node_of(client, instance).await? {
        return Ok(Some(node));
    }
    let stem = Server::stem(&instance.key.name);
    let is_it = |node: &Node| {
        node.spec.provider_id.is_empty() && stem_of(&node.metadata.name) == Some(&stem)
    };
    Ok(client.list::<Node>(NODES).await?.into_iter().find(is_it))
}

/// Asks each pod to leave, and says what is left.
async fn evict(client: &Client, node: &str) -> Result<Look<()>> {
    let selector = format!("spec.nodeName={node}");
    let pods: Vec<Pod> = client.list_by(PODS, ("fieldSelector", &selector)).await?;
    let (leaving, staying): (Vec<&Pod>, Vec<&Pod>) = (pods.iter().filter(|pod| must_leave(pod)))
        .partition(|pod| pod.metadata.deletion_timestamp.is_some());
    let answers = try_join_all(staying.iter().map(|pod| client.evict(pod))).await?;
    let blocked = staying.iter().zip(answers).filter_map(|(pod, answer)| match answer {
        Eviction::Refused(why) => Some(format!("pod {} cannot be evicted: {why}", pod.id())),
        Eviction::Begun => None,
    });
    let blocked: Vec<String> = blocked.collect();
    if !blocked.is_empty() {
        return Ok(Err(blocked.join("; ")));
    }
    let Some(pod) = staying.iter().chain(&leaving).next() else { return Ok(Ok(())) };
    // Without a kubelet, no pod ever finishes ending.
    let has_kubelet =
        client.get::<Node>(&Node::path(node)).await?.is_some_and(|node| node.reports());
    Ok(if has_kubelet { Err(format!("pod {} is ending", pod.id())) } else { Ok(()) })
}

impl Kubernetes<'_> {
    /// Returns the name of the server's Node, if it has one.
    pub async fn cordon(&self, instance: &Instance) -> Result<Option<String>> {
        let patch =
            json!({"metadata": {"labels": {NO_BALANCERS: ""}}, "spec": {"unschedulable": true}});
        let cordon = async |client: &Client| {
            let Some(Node { metadata, .. }) = node_to_drain(client, instance).await? else {
                return Ok(None);
            };
            Ok(client.patch(&Node::path(&metadata.name), &patch).await?.then_some(metadata.name))
        };
        self.call(cordon).await
    }

    pub async fn drain(&self, instance: &Instance, options: DrainOptions) -> Result<()> {
        let Some(name) = &self.cordon(instance).await? else {
            self.cluster.operator.status(format_args!("{} has no node to drain", instance.name));
            return Ok(());
        };
        self.cluster.operator.status(format_args!("Draining {name}"));
        let evict = async |client: &Client| evict(client, name).await;
        // However short the time, the pods are asked before it is judged whether they have left.
        let outcome = match self.call(evict).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(_)) => self.wait(options.patience(), evict).await?,
            Err(error) if error.kind() == ErrorKind::Denied && !options.must_succeed => {
                Err(joined_lines(&error))
            }
            Err(error) => return Err(error),
        };
        match outcome {
            Ok(()) => tokio::time::sleep(options.delay).await,
            Err(why) if !options.must_succeed => {
                self.cluster.operator.warn(format_args!("{name} goes undrained: {why}"))
            }
            Err(why) => {
                return Err(Error::new(format!("could not drain {name}"))
                    .detail(why)
                    .detail("its server is still there, and its node stays cordoned")
                    .hint("let the pod go (more replicas, or a looser budget), and run the same command again")
                    .hint("--drain-timeout waits longer; --fail-on-drain-error=false deletes it regardless"));
            }
        }
        Ok(())
    }

    /// Steers evicted pods away from nodes whose turn is yet to come.
    pub async fn taint(&self, instance: &Instance) -> Result<()> {
        let taint = async |client: &Client| {
            let Some(node) = node_of(client, instance).await? else { return Ok(()) };
            let path = &Node::path(&node.metadata.name);
            let Some(node) = client.get::<serde_json::Value>(path).await? else { return Ok(()) };
            let mut taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
            if taints.iter().all(|taint| taint["key"] != SCHEDULED_FOR_UPDATE) {
                taints.push(json!({"key": SCHEDULED_FOR_UPDATE, "effect": "PreferNoSchedule"}));
                let metadata = json!({"resourceVersion": node["metadata"]["resourceVersion"]});
                client
                    .patch(path, &json!({"metadata": metadata, "spec": {"taints": taints}}))
                    .await?;
            }
            Ok(())
        };
        self.call(taint).await
    }

    pub async fn delete_node(&self, name: &str) -> Result<()> {
        self.call(async |client| client.delete(&Node::path(name)).await).await
    }
}
