//! The slots that the cluster itself is working on, as their ports tell.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use nodeup_bundle::{FIRST_CLUSTER_SLOT, SlotState};
use serde_json::json;

use super::{Port, Server};
use crate::engine::{Observed, Owner, Resource};
use crate::error::{Error, Result};
use crate::openstack::{Cloud, OrMissing, neutron};
use crate::spec::{Cluster, SlotId};
use crate::text::one_line;

/// A state that has stood for this long is taken over.
const PATIENCE: SignedDuration = SignedDuration::from_mins(30);

/// A slot with a state.
#[derive(Clone)]
pub struct Flux {
    pub slot: SlotId,
    pub state: SlotState,
    pub reason: String,
    /// Absent where the cloud keeps no dates.
    since: Option<Timestamp>,
}

/// Older releases of Neutron leave out the time zone, which is UTC.
fn date(text: Option<&str>) -> Option<Timestamp> {
    text?.parse().or_else(|_| format!("{}Z", text.unwrap_or_default()).parse()).ok()
}

impl Flux {
    /// One for each such slot, in order.
    pub fn all(observed: &[Observed]) -> Vec<Self> {
        let own = observed.iter().filter_map(|item| Some((item.own_slot()?, item)));
        let ports = own.clone().filter(|(_, item)| item.key.kind == Port::KIND);
        let with_port = BTreeSet::from_iter(ports.map(|(slot, _)| slot));
        let find = |(slot, item): (&SlotId, &Observed)| {
            let (state, reason, since) = match item.details::<Port>() {
                Some(found) => {
                    let (state, reason) = SlotState::read(&found.port.description)?;
                    (state, reason, &found.port.updated_at)
                }
                // Nova cannot name the port of a server that has yet to get it, and no record does.
                None => {
                    let server = &item.details::<Server>()?.server;
                    let is_new = slot.number >= FIRST_CLUSTER_SLOT && server.launched_at.is_none();
                    let is_unplugged = matches!(&*server.status, "BUILD" | "ERROR");
                    (is_new && is_unplugged && !with_port.contains(slot)).then_some(())?;
                    (SlotState::Building, "its port is not listed yet", &server.created)
                }
            };
            let (reason, since) = (one_line(reason), date(since.as_deref()));
            Some((slot.clone(), Self { slot: slot.clone(), state, reason, since }))
        };
        BTreeMap::from_iter(own.filter_map(find)).into_values().collect()
    }

    /// Whether the cluster will not finish it. A stranded slot waits for the operator instead.
    pub fn is_abandoned(&self, cluster: &Cluster, now: Timestamp) -> bool {
        let is_old = self.since.is_some_and(|since| now.duration_since(since) >= PATIENCE);
        self.state != SlotState::Stranded && (is_old || !cluster.manages_workers())
    }

    /// As in `slot nodes-2 is healing (its node is not Ready)`.
    pub fn describe(&self) -> String {
        match &*self.reason {
            "" => format!("slot {} is {}", self.slot, self.state),
            reason => format!("slot {} is {} ({reason})", self.slot, self.state),
        }
    }

    /// For a command that deletes its server.
    pub fn removal_warning(&self) -> Option<String> {
        (self.state == SlotState::Stranded).then(|| {
            format!(
                "{}. Its server may still be writing, and deleting it frees its volumes for other \
                 nodes: make sure first that its host is off",
                self.describe()
            )
        })
    }

    /// Tells the cluster that the slot is on its way out.
    pub async fn mark_leaving(
        slot: &SlotId,
        observed: &[Observed],
        owner: &Owner,
        cloud: &Cloud,
    ) -> Result<()> {
        let description = SlotState::Leaving.describe(&owner.mark(&slot.to_string()), "on request");
        let own =
            observed.iter().filter(|it| it.key.kind == Port::KIND && it.own_slot() == Some(slot));
        for port in own {
            let fields = json!({ "description": description });
            neutron::update::<neutron::Port>(cloud, &port.id, &fields).await.or_missing()?;
        }
        Ok(())
    }

    /// For a command that names this slot.
    pub fn refusal(&self) -> Error {
        Error::new(self.note()).hint("wait until `kopstack get instances` shows it at rest")
    }

    /// Its description, with what follows from it.
    pub fn note(&self) -> String {
        let (what, slot) = (self.describe(), &self.slot);
        match self.state {
            SlotState::Stranded => {
                format!("{what}; once its host is off:  kopstack delete instance {slot}")
            }
            _ => format!("{what}, and is left to the cluster"),
        }
    }
}
