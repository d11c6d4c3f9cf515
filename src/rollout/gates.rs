//! What must hold before a roll goes on.

use std::collections::BTreeSet;
use std::time::Duration;

use super::api::Look;
use super::{GateOptions, Kubernetes, tell};
use crate::cluster::{self, Instance};
use crate::error::{Error, Result};
use crate::kubernetes::Client;
use crate::kubernetes::health::{self, Kind, Seen, is_working};
use crate::kubernetes::objects::{NODES, Node};
use crate::model::group_of;
use crate::plan::Key;
use crate::resources::Server;

const LONGEST_PAUSE_BETWEEN_PASSES: Duration = Duration::from_secs(10);

impl Kubernetes<'_> {
    /// Waits until the server is a working node, and removes the Nodes of its slot's earlier servers.
    pub(super) async fn await_node(&self, instance: &Instance, timeout: Duration) -> Result<()> {
        let Instance { name, key, .. } = instance;
        let look = async |client: &Client| {
            Ok(match client.get::<Node>(&Node::path(name)).await? {
                Some(node) if is_working(&node, instance) => Look::Done(()),
                Some(_) => Look::Not(format!("node {name} is not ready")),
                None => Look::Not(format!("{name} has not joined")),
            })
        };
        self.wait(timeout, look).await?.map_err(|why| not_back(instance, why))?;

        let stem = Server::stem(&key.name);
        let nodes: Vec<Node> = self.call(async |client| client.list(NODES).await).await?;
        let instances = self.site.instances().await?;
        for node in nodes.iter().filter(|node| instances.iter().all(|it| !node.runs_on(&it.id))) {
            if nodeup_bundle::stem_of(&node.metadata.name) == Some(&stem) {
                self.delete_node(&node.metadata.name).await?;
            }
        }
        Ok(())
    }

    /// Validates the cluster but for the slots that `excused` names at the time.
    pub async fn await_health(
        &self,
        excused: impl Fn() -> BTreeSet<String>,
        options: GateOptions,
        pause: Duration,
    ) -> Result<()> {
        let site = self.site;
        let groups = site.stored.manifests.view()?.groups;
        let revision = cluster::published_revision(site.cloud, site.store, site.stored).await?;
        let look = async |client: &Client| {
            let mut instances = site.instances().await?;
            let mut seen = Seen::read(client, revision).await?;
            let excused = excused();
            instances.retain(|instance| !excused.contains(&instance.key.name));
            let counts = |node: &str| node.is_empty() || instances.iter().any(|it| it.name == node);
            seen.pods.retain(|pod| counts(&pod.spec.node_name));
            let failures = health::judge(&groups, &instances, Ok(&seen)).failures.into_iter();
            let is_excused = |group: &str| {
                excused.iter().any(|slot| group_of(&Key::of::<Server>(slot)) == Some(group))
            };
            let mut failures =
                failures.filter(|it| it.kind != Kind::InstanceGroup || !is_excused(&it.name));
            Ok(failures.next().map_or(Look::Done(()), |failure| Look::Not(failure.message)))
        };

        let began = tokio::time::Instant::now();
        let mut passes = 0;
        while passes < options.count {
            if passes > 0 {
                tokio::time::sleep(pause.min(LONGEST_PAUSE_BETWEEN_PASSES)).await;
                if self.wait(Duration::ZERO, look).await?.is_ok() {
                    passes += 1;
                    continue;
                }
            }
            match self.wait(options.timeout.saturating_sub(began.elapsed()), look).await? {
                Ok(()) => passes = 1,
                Err(why) if options.must_pass => {
                    return Err(Error::new("the cluster does not validate")
                        .detail(why)
                        .hint("`kopstack validate cluster` tells more; mend that, and run the same command again")
                        .hint("--fail-on-validate-error=false goes on regardless"));
                }
                Err(why) => {
                    tracing::warn!("going on, although the cluster does not validate: {why}");
                    return Ok(());
                }
            }
        }
        if options.count > 0 {
            tell("The cluster validates");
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
