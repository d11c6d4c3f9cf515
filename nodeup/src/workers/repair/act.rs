//! Carries out one action, and records it in an Event. It chooses nothing.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::action::{Action, Change, OUT_OF_SERVICE, Outcome};
use super::condition::{Power, reason_to_leave};
use super::step::{Attempt, Step};
use crate::http;
use crate::workers::{Leader, Node, Progress, Refusal, Server, Slot, View};

/// Tells our taint from one that an operator has set.
const TAINT_VALUE: &str = "auto-repair";

/// The slot or group that an Event about this action belongs to.
pub fn subject(leader: &Leader, action: &Action) -> Option<String> {
    let Action::StartControlPlane(id) = action else { return Some(action.subject().into()) };
    leader.view().control_planes.iter().find(|it| it.id == *id).map(|it| it.group().into())
}

pub fn act(leader: &Leader, view: &View, action: &Action) -> Result<Outcome> {
    match action {
        Action::Slot(name, change) => {
            let slot = view.slots.get(name).with_context(|| format!("{name} has gone"))?;
            Work { leader, view, slot }.make(change)
        }
        Action::Look(slot) => leader.look_at(slot).map(|_| Outcome::Done),
        Action::AddSlot { group, in_place_of } => add_slot(leader, view, group, in_place_of),
        Action::StartControlPlane(id) => start_control_plane(leader, view, id),
    }
}

/// In the same zone, where the volumes of its pods are.
fn add_slot(leader: &Leader, view: &View, group: &str, stranded: &str) -> Result<Outcome> {
    let zone = view.slots.get(stranded).map(|slot| slot.zone.as_str()).filter(|it| !it.is_empty());
    match leader.add_slot(group, zone, &format!("in place of {stranded}")) {
        Ok(_) => Ok(Outcome::Done),
        Err(error) => Ok(refused(leader, group, &error.downcast::<Refusal>()?)),
    }
}

fn refused(leader: &Leader, subject: &str, refusal: &Refusal) -> Outcome {
    let message = format!("the cloud makes no new server, and will be asked again: {refusal}");
    leader.events.warning(Some(subject), "RepairFailed", message);
    Outcome::Refused
}

fn start_control_plane(leader: &Leader, view: &View, id: &str) -> Result<Outcome> {
    let is_due = |server: &Server| {
        let node = view.nodes.get(server.node_name());
        Power::of(server, node) == Power::Off && reason_to_leave(server, node).is_none()
    };
    if let Some(server) = leader.cloud.server(id)?.filter(is_due) {
        leader.cloud.act(id, &json!({"os-start": null}))?;
        let message = format!("started {}, which was switched off", server.node_name());
        leader.events.normal(Some(server.group()), "Started", message);
    }
    Ok(Outcome::Done)
}

struct Work<'a> {
    leader: &'a Leader,
    view: &'a View,
    slot: &'a Slot,
}

