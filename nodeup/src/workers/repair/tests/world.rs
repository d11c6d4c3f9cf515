//! The model. It checks the rules of safety at every action, so every test checks them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nodeup_bundle::workers::{NodeTemplate, RepairPolicy, WorkerGroup};
use nodeup_bundle::{Egress, SlotState, stem_of};
use serde_json::json;

use crate::workers::repair::action::{Action, Change, OUT_OF_SERVICE, Outcome};
use crate::workers::repair::decide::decide;
use crate::workers::repair::memory::Memory;
use crate::workers::repair::step::Step;
use crate::workers::{Node, Permit, Server, Slot, View};

const POLICY: RepairPolicy = RepairPolicy { not_ready_seconds: 300, join_seconds: 900 };
const TICK: Duration = Duration::from_secs(10);
const ZONES: [&str; 5] = ["a", "b", "c", "d", "e"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guest {
    Well,
    /// A reboot cures it.
    Hung,
    Dead,
    /// It switches itself off as soon as it runs.
    PowersOff,
}

pub struct Machine {
    pub server: Server,
    pub guest: Guest,
    pub is_host_up: bool,
    /// Whether the leader's listing lacks it.
    pub is_unlisted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builds {
    Work(Guest),
    AreRefused,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    RequestLost,
    ReplyLost,
    /// The leader dies between an action and its memory of it.
    Killed,
}

pub struct World {
    pub view: View,
    /// By slot.
    pub machines: BTreeMap<String, Machine>,
    pub builds: Builds,
    pub can_reach_api: bool,
    pub do_volumes_detach: bool,
    /// What happens to the action after so many more.
    pub fault: Option<(usize, Fault)>,
    /// As `<minute> <what> <slot>`.
    pub deeds: Vec<String>,
    /// Those of the last tick.
    pub notices: Vec<String>,
    memory: Memory,
    start: Instant,
    now: Instant,
    servers_made: u32,
    slots_added: u32,
}

pub fn server(id: &str, name: &str, status: &str) -> Server {
    let server = json!({
        "id": id, "status": status, "locked": false,
        "OS-SRV-USG:launched_at": (status != "BUILD").then_some("2026-01-01T00:00:00"),
        "metadata": {"kopstack.name": name, "kopstack.group": name.split('-').next()},
    });
    serde_json::from_value(server).unwrap()
}

impl World {
    /// The group `nodes`, at its fixed size and all Ready, with its slots taking turns among zones.
    pub fn new(size: u32, zones: usize) -> Self {
        let template = json!({
            "placements": [], "server": {}, "microversion": "", "server_group": "", "tags": [],
            "key_pair": {"name": ""}, "user_data": ["", ""], "bundle": {}, "nodeup_sha256": "",
            "nodeup_path": "", "node": NodeTemplate::default(),
        });
        let workers = json!({
            "mark": "", "lock_path": "", "api_addresses": [], "repair": POLICY,
            "cloud": {
                "auth_url": "", "region": "", "interface": "", "egress": Egress::default(),
                "credential": {"id": "", "secret": ""},
            },
            "groups": {"nodes": {"min_size": size, "max_size": size, "labels": {}, "template": template}},
        });
        let start = Instant::now();
        let mut view = View::new(1, serde_json::from_value(workers).unwrap());
        (view.nodes_known_since, view.is_cloud_known) = (Some(start), true);
        view.permit = Permit::Everything;
        let mut world = Self {
            view,
            machines: BTreeMap::new(),
            builds: Builds::Work(Guest::Well),
            can_reach_api: true,
            do_volumes_detach: true,
            fault: None,
            deeds: Vec::new(),
            notices: Vec::new(),
            memory: Memory::default(),
            start,
            now: start,
            servers_made: 0,
            slots_added: 0,
        };
        for number in 1..=size {
            let slot = world.add_slot(number, ZONES[(number as usize - 1) % zones]);
            world.build(&slot);
        }
        world.tick();
        world
    }

    pub fn add_slot(&mut self, number: u32, zone: &str) -> String {
        let port = serde_json::from_value(json!({"id": "", "fixed_ips": []}));
        let slot = Slot::new("nodes", number, port.unwrap(), &self.view.workers);
        let (name, slot) = (slot.name.clone(), Slot { zone: zone.into(), ..slot });
        self.view.slots.insert(name.clone(), slot);
        name
    }

    pub fn build(&mut self, slot: &str) {
        self.servers_made += 1;
        let name = format!("{slot}-{}", self.servers_made);
        let guest = if let Builds::Work(guest) = self.builds { guest } else { Guest::Dead };
        let server = server(&name, &name, "BUILD");
        let machine = Machine { server, guest, is_host_up: true, is_unlisted: false };
        assert!(self.machines.insert(slot.into(), machine).is_none(), "{slot} has two servers");
    }

    pub fn group(&mut self) -> &mut WorkerGroup {
        Arc::make_mut(&mut self.view.workers).groups.get_mut("nodes").unwrap()
    }

    pub fn slot(&mut self, number: u32) -> &mut Slot {
        self.view.slots.get_mut(&format!("nodes-{number}")).unwrap()
    }

    pub fn machine(&mut self, number: u32) -> &mut Machine {
        self.machines.get_mut(&format!("nodes-{number}")).unwrap()
    }

    pub fn node(&mut self, number: u32) -> &mut Node {
        let name = self.machine(number).server.id.clone();
        self.view.nodes.get_mut(&name).unwrap()
    }

    pub fn delete_by_hand(&mut self, number: u32) {
        self.machines.remove(&format!("nodes-{number}"));
    }

    pub fn change_leader(&mut self) {
        self.memory = Memory::default();
    }

    pub fn set_nodes_known(&mut self, are_known: bool) {
        let since = self.view.nodes_known_since.unwrap_or(self.now);
        self.view.nodes_known_since = are_known.then_some(since);
    }

    /// Time passes with no round, as for a process that is stopped.
    pub fn skip(&mut self, minutes: u64) {
        self.now += Duration::from_mins(minutes);
    }

    pub fn run(&mut self, minutes: u64) -> &mut Self {
        (0..minutes * 6).for_each(|_| self.tick());
        self
    }

    #[track_caller]
    pub fn did(&mut self, expected: &[&str]) -> &mut Self {
        assert_eq!(std::mem::take(&mut self.deeds), expected, "{:#?}", self.notices);
        self
    }

    #[track_caller]
    pub fn says(&mut self, words: &str) -> &mut Self {
        assert!(self.notices.iter().any(|it| it.contains(words)), "{:#?}", self.notices);
        self
    }

    #[track_caller]
    pub fn is_well(&self) {
        for slot in self.view.slots.values() {
            let node = self.view.node_of(slot).filter(|it| it.is_ready && it.taints.is_empty());
            assert!(slot.state.is_none() && node.is_some(), "{}: {}", slot.name, slot.reason);
        }
        assert_eq!(self.view.nodes.len(), self.view.slots.len());
        assert_eq!(self.notices, [""; 0]);
    }

    pub fn tick(&mut self) {
        self.now += TICK;
        self.advance();
        for _ in 0..10 {
            self.show_servers();
            self.memory.observe(&self.view, POLICY.into(), self.can_reach_api, self.now);
            let decision = decide(&self.view, &self.memory, POLICY.into(), self.now);
            self.notices = decision.notices.into_iter().map(|notice| notice.message).collect();
            if decision.actions.is_empty() {
                return;
            }
            // All of a decision's actions must be safe together.
            decision.actions.iter().for_each(|action| self.carry_out(action));
        }
        panic!("a round does not end: {:?}", self.deeds);
    }

    fn show_servers(&mut self) {
        for slot in self.view.slots.values_mut() {
            let machine = self.machines.get(&slot.name).filter(|it| !it.is_unlisted);
            slot.server = machine.map(|it| it.server.clone());
        }
    }

    /// What the cloud, the kubelets and the rest of the leader do in one tick.
    fn advance(&mut self) {
        self.machines.retain(|_, it| it.server.task_state.as_deref() != Some("deleting"));
        for Machine { server, guest, .. } in self.machines.values_mut().filter(|it| it.is_host_up) {
            let status = match (server.status.as_str(), server.task_state.as_deref()) {
                ("BUILD", _) if self.builds == Builds::Fail => "ERROR",
                (_, Some("powering-off")) => "SHUTOFF",
                ("BUILD", _) | (_, Some("powering-on" | "rebooting_hard")) => "ACTIVE",
                _ => continue,
            };
            if status == "ACTIVE" {
                server.launched_at = Some("2026-01-01T00:00:00".into());
                *guest = if *guest == Guest::Hung { Guest::Well } else { *guest };
            }
            let status = if *guest == Guest::PowersOff { "SHUTOFF" } else { status };
            (server.status, server.task_state) = (status.into(), None);
        }
        self.view.nodes.values_mut().for_each(|node| node.is_ready = false);
        for Machine { server, guest, is_host_up, .. } in self.machines.values() {
            if server.status == "ACTIVE" && *guest == Guest::Well && *is_host_up {
                let node = self.view.nodes.entry(server.id.clone()).or_insert_with(|| Node {
                    name: server.id.clone(),
                    server_id: Some(server.id.clone()),
                    may_repair: true,
                    volumes_attached: 1,
                    uid: server.id.clone(),
                    is_ready: true,
                    taints: Vec::new(),
                });
                node.is_ready = true;
            }
        }
        for node in self.view.nodes.values_mut().filter(|node| !node.taints.is_empty()) {
            node.volumes_attached = usize::from(!self.do_volumes_detach);
        }
        for slot in self.view.slots.values_mut() {
            if slot.state == Some(SlotState::Building) && self.machines.contains_key(&slot.name) {
                slot.state = None;
            }
        }
    }

    fn carry_out(&mut self, action: &Action) {
        let fault = self.fault.take_if(|(after, _)| *after == 0).map(|(_, fault)| fault);
        self.fault.iter_mut().for_each(|(after, _)| *after -= 1);
        let view = self.view.clone();
        let outcome =
            if fault == Some(Fault::RequestLost) { Outcome::Failed } else { self.act(action) };
        let outcome = if fault.is_some() { Outcome::Failed } else { outcome };
        self.memory.note(&view, action, outcome, self.now);
        if fault == Some(Fault::Killed) {
            self.change_leader();
        }
    }

    fn record(&mut self, what: &str, subject: &str) {
        self.deeds.push(format!("{} {what} {subject}", (self.now - self.start).as_secs() / 60));
    }

    fn act(&mut self, action: &Action) -> Outcome {
        assert!(self.view.is_cloud_known && self.view.nodes_known_since.is_some());
        let is_clear = matches!(action, Action::Slot(_, Change::Clear));
        assert!(
            self.view.permit == Permit::Everything
                || is_clear && self.view.permit == Permit::Growth
        );
        match action {
            Action::Slot(slot, change) => return self.change(slot, change),
            Action::Look(_) => {}
            Action::AddSlot { group, in_place_of } => {
                assert!(self.view.size_of(group) < self.group().max_size);
                let zone = self.view.slots[in_place_of].zone.clone();
                let slot = self.add_slot(10001 + self.slots_added, &zone);
                self.slots_added += 1;
                self.view.slots.get_mut(&slot).unwrap().state = Some(SlotState::Building);
                self.build(&slot);
                self.record("add", &slot);
            }
            Action::StartControlPlane(id) => self.record("start", id),
        }
        Outcome::Done
    }

    fn change(&mut self, slot: &str, change: &Change) -> Outcome {
        let state = self.view.slots[slot].state;
        assert!(!matches!(state, Some(SlotState::Building | SlotState::Leaving)));
        let deed = match change {
            Change::Mark(step) => {
                let slot = self.view.slots.get_mut(slot).unwrap();
                (slot.state, slot.reason) = (Some(step.state()), step.reason().into());
                assert_eq!(Step::of(slot), Some(*step));
                match step {
                    Step::Stranded => "strand",
                    Step::GivenUp => "give up",
                    _ => return Outcome::Done,
                }
            }
            Change::Clear => {
                self.view.slots.get_mut(slot).unwrap().state = None;
                let own = self.view.node_of(&self.view.slots[slot]).map(|node| node.name.clone());
                own.inspect(|own| self.view.nodes.get_mut(own).unwrap().taints.clear());
                "clear"
            }
            Change::Start => self.give_task(slot, "powering-on", "start"),
            Change::Reboot => self.disturb(slot, "rebooting_hard", "reboot"),
            Change::Stop => self.disturb(slot, "powering-off", "stop"),
            Change::Taint(node) => {
                self.check_does_not_run(node);
                self.view.nodes.get_mut(node).unwrap().taints = vec![OUT_OF_SERVICE.into()];
                "taint"
            }
            Change::DeleteServer => {
                self.check_does_not_run(&self.machines[slot].server.id);
                self.give_task(slot, "deleting", "delete")
            }
            Change::RemoveSlot => {
                self.machines.get(slot).inspect(|it| self.check_does_not_run(&it.server.id));
                self.machines.remove(slot);
                self.view.slots.remove(slot);
                self.view.nodes.retain(|node, _| stem_of(node) != Some(slot));
                "remove"
            }
            Change::AskForServerOf(node) => {
                let exists = self.machines.values().any(|it| it.server.id == *node);
                return if exists { Outcome::Done } else { Outcome::Gone };
            }
            Change::DeleteNode(node) => {
                assert!(self.machines.values().all(|it| it.server.id != *node));
                self.view.nodes.remove(node);
                "forget"
            }
            Change::Refill => return self.refill(slot),
        };
        self.record(deed, slot);
        Outcome::Done
    }

    fn refill(&mut self, slot: &str) -> Outcome {
        if let Some(machine) = self.machines.get(slot) {
            return if machine.server.status == "ACTIVE" {
                Outcome::Done
            } else {
                Outcome::Waiting
            };
        }
        self.record("create", slot);
        if self.builds == Builds::AreRefused {
            return Outcome::Refused;
        }
        self.build(slot);
        let servers = self.machines.keys().filter(|slot| self.view.slots[*slot].counts()).count();
        assert!(servers <= self.group().max_size as usize);
        Outcome::Waiting
    }

    fn give_task(&mut self, slot: &str, task: &str, deed: &'static str) -> &'static str {
        let server = &mut self.machines.get_mut(slot).unwrap().server;
        assert!(!server.locked && server.task_state.is_none() && server.status != "PAUSED");
        assert!(self.view.nodes.get(&server.id).is_none_or(|node| node.may_repair));
        server.task_state = Some(task.into());
        deed
    }

    fn disturb(&mut self, slot: &str, task: &str, deed: &'static str) -> &'static str {
        assert!(self.can_reach_api);
        assert!(self.view.node_of(&self.view.slots[slot]).is_none_or(|node| !node.is_ready));
        let is_disturbed = |slot: &&Slot| {
            matches!(Step::of(slot), Some(Step::Rebooting | Step::Rebooted | Step::Replacing(_)))
                && self.machines.get(&slot.name).is_some_and(|it| it.server.status == "ACTIVE")
        };
        assert!(self.view.slots.values().filter(is_disturbed).count() <= 1);
        self.give_task(slot, task, deed)
    }

    fn check_does_not_run(&self, id: &str) {
        let Some(Machine { server, .. }) = self.machines.values().find(|it| it.server.id == id)
        else {
            return;
        };
        let has_never_run = server.status == "ERROR" && server.launched_at.is_none();
        let is_off = ["SHUTOFF", "SOFT_DELETED"].contains(&server.status.as_str());
        assert!((is_off || has_never_run) && server.task_state.is_none(), "{id} may be writing");
    }
}
