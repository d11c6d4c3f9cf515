//! The gates that only control planes have: etcd's quorum, and an orderly stop.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use nodeup_bundle::{Report, SHUTDOWN_GRACE, STAND_DOWN};
use serde_json::json;

use super::Kubernetes;
use super::gates::not_back;
use crate::error::{Error, Result};
use crate::kubernetes::Client;
use crate::kubernetes::objects::Lease;
use crate::ops::validate::read_report;
use crate::resources::Instance;
use crate::spec::Role;

const STAND_DOWN_TIMEOUT: Duration = Duration::from_secs(20);
/// For the kubelet to notice, beyond the API server's own time to stop.
const KUBELET_DELAY: Duration = Duration::from_secs(2);
/// A report that has not changed for this long proves nothing.
const SILENCE: Duration = Report::INTERVAL.saturating_mul(3);

/// Tells reports that are being renewed from those that a dead server left.
#[derive(Default)]
struct Heartbeats(RefCell<BTreeMap<String, (u64, Option<tokio::time::Instant>)>>);

impl Heartbeats {
    async fn live_report(&self, client: &Client, node: &str) -> Result<Option<Report>> {
        let report = read_report(client, node).await?;
        let Some(report) = report.filter(|report| report.node == node) else { return Ok(None) };
        let mut seen = self.0.borrow_mut();
        let (beat, changed) = seen.entry(node.into()).or_insert((report.beat, None));
        if *beat != report.beat {
            (*beat, *changed) = (report.beat, Some(tokio::time::Instant::now()));
        }
        Ok(changed.is_some_and(|changed| changed.elapsed() < SILENCE).then_some(report))
    }
}

/// Why the control planes with these reports could not carry on alone.
fn shortfall(live: &[Report]) -> Option<String> {
    if live.is_empty() {
        return Some("no other control plane reports a healthy etcd member".into());
    }
    let mut sizes = live.iter().flat_map(|report| &report.voters);
    let (etcd, voters) = sizes.find(|(_, voters)| live.len() <= **voters / 2)?;
    let (needed, healthy) = (voters / 2 + 1, live.len());
    Some(format!("etcd {etcd} needs {needed} of its {voters} members, and {healthy} would be left"))
}

impl Kubernetes<'_> {
    pub async fn await_quorum_without(&self, old: &Instance, timeout: Duration) -> Result<()> {
        let mut others = self.cluster.instances().await?;
        others.retain(|other| other.role == Role::ControlPlane && other.id != old.id);
        let heartbeats = Heartbeats::default();
        let look = async |client: &Client| {
            let mut live = Vec::new();
            for other in &others {
                live.extend(heartbeats.live_report(client, &other.node).await?);
            }
            let Some(why) = shortfall(&live) else { return Ok(Ok(())) };
            // Everyone is silent at first, until their next report.
            if live.len() < others.len() && heartbeats.0.borrow().len() > live.len() {
                let is_silent = |it: &&Instance| live.iter().all(|report| report.node != it.node);
                let silent = Vec::from_iter(others.iter().filter(is_silent).map(|it| &*it.name));
                return Ok(Err(format!("no word of etcd from {}", silent.join(", "))));
            }
            Ok(Err(why))
        };
        self.wait(timeout.max(SILENCE), look).await?.map_err(|why| {
            Error::new(format!("{} stays: etcd would lose its quorum without it", old.name))
                .detail(why)
                .hint("bring the other control planes back first; `kopstack validate cluster` tells what they lack")
        })
    }

    /// Its etcd members are healthy voters, and its API server is ready.
    pub async fn await_report(&self, new: &Instance, timeout: Duration) -> Result<()> {
        let (name, heartbeats) = (&new.node, Heartbeats::default());
        let look = async |client: &Client| {
            Ok(match heartbeats.live_report(client, name).await? {
                Some(_) => Ok(()),
                None => Err(format!("{name} does not report a healthy etcd and API server")),
            })
        };
        self.wait(timeout.max(SILENCE), look).await?.map_err(|why| not_back(new, why))
    }

    /// A server that is simply deleted leaves its clients on dead connections, and etcd in an
    /// election. One that does not answer has neither to hand over.
    pub async fn stand_down(&self, old: &Instance) -> Result<()> {
        let (name, path) = (&old.node, &Report::path(&old.node));
        let request = json!({"metadata": {"annotations": {STAND_DOWN: name}}});
        if !self.call(async |client| client.patch(path, &request).await).await? {
            return Ok(());
        }
        self.cluster.operator.status(format_args!("Stopping the API server of {name}"));
        let look = async |client: &Client| {
            let lease = client.get::<Lease>(path).await?.unwrap_or_default();
            Ok(match lease.metadata.annotations.contains_key(STAND_DOWN) {
                true => Err(format!("{name} is handing over")),
                false => Ok(()),
            })
        };
        if self.wait(STAND_DOWN_TIMEOUT, look).await?.is_ok() {
            tokio::time::sleep(SHUTDOWN_GRACE + KUBELET_DELAY).await;
        }
        self.disconnect();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keeps_quorum(others: usize, voters: [usize; 2]) -> bool {
        let voters = ["main", "events"].map(String::from).into_iter().zip(voters).collect();
        shortfall(&vec![Report { voters, ..Report::default() }; others]).is_none()
    }

    #[test]
    fn the_others_must_be_a_majority_of_every_etcd_cluster() {
        assert!(keeps_quorum(2, [3, 3]) && keeps_quorum(3, [5, 5]));
        assert!(!keeps_quorum(1, [3, 3]) && !keeps_quorum(2, [5, 5]) && !keeps_quorum(0, [3, 3]));
        // Half-way through growing.
        assert!(!keeps_quorum(1, [1, 2]) && !keeps_quorum(2, [3, 4]));
    }
}
