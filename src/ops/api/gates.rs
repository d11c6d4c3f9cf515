//! What must hold before a roll goes on.

use std::collections::BTreeSet;
use std::time::Duration;

use nodeup_bundle::FIRST_CLUSTER_SLOT;

use super::{Kubernetes, node_of};
use crate::error::{Error, Result};
use crate::health::{self, FailureKind, is_working};
use crate::kubernetes::Client;
use crate::kubernetes::objects::{NODES, Node};
use crate::ops::GateOptions;
use crate::ops::validate::read_status;
use crate::resources::{Instance, Server};
use crate::spec::{Members, SlotId};

const LONGEST_PAUSE_BETWEEN_PASSES: Duration = Duration::from_secs(10);

impl Kubernetes<'_> {
    /// Waits until the server is a working node, and removes the Nodes of its slot's earlier servers.
    pub async fn await_node(&self, instance: &Instance, timeout: Duration) -> Result<()> {
        let Instance { name, key, .. } = instance;
        let look = async |client: &Client| {
            Ok(match node_of(client, instance).await? {
                Some(node) if is_working(&node, instance) => Ok(()),
                Some(_) => Err(format!("node {name} is not ready")),
                None => Err(format!("{name} has not joined")),
            })
        };
        self.wait(timeout, look).await?.map_err(|why| not_back(instance, why))?;

        let stem = Server::stem(&key.name);
        let mut earlier: Vec<Node> = self.call(async |client| client.list(NODES).await).await?;
        earlier.retain(|node| {
            nodeup_bundle::stem_of(&node.metadata.name) == Some(&stem)
                && !node.runs_on(&instance.id)
        });
        if earlier.is_empty() {
            return Ok(());
        }
        let instances = self.cluster.instances().await?;
        for node in earlier.iter().filter(|node| instances.iter().all(|it| !node.runs_on(&it.id))) {
            self.delete_node(&node.metadata.name).await?;
        }
        Ok(())
    }

    /// Validates the cluster but for the slots that `excused` names at the time, and those that it
    /// has added to the `known` ones by itself. A group that keeps growing always has one that boots.
    pub async fn await_health(
        &self,
        excused: impl Fn() -> BTreeSet<SlotId>,
        known: Option<&Members>,
        options: GateOptions,
        pause: Duration,
    ) -> Result<()> {
        let groups = self.cluster.stored.manifests.view()?.groups;
        let revision = self.cluster.followed_revision().await?;
        let look = async |client: &Client| {
            let (mut instances, in_flux) = self.cluster.instances_and_flux().await?;
            let mut status = read_status(client, revision).await?;
            let mut excused = excused();
            let is_new = |slot: &SlotId| {
                slot.number >= FIRST_CLUSTER_SLOT && known.is_some_and(|it| !it.contains(slot))
            };
            excused.extend(instances.iter().map(|it| it.slot.clone()).filter(is_new));
            instances.retain(|instance| !excused.contains(&instance.slot));
            let nodes =
                status.nodes.iter().filter(|node| instances.iter().any(|it| node.runs_on(&it.id)));
            let nodes =
                BTreeSet::from_iter(nodes.map(|node| node.metadata.name.as_str()).chain([""]));
            status.pods.retain(|pod| nodes.contains(&*pod.spec.node_name));
            let failures =
                health::judge(&groups, (&instances, &in_flux), Ok(&status)).failures.into_iter();
            let is_excused = |group: &str| excused.iter().any(|slot| *slot.group == *group);
            let mut failures = failures
                .filter(|it| it.kind != FailureKind::InstanceGroup || !is_excused(&it.name));
            Ok(failures.next().map_or(Ok(()), |failure| Err(failure.message)))
        };

        if options.count == 0 {
            return Ok(());
        }
        let (operator, pause) = (self.cluster.operator, pause.min(LONGEST_PAUSE_BETWEEN_PASSES));
        match self.wait_for_passes(options.count, pause, options.timeout, look).await? {
            Ok(()) => operator.status("The cluster validates"),
            Err(why) if options.must_pass => {
                return Err(Error::new("the cluster does not validate")
                    .detail(why)
                    .hint("`kopstack validate cluster` tells more; mend that, and run the same command again")
                    .hint("--fail-on-validate-error=false goes on regardless"));
            }
            Err(why) => operator
                .warn(format_args!("going on, although the cluster does not validate: {why}")),
        }
        Ok(())
    }
}

pub(super) fn not_back(Instance { name, id, .. }: &Instance, why: String) -> Error {
    Error::new(format!("the new server {name} did not come up, so nothing more is removed"))
        .detail(why)
        .hint(format!("its console tells why:  openstack console log show {id}"))
        .hint("mend the cause and run the same command again; if you change the spec, update first")
}