impl Work<'_> {
    fn make(&self, change: &Change) -> Result<Outcome> {
        let (leader, slot) = (self.leader, self.slot.name.as_str());
        match change {
            Change::Mark(step) => return self.mark(*step),
            Change::Refill => return self.refill(),
            Change::AskForServerOf(node) => return self.ask_for_server_of(node),
            Change::Clear => self.clear()?,
            Change::Start => {
                self.switch(json!({"os-start": null}), "Started", "it was switched off")?
            }
            Change::Reboot => {
                let action = json!({"reboot": {"type": "HARD"}});
                self.switch(action, "Rebooted", "its node is not Ready")?;
            }
            Change::Stop => {
                self.switch(json!({"os-stop": null}), "Stopped", "it is to be replaced")?;
            }
            Change::Taint(node) => {
                let taint =
                    json!({"key": OUT_OF_SERVICE, "value": TAINT_VALUE, "effect": "NoExecute"});
                self.edit_taints(self.node(node)?, |taints| {
                    if !taints.iter().any(|it| it["key"] == OUT_OF_SERVICE) {
                        taints.push(taint);
                    }
                })?;
                self.tell(
                    "VolumesFreed",
                    format!("marked {node} as out of service, since its server no longer runs"),
                );
            }
            Change::DeleteServer => self.delete_server()?,
            Change::DeleteNode(node) => {
                leader.term.check()?;
                let options = json!({"preconditions": {"uid": self.node(node)?.uid}});
                let deleted = leader.api.send("DELETE", &format!("/api/v1/nodes/{node}"), &options);
                if http::unless_status(404, deleted)?.is_some() {
                    self.tell(
                        "NodeDeleted",
                        format!("deleted the Node {node}, whose server is gone"),
                    );
                }
            }
            Change::RemoveSlot => leader.remove_slot(slot, "its stranded server no longer runs")?,
        }
        Ok(Outcome::Done)
    }

    fn tell(&self, reason: &str, message: String) {
        self.leader.events.normal(Some(&self.slot.name), reason, message);
    }

    fn server(&self) -> Result<&Server> {
        self.slot.server.as_ref().with_context(|| format!("{} has no server", self.slot.name))
    }

    fn node(&self, name: &str) -> Result<&Node> {
        self.view.nodes.get(name).with_context(|| format!("there is no Node {name}"))
    }

    fn mark(&self, step: Step) -> Result<Outcome> {
        if !self.leader.claim(&self.slot.name, step.state(), step.reason())? {
            return Ok(Outcome::Failed);
        }
        let server = self.slot.server.as_ref().map(Server::node_name);
        let cause = match (step, server) {
            (Step::Replacing(Attempt::First), Some(name)) => format!("{name} has not come back"),
            (Step::Replacing(Attempt::Last), Some(name)) => format!("{name} has not joined"),
            (Step::Refilling(_), None) => "the slot has no server".into(),
            _ => return Ok(Outcome::Done),
        };
        self.tell("Replacing", format!("{cause}, so a new server will be made"));
        Ok(Outcome::Done)
    }

    fn clear(&self) -> Result<()> {
        let node = self.view.node_of(self.slot);
        if let Some(node) = node {
            self.edit_taints(node, |taints| {
                taints.retain(|it| it["key"] != OUT_OF_SERVICE || it["value"] != TAINT_VALUE);
            })?;
        }
        self.leader.set_state(&self.slot.name, None, "")?;
        let is_running = self.server().is_ok_and(|it| Power::of(it, node) == Power::Running);
        if let Some(node) = node.filter(|node| node.is_ready && is_running) {
            self.tell("Repaired", format!("{} is Ready", node.name));
        }
        Ok(())
    }

    /// `reason` is the Event's, and a verb in the past tense.
    fn switch(&self, action: Value, reason: &str, cause: &str) -> Result<()> {
        let server = self.server()?;
        self.leader.cloud.act(&server.id, &action)?;
        self.tell(
            reason,
            format!("{} {}, since {cause}", reason.to_lowercase(), server.node_name()),
        );
        // The action stands even if this look fails, and the next survey makes up for it.
        let _ = self.leader.look_at(&self.slot.name);
        Ok(())
    }

    fn delete_server(&self) -> Result<()> {
        let server = self.server()?;
        self.leader.delete_server(&self.slot.name)?;
        let name = server.node_name();
        if Power::of(server, self.view.node_of(self.slot)) == Power::NeverRan {
            let message =
                format!("deleted {name}, which the cloud failed to build: {}", server.failure());
            self.leader.events.warning(Some(&self.slot.name), "RepairFailed", message);
        } else {
            self.tell("ServerDeleted", format!("deleted {name}, which was switched off"));
        }
        self.leader.look_at(&self.slot.name).map(drop)
    }

    fn refill(&self) -> Result<Outcome> {
        Ok(match self.leader.refill(&self.slot.name)? {
            Progress::Waiting => Outcome::Waiting,
            Progress::Done => Outcome::Done,
            Progress::Refused(refusal) => refused(self.leader, &self.slot.name, &refusal),
        })
    }

    fn ask_for_server_of(&self, node: &str) -> Result<Outcome> {
        let id = self.node(node)?.server_id.as_ref().context("the Node names no server")?;
        Ok(if self.leader.cloud.server(id)?.is_some() { Outcome::Done } else { Outcome::Gone })
    }

    /// The list is replaced whole, so the patch names the version that it was made from.
    fn edit_taints(&self, node: &Node, edit: impl FnOnce(&mut Vec<Value>)) -> Result<()> {
        let path = format!("/api/v1/nodes/{}", node.name);
        let found = http::unless_status(404, self.leader.api.get(&path))?;
        let Some(found) = found.filter(|it| it["metadata"]["uid"] == node.uid) else {
            return Ok(());
        };
        let before = found["spec"]["taints"].as_array().cloned().unwrap_or_default();
        let mut taints = before.clone();
        edit(&mut taints);
        if taints != before {
            self.leader.term.check()?;
            let metadata = json!({"resourceVersion": found["metadata"]["resourceVersion"]});
            let patch = json!({"metadata": metadata, "spec": {"taints": taints}});
            http::unless_status(404, self.leader.api.merge(&path, &patch))?;
        }
        Ok(())
    }
}
