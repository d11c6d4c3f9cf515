//! Replacing servers. The journal is written before each step that the cloud would not show.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use tokio::sync::{Mutex, RwLock, Semaphore};

use super::ahead::PlanAhead;
use super::timing::{Phase, Timing};
use super::{Confirm, Ending};
use crate::decide::{
    GroupRoll, Intent, Journal, Outline, Replacement, RollRequest, RollStep, Selection,
    has_one_control_plane,
};
use crate::engine::Key;
use crate::error::Result;
use crate::ops::api::Kubernetes;
use crate::ops::{ClusterHandle, Event, RollOptions};
use crate::resources::{Balancer, Instance, Settings};
use crate::spec::{Group, Members, Role, SlotId};
use crate::store::Lock;

/// Its other methods are in `steps` and `surge`.
pub struct Roll<'a> {
    pub(super) cluster: &'a ClusterHandle<'a>,
    pub(super) lock: &'a Lock,
    /// Absent with `--cloudonly`.
    pub(super) api: Option<&'a Kubernetes<'a>>,
    pub(super) options: RollOptions,
    groups: Vec<Group>,
    /// As the roll found them.
    members: RefCell<Members>,
    pub(super) journal: RefCell<Journal>,
    /// The journal as the store has it.
    stored: Mutex<Journal>,
    /// Shared by the workers that it replaces. Any other plan is made and applied by one holder.
    pub(super) ahead: RwLock<Option<PlanAhead<'a>>>,
    /// The workers that may yet be planned ahead, in the order of the roll.
    pub(super) plain: RefCell<Vec<Instance>>,
    /// One permit for each server that may be replaced at a time.
    permits: Semaphore,
    /// The drained servers that wait for a step, by slot.
    pub(super) drained: RefCell<BTreeMap<SlotId, String>>,
    /// The slots that were down before the roll came to them.
    down: RefCell<BTreeSet<SlotId>>,
    /// What the steps may change.
    pub(super) shown: RefCell<HashSet<Key>>,
    pub(super) timing: Timing,
}

impl<'a> Roll<'a> {
    pub fn new(
        cluster: &'a ClusterHandle<'a>,
        lock: &'a Lock,
        api: Option<&'a Kubernetes<'a>>,
        options: RollOptions,
        journal: Journal,
    ) -> Result<Self> {
        let groups = cluster.stored.manifests.resolve()?.groups;
        let (stored, journal) = (Mutex::new(journal.clone()), RefCell::new(journal));
        let (members, ahead, plain, drained, down, shown) = Default::default();
        let permits = Semaphore::new(options.parallel_workers.unwrap_or(Semaphore::MAX_PERMITS));
        Ok(Self {
            cluster,
            lock,
            api,
            options,
            groups,
            members,
            journal,
            stored,
            ahead,
            plain,
            permits,
            drained,
            down,
            shown,
            timing: Timing::begin(),
        })
    }

    /// `shown` is what the preview of a longer operation named. Without it, the roll shows its own.
    pub async fn run(
        &self,
        selection: &Selection,
        shown: Option<&HashSet<Key>>,
        confirm: Option<Confirm<'_>>,
    ) -> Result<Ending> {
        let is_resumed = *self.journal.borrow() != Journal::default();
        self.resume(selection, shown).await?;
        let outline = self.outline(selection, shown, is_resumed);
        let outline = self.timing.of(Phase::Planning, outline).await?;
        if shown.is_none() {
            (self.cluster.operator.report)(Event::Rolling(&outline));
        }
        self.shown.replace(shown.cloned().unwrap_or_else(|| outline.shown()));
        let plan = &outline.roll;
        for name in &plan.unshown {
            let warning = format!("{name} has become due since the preview, and stays for now");
            self.cluster.operator.warn(warning);
        }
        if !outline.has_work() {
            return Ok(Ending::NothingToDo);
        }
        let down = plan.due().filter(|due| due.is_down);
        self.down.replace(down.map(|due| due.instance.slot.clone()).collect());
        self.plain.replace(outline.plain_workers().cloned().collect());
        self.note(|_| {}).await?;
        // A longer operation may have shown more than the roll alone would change.
        let shares = shown.is_some() || !outline.only_changes_workers();
        let outcome = Box::pin(self.roll_groups(&outline, shares, confirm)).await;
        if !matches!(outcome, Ok(Ending::Finished)) {
            // What has been done is recorded even if the roll ends here.
            let recorded = self.turn().and_then(|_| self.note(|_| {})).await;
            return outcome.and_then(|ending| recorded.map(|()| ending));
        }
        self.finish(shares).await?;
        self.timing.summary().inspect(|line| self.cluster.operator.status(line));
        outcome
    }

