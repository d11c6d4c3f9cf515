//! The next step for one slot. Every step is safe to repeat, and is chosen from what is seen now.

use std::time::{Duration, Instant};

use nodeup_bundle::SlotState;
use nodeup_bundle::workers::{REPAIR_ANNOTATION, WorkerGroup};

use super::action::{Change, NoticeKind};
use super::condition::{Health, Power, reason_to_leave};
use super::memory::{Answer, Memory, Timeouts, Watch};
use super::step::{Attempt, Step};
use crate::workers::{Node, Server, Slot};

/// Nova gives a guest a minute to shut down, so a server that takes this long has lost its host.
pub const STOP_TIMEOUT: Duration = Duration::from_mins(5);
/// After this long, deleting the server is the quicker way to free its volumes.
pub const DETACH_TIMEOUT: Duration = Duration::from_mins(2);

pub struct Case<'a> {
    pub slot: &'a Slot,
    pub watch: &'a Watch,
    pub group: &'a WorkerGroup,
    /// The group's.
    pub size: u32,
    /// Those of its server and of its former servers.
    pub nodes: &'a [&'a Node],
    /// Whether a server in this slot keeps the group within its maximum.
    pub has_room: bool,
    /// The slot whose running server is being repaired.
    pub busy: Option<&'a Slot>,
    /// The slot that has halted the group.
    pub given_up: Option<&'a Slot>,
    pub memory: &'a Memory,
    pub timeouts: Timeouts,
    pub now: Instant,
}

pub enum Next {
    Change(Change),
    Look,
    Notice(NoticeKind, String),
}

fn change(change: Change) -> Option<Next> {
    Some(Next::Change(change))
}

fn mark(step: Step) -> Option<Next> {
    change(Change::Mark(step))
}

fn notice(kind: NoticeKind, message: impl Into<String>) -> Option<Next> {
    Some(Next::Notice(kind, message.into()))
}

