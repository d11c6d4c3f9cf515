//! Chooses the next action for every slot, and applies the guards that concern them all. It is pure.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use nodeup_bundle::{SlotState, stem, stem_of};

use super::action::{Action, Change, Decision, Notice, NoticeKind};
use super::condition::{Power, reason_to_leave};
use super::memory::{Memory, Timeouts};
use super::slot::{Case, Next};
use super::step::Step;
use crate::workers::{Node, Permit, Slot, View};

pub fn decide(view: &View, memory: &Memory, timeouts: Timeouts, now: Instant) -> Decision {
    let mut decision = Decision::default();
    if view.nodes_known_since.is_none() || !view.is_cloud_known {
        let source = if view.is_cloud_known { "the API's Nodes" } else { "the cloud's servers" };
        let message = format!("nothing is repaired, since {source} cannot be listed");
        decision.notify(None, NoticeKind::Halted, message);
        return decision;
    }
    if let Some(outage) = &memory.outage {
        let message = format!("no running server is rebooted or replaced while {outage}");
        decision.notify(None, NoticeKind::Halted, message);
    }
    for (slot, server) in &view.portless {
        let name = server.node_name();
        let message = format!("{name} has lost its port; run `kopstack update cluster --yes`");
        decision.notify(Some(slot), NoticeKind::Skipped, message);
    }
    decision.for_control_planes(view, memory, timeouts, now);
    decision.for_workers(view, memory, timeouts, now);
    decision.actions.retain(|action| !memory.has_just_failed(action.subject(), now));
    decision.respect_lock(view);
    decision
}

impl Decision {
    fn notify(&mut self, subject: Option<&str>, kind: NoticeKind, message: String) {
        self.notices.push(Notice { subject: subject.map(Into::into), kind, message });
    }

    /// Replacing one would take the keys of etcd's CAs, which only the store has.
    fn for_control_planes(
        &mut self,
        view: &View,
        memory: &Memory,
        timeouts: Timeouts,
        now: Instant,
    ) {
        for server in &view.control_planes {
            let (name, node) = (server.node_name(), view.nodes.get(server.node_name()));
            if Power::of(server, node) != Power::Off {
                continue;
            }
            if let Some(why) = reason_to_leave(server, node) {
                let message = format!("{name} is left alone: {why}");
                self.notify(Some(server.group()), NoticeKind::Skipped, message);
            } else if !memory.control_plane_starts.is_pausing(&server.id, timeouts.not_ready, now) {
                self.actions.push(Action::StartControlPlane(server.id.clone()));
            }
        }
    }

    fn for_workers(&mut self, view: &View, memory: &Memory, timeouts: Timeouts, now: Instant) {
        let mut nodes = BTreeMap::<&str, Vec<&Node>>::new();
        for node in view.nodes.values() {
            nodes.entry(stem_of(&node.name).unwrap_or_default()).or_default().push(node);
        }
        let mut busy = view.slots.values().find(|slot| is_being_disturbed(slot));
        for (name, group) in &view.workers.groups {
            let slots = Vec::from_iter(view.slots_of(name));
            let given_up = slots.iter().copied().find(|slot| has_given_up(slot));
            let size = view.size_of(name);
            let fillable = fillable(&slots, size, group.max_size);
            for slot in &slots {
                let Some(watch) = memory.watches.get(&slot.name) else { continue };
                let case = Case {
                    slot,
                    watch,
                    group,
                    size,
                    nodes: nodes.get(stem(&slot.name).as_str()).map_or(&[], Vec::as_slice),
                    has_room: fillable.contains(slot.name.as_str()),
                    busy,
                    given_up,
                    memory,
                    timeouts,
                    now,
                };
                for next in case.next() {
                    match next {
                        Next::Change(change) => {
                            if matches!(change, Change::Mark(Step::Rebooting | Step::Replacing(_)))
                            {
                                busy = busy.or(Some(slot));
                            }
                            self.actions.push(Action::Slot(slot.name.clone(), change));
                        }
                        Next::Look => self.actions.push(Action::Look(slot.name.clone())),
                        Next::Notice(kind, message) => self.notify(Some(&slot.name), kind, message),
                    }
                }
            }

            // Above the minimum, a replacement that a former leader owed is left to the autoscaler.
            let is_owed = |slot: &&&Slot| {
                slot.state == Some(SlotState::Stranded)
                    && (size < group.min_size || memory.unreplaced.contains(&slot.name))
            };
            if let Some(stranded) = slots.iter().find(is_owed)
                && size < group.max_size
                && group.template.is_some()
                && given_up.is_none()
                && !memory.refusals.is_pausing(name, timeouts.not_ready, now)
            {
                let (group, in_place_of) = (name.clone(), stranded.name.clone());
                self.actions.push(Action::AddSlot { group, in_place_of });
            }
        }
    }

    fn respect_lock(&mut self, view: &View) {
        let (allowed, withheld): (Vec<_>, _) = std::mem::take(&mut self.actions)
            .into_iter()
            .partition(|it| is_permitted(it, view.permit));
        self.actions = allowed;
        if withheld.iter().any(|action| !matches!(action, Action::Look(_))) {
            let message = "repairs wait, since a kopstack command holds the cluster's lock, or the \
                           state store does not answer";
            self.notify(None, NoticeKind::Waiting, message.into());
        }
    }
}

/// A command may be waiting for a slot to come to rest, so that much is done under its lock.
pub fn is_permitted(action: &Action, permit: Permit) -> bool {
    match permit {
        Permit::Everything => true,
        Permit::Growth => matches!(action, Action::Slot(_, Change::Clear)),
        Permit::Nothing => false,
    }
}

fn is_being_disturbed(slot: &Slot) -> bool {
    let step = Step::of(slot);
    slot.server.is_some()
        && matches!(step, Some(Step::Rebooting | Step::Rebooted | Step::Replacing(_)))
}

fn has_given_up(slot: &Slot) -> bool {
    slot.server.is_some() && Step::of(slot) == Some(Step::GivenUp)
}

/// The empty slots that may get a server. A group above its maximum is one that kopstack is
/// shrinking, or that an interrupted roll left with its surge.
fn fillable<'a>(slots: &[&'a Slot], size: u32, max_size: u32) -> BTreeSet<&'a str> {
    let is_empty = |slot: &Slot| slot.server.is_none() && slot.state != Some(SlotState::Building);
    let mut empty = Vec::from_iter(slots.iter().filter(|slot| slot.counts() && is_empty(slot)));
    empty.sort_by_key(|slot| (slot.state != Some(SlotState::Healing), slot.number));
    empty.truncate(empty.len().saturating_sub(size.saturating_sub(max_size) as usize));
    empty.into_iter().map(|slot| slot.name.as_str()).collect()
}