    /// With `shares`, the balancer or the add-ons may have to follow.
    async fn roll_groups(
        &self,
        outline: &Outline,
        shares: bool,
        confirm: Option<Confirm<'_>>,
    ) -> Result<Ending> {
        let rolls = Vec::from_iter(outline.roll.groups.iter().filter(|roll| !roll.due.is_empty()));
        let first_with_nodes = rolls.iter().position(|it| it.group.role != Role::Bastion);
        let first_with_workers = rolls.iter().position(|it| it.group.role == Role::Node);
        let replaced = rolls.iter().filter(|roll| !roll.is_left);
        self.timing.expect(replaced.map(|roll| roll.due.len() as u32).sum());
        for (at, roll) in rolls.iter().enumerate() {
            // Add-ons move after the control planes, and before the workers.
            let has_moved = shares && Some(at) == first_with_workers && self.align_shared().await?;
            if Some(at) == first_with_nodes || has_moved {
                self.validate(roll.group.role).await?;
            }
            let at_once = self.options.parallel_workers.filter(|_| roll.group.role == Role::Node);
            if at_once.is_some() {
                let roll = |it| self.roll_group(it, &outline.surge, None).map_ok(drop);
                let workers = stream::iter(rolls.iter().copied().skip(at)).map(Ok);
                workers.try_for_each_concurrent(at_once, roll).await?;
                break;
            }
            if !self.roll_group(roll, &outline.surge, confirm).await? {
                return Ok(Ending::Declined);
            }
        }
        Ok(Ending::Finished)
    }

    async fn outline(
        &self,
        selection: &Selection,
        shown: Option<&HashSet<Key>>,
        is_resumed: bool,
    ) -> Result<Outline> {
        let mut journal = self.journal.borrow().clone();
        let (snapshot, update) = super::survey(self.cluster, &mut journal, selection).await?;
        self.journal.replace(journal.clone());
        self.members.replace(update.members());
        let nodes = match self.api {
            Some(api) => Some(api.reach().await?),
            None => None,
        };
        let (journal, nodes, cloud_only) = (&journal, nodes.as_deref(), self.api.is_none());
        let request = RollRequest { selection, journal, nodes, cloud_only, shown };
        Outline::of_roll(snapshot, &update, (request, is_resumed), self.cluster.operator.now())
    }

    /// Fills the slots that an earlier run emptied, which may be what the API is waiting for. A slot
    /// whose server, old or new, is outdated is left to the roll.
    async fn resume(&self, selection: &Selection, shown: Option<&HashSet<Key>>) -> Result<()> {
        let begun = self.journal.borrow().begun.clone();
        if begun.is_empty() {
            return Ok(());
        }
        let (cluster, journal) = (self.cluster, self.journal.borrow().clone());
        let (slots, shown) = (begun.keys().cloned().collect(), shown.cloned());
        let step = RollStep { slots, shown, ..RollStep::default() };
        let decision = &cluster.plan(&Intent::RollStep { journal, step }).await?;
        let cloud = cluster.cloud().await?;
        (cluster.operator.report)(Event::Updating { cluster, cloud, decision });
        cluster.act(decision, self.lock).await?;
        // Putting the new servers into service is the rest of what the earlier run showed.
        let listers = [Key::of::<Balancer>(Balancer::NAME), Key::of::<Settings>(Settings::NAME)];
        self.shown.replace(listers.into());
        let update = self.plan().await?;
        let (instances, members) = (update.instances(), update.members());
        for (slot, old) in begun {
            let now = instances.iter().find(|instance| instance.slot == slot);
            match now.filter(|now| members.contains(&now.slot)) {
                Some(now) if now.id == old || selection.names(now) => {}
                Some(now) if update.is_outdated(now) && selection.instance.is_none() => {}
                Some(new) => self.await_ready(new).await?,
                None => self.note(|journal| _ = journal.begun.remove(&slot)).await?,
            }
        }
        Ok(())
    }

    /// `false` if the user declined to go on.
    async fn roll_group(
        &self,
        roll @ GroupRoll { group, due, .. }: &GroupRoll,
        surge: &BTreeSet<SlotId>,
        confirm: Option<Confirm<'_>>,
    ) -> Result<bool> {
        if let Some(api) = self.api.filter(|_| group.role == Role::Node) {
            for due in due {
                api.taint(&due.instance).await?;
            }
        }
        if roll.is_left {
            self.cluster.operator.status(format_args!(
                "Leaving group {}: its drainAndTerminate is false",
                group.name
            ));
            return Ok(true);
        }
        let pace = roll.pace(self.api.is_none());
        let extra = surge.iter().filter(|slot| pace.surge > 0 && *slot.group == *group.name);
        self.add_surge(group, extra.cloned().collect()).await?;

        match confirm {
            None => {
                let all = stream::iter(due).map(Ok);
                all.try_for_each_concurrent(pace.at_once(), |due| self.replace(due)).await?;
            }
            Some(confirm) => {
                for due in due {
                    self.replace(due).await?;
                    if !confirm(due.instance.name.clone()).await? {
                        return Ok(false);
                    }
                }
            }
        }
        self.remove_surge(group).await.map(|()| true)
    }

