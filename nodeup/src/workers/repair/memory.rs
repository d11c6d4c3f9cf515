//! The timers of repair. They are in memory on purpose: a new leader starts them afresh, and so acts
//! only on what it has watched itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use nodeup_bundle::workers::RepairPolicy;

use super::action::{Action, Change, OUT_OF_SERVICE, Outcome};
use super::condition::{Health, Power};
use super::outage::{self, Outage};
use super::step::Step;
use crate::workers::{Slot, View};

/// After a longer pause between two rounds, a node may have been Ready unseen.
const LONGEST_GAP: Duration = Duration::from_mins(2);
/// The first pause after a request has failed.
const RETRY: Duration = Duration::from_secs(5);
/// How long a change to a Node may take to reach the view.
const LAG: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub not_ready: Duration,
    pub join: Duration,
}

impl From<RepairPolicy> for Timeouts {
    fn from(policy: RepairPolicy) -> Self {
        let not_ready = Duration::from_secs(policy.not_ready_seconds);
        Self { not_ready, join: Duration::from_secs(policy.join_seconds) }
    }
}

#[derive(Default)]
pub struct Memory {
    pub watches: BTreeMap<String, Watch>,
    pub outage: Option<Outage>,
    /// When an outage was last seen.
    pub outage_ended: Option<Instant>,
    /// Since when each Node has the taint.
    pub tainted: BTreeMap<String, Instant>,
    /// By Node: what Nova said of its server.
    pub answers: BTreeMap<String, Answer>,
    /// The stranded slots that have no replacement yet.
    pub unreplaced: BTreeSet<String>,
    /// By group: its repairs of running servers.
    pub repairs: Backoffs,
    /// By slot: the servers that the cloud did not build.
    pub refusals: Backoffs,
    /// By server id.
    pub control_plane_starts: Backoffs,
    failures: Backoffs,
    last_round: Option<Instant>,
    nodes_known_since: Option<Instant>,
}

/// One server in one slot, or the lack of one.
pub struct Watch {
    server: Option<String>,
    power: Option<Power>,
    pub power_since: Instant,
    pub step: Option<Step>,
    pub step_since: Instant,
    pub health: Health,
    pub health_since: Instant,
    /// It was first seen without a Node, and has not been Ready yet.
    pub is_new: bool,
    /// It was made in this term, and has all that belongs to it.
    pub is_built: bool,
    /// When it was started or rebooted in this step.
    pub started: Option<Instant>,
    /// When Nova was first asked to stop it in this step, whatever the answer.
    pub stop_asked: Option<Instant>,
    /// When the cloud was last asked about it in this step.
    pub asked: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Exists(Instant),
    Gone,
    /// And its Node has been deleted, though the view may still show it.
    NodeDeleted,
}

/// Pauses that double from a first one to six times that, and start over after twice the longest.
#[derive(Default)]
pub struct Backoffs(BTreeMap<String, (u32, Instant)>);

impl Backoffs {
    pub fn is_pausing(&self, key: &str, first: Duration, now: Instant) -> bool {
        self.0.get(key).is_some_and(|(count, last)| {
            now - *last < first.saturating_mul(2_u32.saturating_pow(count - 1).min(6))
        })
    }

    fn add(&mut self, key: &str, now: Instant) {
        let count = self.0.get(key).map_or(1, |(count, _)| count.saturating_add(1));
        self.0.insert(key.into(), (count, now));
    }

    fn prolong(&mut self, key: &str, now: Instant) {
        self.0.entry(key.into()).or_insert((1, now)).1 = now;
    }

    fn expire(&mut self, first: Duration, now: Instant) {
        self.0.retain(|_, (_, last)| now - *last < first.saturating_mul(12));
    }
}

impl Memory {
    /// Takes in a view. Each decision needs that first.
    pub fn observe(&mut self, view: &View, timeouts: Timeouts, can_reach_api: bool, now: Instant) {
        let was_away = self.last_round.replace(now).is_some_and(|last| now - last > LONGEST_GAP);
        if was_away || self.nodes_known_since != view.nodes_known_since {
            self.watches.clear();
            self.nodes_known_since = view.nodes_known_since;
        }
        let mut earlier = std::mem::take(&mut self.watches);
        for slot in view.slots.values() {
            let watch = self.watch(view, slot, earlier.remove(&slot.name), now);
            self.watches.insert(slot.name.clone(), watch);
        }
        self.outage = outage::find(view, &self.watches, timeouts, can_reach_api, now);
        self.outage_ended = self.outage.as_ref().map(|_| now).or(self.outage_ended);

        let has_taint = |name: &str| {
            view.nodes
                .get(name)
                .is_some_and(|node| node.taints.iter().any(|it| it == OUT_OF_SERVICE))
        };
        self.tainted.retain(|name, since| has_taint(name) || now - *since < LAG);
        for name in view.nodes.keys().filter(|name| has_taint(name)) {
            self.tainted.entry(name.clone()).or_insert(now);
        }
        self.answers.retain(|name, _| view.nodes.contains_key(name));
        self.unreplaced.retain(|slot| view.slots.contains_key(slot));
        self.failures.expire(RETRY, now);
        for backoffs in [&mut self.repairs, &mut self.refusals, &mut self.control_plane_starts] {
            backoffs.expire(timeouts.not_ready, now);
        }
    }