impl Case<'_> {
    pub fn next(&self) -> Vec<Next> {
        let is_autoscaled = self.group.min_size < self.group.max_size;
        let is_ours = match self.slot.state {
            Some(SlotState::Building | SlotState::Leaving) => false,
            // The autoscaler removes these, and then tries another group.
            Some(SlotState::Failed) => {
                !is_autoscaled && self.has_passed(self.watch.step_since, self.timeouts.not_ready)
            }
            _ => true,
        };
        if !is_ours {
            return Vec::new();
        }
        let own = match &self.slot.server {
            Some(server) => self.with_server(server),
            None => self.without_server(),
        };
        self.former_nodes().filter_map(|node| self.for_former(node)).chain(own).collect()
    }

    fn node(&self) -> Option<&Node> {
        let name = self.slot.server.as_ref()?.node_name();
        self.nodes.iter().copied().find(|node| node.name == name)
    }

    /// A Node that names no server cannot be proven to have lost it.
    fn former_nodes(&self) -> impl Iterator<Item = &Node> {
        let own = self.slot.server.as_ref();
        self.nodes.iter().copied().filter(move |node| {
            node.server_id.is_some() && own.is_none_or(|server| server.node_name() != node.name)
        })
    }

    fn has_passed(&self, since: Instant, time: Duration) -> bool {
        self.now - since >= time
    }

    /// Nodes come back one by one after an outage, so its end restarts the timers.
    fn has_passed_calmly(&self, since: Instant, time: Duration) -> bool {
        let since = since.max(self.memory.outage_ended.unwrap_or(since));
        self.memory.outage.is_none() && self.has_passed(since, time)
    }

    /// Whether its node has had all the time that it gets in this step.
    fn is_overdue(&self) -> bool {
        let Watch { step, step_since, health, health_since, power_since, started, .. } =
            *self.watch;
        // In these steps nothing has been done to the server yet.
        let is_untouched = matches!(step, None | Some(Step::Rebooting | Step::Replacing(_)));
        let since = if is_untouched { health_since } else { health_since.max(step_since) };
        // A server that has just been rebooted, by anyone, gets its full time.
        let since = since.max(power_since).max(started.unwrap_or(since));
        let time = match (health, step) {
            (Health::Ready, _) => return false,
            (Health::NoNode, _) | (_, Some(Step::Refilling(_) | Step::Joining(_))) => {
                self.timeouts.join
            }
            (Health::NotReady, _) => self.timeouts.not_ready,
        };
        self.has_passed_calmly(since, time)
    }

    /// The pauses grow with the wait.
    fn is_time_to_ask(&self) -> bool {
        let pause = (self.now - self.watch.step_since) / 10;
        let pause = pause.clamp(Duration::from_secs(1), Duration::from_mins(1));
        self.watch.asked.is_none_or(|asked| self.has_passed(asked, pause))
    }

    /// Follows the cloud closely while a repair waits for it. A node that has just failed gets one
    /// look, which finds a stopped or deleted server before the next survey does.
    fn look(&self, power: Power) -> Option<Next> {
        let Watch { step, step_since, health, health_since, is_new, asked, .. } = *self.watch;
        let is_awaited = matches!(power, Power::Changing | Power::Deleting)
            && step.is_some_and(|step| step != Step::Stranded)
            && !self.has_passed(step_since, STOP_TIMEOUT);
        let has_just_failed = step.is_none()
            && health != Health::Ready
            && !is_new
            && asked.is_none_or(|asked| asked < health_since)
            && self.memory.outage.is_none();
        (has_just_failed || is_awaited && self.is_time_to_ask()).then_some(Next::Look)
    }

    fn with_server(&self, server: &Server) -> Option<Next> {
        let (power, step) = (Power::of(server, self.node()), self.watch.step);
        let is_well = power == Power::Running && self.watch.health == Health::Ready;
        if let Some(why) = reason_to_leave(server, self.node()) {
            return match step {
                None if self.watch.health == Health::Ready && power != Power::Off => None,
                None | Some(Step::Refilling(_) | Step::Stranded) => {
                    let name = server.node_name();
                    notice(NoticeKind::Skipped, format!("{name} is left alone: {why}"))
                }
                Some(_) => change(Change::Clear),
            };
        }
        let next = match (step, power) {
            (Some(Step::Stranded), _) => self.stranded(server, power, is_well),
            (_, Power::Deleting) => None,
            (Some(Step::Refilling(_)), Power::NeverRan) => change(Change::DeleteServer),
            (_, Power::NeverRan) => mark(Step::Refilling(self.attempt())),
            (Some(Step::Replacing(_)), Power::Off | Power::SoftDeleted) => {
                self.free_volumes(self.node(), || change(Change::DeleteServer))
            }
            (_, Power::SoftDeleted) => mark(Step::Replacing(Attempt::First)),
            (Some(Step::Refilling(attempt)), _) if self.watch.is_built => {
                mark(Step::Joining(attempt))
            }
            (Some(Step::Refilling(_)), Power::Running | Power::Changing) if !self.is_overdue() => {
                self.refill()
            }
            (None, _) if is_well => None,
            (Some(_), _) if is_well => change(Change::Clear),
            (Some(Step::GivenUp), _) => self.given_up(server),
            (Some(Step::Replacing(_)), _) => self.stop(power),
            (None | Some(Step::Rebooting), Power::Off) => mark(Step::Starting),
            (Some(_), Power::Off) if self.watch.started.is_none() => change(Change::Start),
            (Some(Step::Rebooting), Power::Changing) => mark(Step::Rebooted),
            (Some(Step::Rebooting), _) if self.watch.started.is_some() => mark(Step::Rebooted),
            _ if self.is_overdue() => self.escalate(server, power),
            _ => None,
        };
        next.or_else(|| self.look(power))
    }

    fn attempt(&self) -> Attempt {
        match self.watch.step {
            Some(Step::Replacing(it) | Step::Refilling(it) | Step::Joining(it)) => it,
            _ => Attempt::First,
        }
    }

    /// The next harsher step for a server whose node has not come back.
    fn escalate(&self, server: &Server, power: Power) -> Option<Next> {
        match (self.watch.step, self.watch.health) {
            (Some(Step::Refilling(Attempt::Last) | Step::Joining(Attempt::Last)), _) => {
                mark(Step::GivenUp)
            }
            (Some(Step::Refilling(_) | Step::Joining(_)), _) | (_, Health::NoNode) => {
                self.disturb(server, Step::Replacing(Attempt::Last))
            }
            (Some(Step::Rebooting), _) => change(Change::Reboot),
            (None | Some(Step::Starting), _) if power != Power::Off => {
                self.disturb(server, Step::Rebooting)
            }
            _ => self.disturb(server, Step::Replacing(Attempt::First)),
        }
    }

    /// Begins a step that ends the pods of a running server, if it is this one's turn.
    fn disturb(&self, server: &Server, step: Step) -> Option<Next> {
        let (name, group) = (server.node_name(), &self.slot.group);
        let wait = |why: String| notice(NoticeKind::Waiting, format!("{name} waits for {why}"));
        if step != Step::Rebooting && self.group.template.is_none() {
            return self.lacks_template();
        }
        match (self.given_up, self.busy) {
            (Some(cause), _) => self.halted_by(cause),
            (_, Some(busy)) if busy.name == self.slot.name => mark(step),
            (_, Some(busy)) => wait(format!("the repair of {}", busy.name)),
            _ if self.memory.repairs.is_pausing(group, self.timeouts.not_ready, self.now) => {
                wait(format!("the pause after the last repair in group {group}"))
            }
            _ => mark(step),
        }
    }

    fn stop(&self, power: Power) -> Option<Next> {
        // Only a stop that is under way, or that Nova has refused, can have taken too long.
        let since = self.watch.stop_asked.unwrap_or(self.watch.step_since);
        let is_tried = power == Power::Changing || self.watch.stop_asked.is_some();
        if is_tried && self.has_passed_calmly(since.max(self.watch.power_since), STOP_TIMEOUT) {
            return mark(Step::Stranded);
        }
        self.is_time_to_stop(power).then_some(Next::Change(Change::Stop))
    }

    fn is_time_to_stop(&self, power: Power) -> bool {
        power == Power::Running && self.is_overdue() && self.is_time_to_ask()
    }

    /// Only for a server that is off or gone: a running one would go on writing to them.
    fn free_volumes(&self, node: Option<&Node>, then: impl Fn() -> Option<Next>) -> Option<Next> {
        let Some(node) = node else { return then() };
        match self.memory.tainted.get(&node.name) {
            None => change(Change::Taint(node.name.clone())),
            Some(since)
                if node.volumes_attached > 0 && !self.has_passed(*since, DETACH_TIMEOUT) =>
            {
                None
            }
            Some(_) => then(),
        }
    }

    fn refill(&self) -> Option<Next> {
        let refusals = &self.memory.refusals;
        let is_pausing = refusals.is_pausing(&self.slot.name, self.timeouts.not_ready, self.now);
        let is_due = self.is_time_to_ask() && !(is_pausing && self.slot.server.is_none());
        is_due.then_some(Next::Change(Change::Refill))
    }

    fn stranded(&self, server: &Server, power: Power, is_well: bool) -> Option<Next> {
        let name = server.node_name();
        let message = match power {
            Power::Off | Power::SoftDeleted | Power::NeverRan => {
                return self.free_volumes(self.node(), || self.end_stranding());
            }
            // Its host may be back, while its node is not.
            _ if self.busy.is_none() && self.is_time_to_stop(power) => return change(Change::Stop),
            _ if is_well && self.size < self.group.max_size => return change(Change::Clear),
            _ if is_well => format!(
                "{name} is back, but its group is full; remove it with `kopstack delete instance \
                 {name} --shrink --yes`"
            ),
            _ => format!(
                "{name} does not stop, so its host is down or cut off. It keeps its volumes, since \
                 it may still write to them. Once the cloud's operator has switched the host off, \
                 delete the server"
            ),
        };
        notice(NoticeKind::Stranded, message)
    }

    fn end_stranding(&self) -> Option<Next> {
        match self.size < self.group.min_size {
            true => mark(Step::Replacing(Attempt::First)),
            false => change(Change::RemoveSlot),
        }
    }

    fn without_server(&self) -> Option<Next> {
        let is_unproven = |node: &Node| {
            !matches!(self.memory.answers.get(&node.name), Some(Answer::Gone | Answer::NodeDeleted))
        };
        if self.former_nodes().any(is_unproven) {
            return None;
        }
        match (self.watch.step, self.given_up) {
            // Removing the slot would delete the Node before its volumes are free.
            (Some(Step::Stranded), _) if self.former_nodes().next().is_some() => None,
            (Some(Step::Stranded), _) => self.end_stranding(),
            (Some(_), _) if !self.has_room || self.group.template.is_none() => {
                change(Change::Clear)
            }
            _ if !self.has_room => notice(
                NoticeKind::Skipped,
                "the slot stays empty, since its group is at its maximum without it; run `kopstack \
                 update cluster --yes`",
            ),
            _ if self.group.template.is_none() => self.lacks_template(),
            (_, Some(cause)) => self.halted_by(cause),
            (Some(Step::Refilling(_)), _) => self.refill(),
            _ => mark(Step::Refilling(self.attempt())),
        }
    }

    /// A Node outlives its server, and holds on to its pods and their volumes.
    fn for_former(&self, node: &Node) -> Option<Next> {
        let name = &node.name;
        if !node.may_repair {
            let message = format!("{name} is left alone: its Node has {REPAIR_ANNOTATION}=false");
            return notice(NoticeKind::Skipped, message);
        }
        match self.memory.answers.get(name) {
            Some(Answer::NodeDeleted) => None,
            Some(Answer::Gone) => {
                self.free_volumes(Some(node), || change(Change::DeleteNode(name.clone())))
            }
            Some(Answer::Exists(since)) if !self.has_passed(*since, self.timeouts.not_ready) => {
                let message = format!(
                    "{name} is left alone: its server exists, but is not in its slot; run `kopstack \
                     update cluster`"
                );
                notice(NoticeKind::Skipped, message)
            }
            _ => change(Change::AskForServerOf(name.clone())),
        }
    }

    fn given_up(&self, server: &Server) -> Option<Next> {
        let (name, group) = (server.node_name(), &self.slot.group);
        let message = format!(
            "repairs in group {group} have stopped, since neither {name} nor the server before it \
             joined. Read its console with `openstack console log show {}`, mend the cause, and \
             delete the server",
            server.id
        );
        notice(NoticeKind::Halted, message)
    }

    fn halted_by(&self, cause: &Slot) -> Option<Next> {
        let (group, cause) = (&self.slot.group, &cause.name);
        let message = format!("repairs in group {group} have stopped, since {cause} does not join");
        notice(NoticeKind::Halted, message)
    }

    fn lacks_template(&self) -> Option<Next> {
        let group = &self.slot.group;
        let message = format!(
            "no server can be made, since the cloud has retired the flavor or the image of group \
             {group}; choose another and run `kopstack update cluster --yes`"
        );
        notice(NoticeKind::Skipped, message)
    }
}