    async fn replace(
        &self,
        Replacement { instance: old, is_down, .. }: &Replacement,
    ) -> Result<()> {
        let (slot, timeout, timing) = (&old.slot, self.options.gates.timeout, &self.timing);
        let _permit = self.permits.acquire().await;
        self.cluster.operator.status(format_args!("Replacing {}", old.name));
        let has_peers = old.role == Role::ControlPlane && !has_one_control_plane(&self.groups);
        let peers = self.api.filter(|_| has_peers);
        if let Some(api) = peers {
            timing.of(Phase::Etcd, api.await_quorum_without(old, timeout)).await?;
        }
        self.note(|journal| _ = journal.begun.insert(slot.clone(), old.id.clone())).await?;
        if has_peers {
            self.align_shared().await?;
        }
        if let Some(api) = self.api.filter(|_| old.role != Role::Bastion) {
            let drain = timing.of(Phase::Drain, api.drain(old, self.options.drain));
            // Neither is cut short by the other's failure.
            let (drained, planned) = futures::join!(drain, self.prepare(old));
            drained.and(planned)?;
        }
        if let Some(api) = peers {
            // A drain can take long enough for another to fail.
            timing.of(Phase::Etcd, api.await_quorum_without(old, timeout)).await?;
            if !is_down {
                timing.of(Phase::Etcd, api.stand_down(old)).await?;
            }
        }
        self.await_ready(&Box::pin(self.rebuild(old)).await?).await?;
        timing.of(Phase::Pause, tokio::time::sleep(self.options.interval(old.role))).await;
        self.validate(old.role).await?;
        timing.advance().inspect(|line| self.cluster.operator.status(line));
        Ok(())
    }

    /// Waits for a new server to work, and puts it into service.
    async fn await_ready(&self, new: &Instance) -> Result<()> {
        let (slot, timeout) = (&new.slot, self.options.gates.timeout);
        if let Some(api) = self.api {
            match new.role {
                Role::Bastion => api.disconnect(),
                _ => self.timing.of(Phase::Boot, api.await_node(new, timeout)).await?,
            }
            if new.role == Role::ControlPlane {
                self.timing.of(Phase::Etcd, api.await_report(new, timeout)).await?;
            }
        }
        self.down.borrow_mut().remove(slot);
        self.journal.borrow_mut().begun.remove(slot);
        if new.role == Role::ControlPlane {
            self.align_shared().await?;
        }
        self.cluster.operator.status(format_args!("{} is in service", new.name));
        // A worker that still counts as begun costs the next run one look, so that can wait.
        if new.role == Role::Node { Ok(()) } else { self.note(|_| {}).await }
    }

    async fn validate(&self, role: Role) -> Result<()> {
        let Some(api) = self.api.filter(|_| role != Role::Bastion) else { return Ok(()) };
        // Extra servers are waited for when their group's turn comes.
        let excused = || {
            let journal = self.journal.borrow();
            let extra = journal.extra_slots(&self.groups).into_iter();
            extra.chain(journal.begun.keys().cloned()).chain(self.down.borrow().clone()).collect()
        };
        let known = &self.members.borrow().clone();
        let (gates, pause) = (self.options.gates, self.options.interval(role));
        self.timing
            .of(Phase::Validation, api.await_health(excused, Some(known), gates, pause))
            .await
    }

    /// Also tidies up after an earlier run whose last server this one did not have to replace.
    async fn finish(&self, shares: bool) -> Result<()> {
        for group in &self.groups {
            self.remove_surge(group).await?;
        }
        drop(self.turn().await?);
        if shares {
            self.align_shared().await?;
        }
        let left = self.cluster.instances().await?;
        self.note(|Journal { requested, forced, surge, surge_slots, revision, named, .. }| {
            (*revision, *named) = (None, None);
            requested.retain(|id, _| left.iter().any(|it| it.id == *id));
            let is_waiting = |it: &Instance| requested.contains_key(&it.id);
            forced.retain(|group| left.iter().any(|it| it.group == *group && is_waiting(it)));
            surge.clear();
            surge_slots.clear();
        })
        .await
    }

    /// Changes the journal, and stores it if it differs from the store's.
    pub(super) async fn note(&self, change: impl FnOnce(&mut Journal)) -> Result<()> {
        let mut stored = self.stored.lock().await;
        change(&mut self.journal.borrow_mut());
        let journal = self.journal.borrow().clone();
        if journal != *stored {
            self.cluster.store.write(self.lock, &journal).await?;
            *stored = journal;
        }
        Ok(())
    }
}