    fn watch(&mut self, view: &View, slot: &Slot, earlier: Option<Watch>, now: Instant) -> Watch {
        let (node, step) = (view.node_of(slot), Step::of(slot));
        let (health, server) = (Health::of(node), slot.server.as_ref().map(|it| it.id.clone()));
        let mut watch = earlier.filter(|it| it.server == server).unwrap_or(Watch {
            server,
            power: None,
            power_since: now,
            step,
            step_since: now,
            health,
            health_since: now,
            is_new: health == Health::NoNode,
            is_built: false,
            started: None,
            stop_asked: None,
            asked: None,
        });
        if watch.step != step {
            (watch.step, watch.step_since) = (step, now);
            (watch.started, watch.stop_asked, watch.asked) = (None, None, None);
        }
        if watch.health != health {
            (watch.health, watch.health_since) = (health, now);
            watch.is_new &= health != Health::Ready;
        }
        let power = slot.server.as_ref().map(|server| Power::of(server, node));
        if watch.power != power {
            (watch.power, watch.power_since) = (power, now);
            if power == Some(Power::NeverRan) && matches!(step, Some(Step::Refilling(_))) {
                self.refusals.add(&slot.name, now);
            }
        }
        watch
    }

    /// Whether the last action on this subject failed a moment ago.
    pub fn has_just_failed(&self, subject: &str, now: Instant) -> bool {
        self.failures.is_pausing(subject, RETRY, now)
    }

    /// `view` is the one that the action was decided on.
    pub fn note(&mut self, view: &View, action: &Action, outcome: Outcome, now: Instant) {
        if let Action::Slot(slot, Change::Stop) = action {
            self.update(slot, |watch| {
                (watch.stop_asked, watch.asked) = (watch.stop_asked.or(Some(now)), Some(now));
            });
        }
        if outcome == Outcome::Failed {
            return self.failures.add(action.subject(), now);
        }
        match action {
            Action::Slot(name, change) => {
                if let Some(slot) = view.slots.get(name) {
                    self.note_change(slot, change, outcome, now);
                }
            }
            Action::Look(slot) => self.update(slot, |watch| watch.asked = Some(now)),
            Action::AddSlot { group, .. } if outcome == Outcome::Refused => {
                self.refusals.add(group, now);
            }
            Action::AddSlot { in_place_of, .. } => _ = self.unreplaced.remove(in_place_of),
            Action::StartControlPlane(id) => self.control_plane_starts.add(id, now),
        }
    }

    fn note_change(&mut self, slot: &Slot, change: &Change, outcome: Outcome, now: Instant) {
        let is_under_way = matches!(Step::of(slot), Some(Step::Rebooted | Step::Replacing(_)));
        match change {
            Change::Mark(Step::Rebooting | Step::Replacing(_)) if !is_under_way => {
                self.repairs.add(&slot.group, now);
            }
            Change::Reboot => {
                self.repairs.prolong(&slot.group, now);
                self.update(&slot.name, |watch| watch.started = Some(now));
            }
            Change::Stop => self.repairs.prolong(&slot.group, now),
            Change::Mark(Step::Stranded) => {
                self.repairs.prolong(&slot.group, now);
                self.unreplaced.insert(slot.name.clone());
            }
            Change::Start => self.update(&slot.name, |watch| watch.started = Some(now)),
            Change::Refill => {
                // A server that fails to build is counted when the view shows it.
                if outcome == Outcome::Refused && slot.server.is_none() {
                    self.refusals.add(&slot.name, now);
                }
                self.update(&slot.name, |watch| {
                    (watch.asked, watch.is_built) = (Some(now), outcome == Outcome::Done);
                });
            }
            Change::Taint(node) => _ = self.tainted.insert(node.clone(), now),
            Change::AskForServerOf(node) => {
                let answer =
                    if outcome == Outcome::Gone { Answer::Gone } else { Answer::Exists(now) };
                self.answers.insert(node.clone(), answer);
            }
            Change::DeleteNode(node) => _ = self.answers.insert(node.clone(), Answer::NodeDeleted),
            Change::Mark(_) | Change::Clear | Change::DeleteServer | Change::RemoveSlot => {}
        }
    }

    fn update(&mut self, slot: &str, change: impl FnOnce(&mut Watch)) {
        if let Some(watch) = self.watches.get_mut(slot) {
            change(watch);
        }
    }
}
