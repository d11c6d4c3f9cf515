//! What the leader knows of the workers. All of it can be read again from the cloud and the API.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use nodeup_bundle::workers::{Placement, Template, Workers};
use nodeup_bundle::{FIRST_CLUSTER_SLOT, SlotState};

use super::cloud::{FloatingIp, Port, Server};
use super::lock::Permit;
use super::marks::{server_in, slot_name};
use super::nodes::Node;

#[derive(Clone)]
pub struct View {
    /// That of the settings, from which `workers` comes.
    pub revision: u64,
    pub workers: Arc<Workers>,
    /// The slots of workers, by name.
    pub slots: BTreeMap<String, Slot>,
    pub control_planes: Vec<Server>,
    /// Workers whose port someone has deleted, by slot. Only an update can mend them.
    pub portless: BTreeMap<String, Server>,
    /// All Nodes, by name.
    pub nodes: BTreeMap<String, Node>,
    /// Since when every listing of Nodes has succeeded. `None` while they fail.
    pub nodes_known_since: Option<Instant>,
    /// Whether the last survey of the cloud succeeded.
    pub is_cloud_known: bool,
    /// As of the last look at the lock.
    pub permit: Permit,
    /// The size that the quotas allow each group, and the quota that sets it.
    pub ceilings: BTreeMap<String, (u32, &'static str)>,
}

#[derive(Clone)]
pub struct Slot {
    /// `<group>-<number>`.
    pub name: String,
    pub group: String,
    pub number: u32,
    /// Its own port, which carries its state.
    pub port: Port,
    pub further_ports: Vec<Port>,
    pub floating_ip: Option<FloatingIp>,
    /// Its server's, or else the one that its number picks. Empty if neither is known.
    pub zone: String,
    pub state: Option<SlotState>,
    /// The words that follow the state.
    pub reason: String,
    /// A server that was known is dropped only once Nova has denied its id.
    pub server: Option<Server>,
}

impl Slot {
    pub(super) fn new(group: &str, number: u32, port: Port, workers: &Workers) -> Self {
        let mut slot = Self {
            name: slot_name(group, number),
            group: group.into(),
            number,
            port,
            further_ports: Vec::new(),
            floating_ip: None,
            zone: String::new(),
            state: None,
            reason: String::new(),
            server: None,
        };
        slot.zone.extend(slot.placement(workers).map(|(_, placement)| &*placement.zone));
        slot.read_state();
        slot
    }

    pub(super) fn read_state(&mut self) {
        let (state, reason) = SlotState::read(&self.port.description).unzip();
        (self.state, self.reason) = (state, reason.unwrap_or_default().into());
    }

    pub(super) fn fill(&mut self, server: Option<Server>) {
        if let Some(server) = server.as_ref().filter(|it| !it.zone.is_empty()) {
            self.zone.clone_from(&server.zone);
        }
        self.server = server;
    }

    pub fn placement<'a>(&self, workers: &'a Workers) -> Option<(&'a Template, &'a Placement)> {
        let template = workers.groups.get(&self.group)?.template.as_ref()?;
        Some((template, template.placement(self.number)?))
    }

    /// Its own comes first.
    pub fn ports(&self) -> impl DoubleEndedIterator<Item = &Port> {
        [&self.port].into_iter().chain(&self.further_ports)
    }

    /// Whether it counts towards its group's size.
    pub fn counts(&self) -> bool {
        self.state.is_none_or(SlotState::counts)
    }

    pub fn is_made_by_cluster(&self) -> bool {
        self.number >= FIRST_CLUSTER_SLOT
    }

    /// What the autoscaler calls it. With a server, that is the `providerID` of its Node.
    pub fn instance_id(&self) -> String {
        match &self.server {
            Some(server) if self.state != Some(SlotState::Failed) => {
                format!("openstack:///{}", server.id)
            }
            _ => format!("kopstack://{}", self.port.id),
        }
    }

    /// Whether `id` is a provider id, a Node's name or an instance id of this slot.
    pub fn is_called(&self, id: &str) -> bool {
        let is_server = |it: &Server| server_in(id) == Some(&it.id) || it.node_name() == id;
        id.strip_prefix("kopstack://") == Some(&self.port.id)
            || self.server.as_ref().is_some_and(is_server)
    }
}

impl View {
    pub(super) fn new(revision: u64, workers: Workers) -> Self {
        Self {
            revision,
            workers: Arc::new(workers),
            slots: BTreeMap::new(),
            control_planes: Vec::new(),
            portless: BTreeMap::new(),
            nodes: BTreeMap::new(),
            nodes_known_since: None,
            is_cloud_known: false,
            permit: Permit::Nothing,
            ceilings: BTreeMap::new(),
        }
    }

    pub fn template_of(&self, group: &str) -> Option<&Template> {
        self.workers.groups.get(group)?.template.as_ref()
    }

    /// The slots that are being built or removed.
    pub fn in_flux(&self) -> impl Iterator<Item = &Slot> {
        self.slots.values().filter(|slot| match slot.state {
            Some(SlotState::Building | SlotState::Leaving) => true,
            Some(SlotState::Failed) => slot.server.is_some(),
            _ => false,
        })
    }

    pub fn slots_of<'a>(&'a self, group: &'a str) -> impl Iterator<Item = &'a Slot> {
        self.slots.values().filter(move |slot| slot.group == group)
    }

    /// Over all of its zones.
    pub fn size_of(&self, group: &str) -> u32 {
        let portless = self.portless.values().filter(|server| server.group() == group);
        (self.slots_of(group).filter(|slot| slot.counts()).count() + portless.count()) as u32
    }

    pub fn node_of(&self, slot: &Slot) -> Option<&Node> {
        self.nodes.get(slot.server.as_ref()?.node_name())
    }
}
