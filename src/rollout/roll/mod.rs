//! Replacing servers. The journal is written before each step that the cloud would not show.

mod surge;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use futures::future::LocalBoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;

use super::agenda::{Due, Share};
use super::pace::Pace;
use super::{Agenda, Journal, Kubernetes, Options, Selection, Site, tell};
use crate::cluster::{Instance, Scope, Update};
use crate::error::{Error, Result};
use crate::spec::{Amount, Group, Role};
use crate::store::Lock;

#[derive(PartialEq)]
pub enum Ending {
    NothingToDo,
    Finished,
    /// The user said no to the next server.
    Declined,
}

/// Asks whether to go on, after the server with this name has been replaced.
pub type Confirm<'a> = &'a dyn Fn(String) -> LocalBoxFuture<'a, Result<bool>>;

pub struct Roll<'a> {
    site: Site<'a>,
    lock: &'a Lock,
    /// Absent with `--cloudonly`.
    api: Option<&'a Kubernetes<'a>>,
    options: Options,
    groups: Vec<Group>,
    journal: RefCell<Journal>,
    /// The journal as the store has it. Whoever holds this may also apply a plan.
    turn: Mutex<Journal>,
    /// The drained servers that wait for that turn, by slot.
    drained: RefCell<BTreeMap<String, String>>,
    /// The slots that were down before the roll came to them.
    down: RefCell<BTreeSet<String>>,
}

impl<'a> Roll<'a> {
    pub fn new(
        site: Site<'a>,
        lock: &'a Lock,
        api: Option<&'a Kubernetes<'a>>,
        options: Options,
        journal: Journal,
    ) -> Result<Self> {
        let groups = site.stored.manifests.resolve()?.groups;
        let (turn, journal) = (Mutex::new(journal.clone()), RefCell::new(journal));
        let (drained, down) = Default::default();
        Ok(Self { site, lock, api, options, groups, journal, turn, drained, down })
    }

    /// `show` is given the agenda before its first server is touched.
    pub async fn run(
        &self,
        selection: &Selection,
        show: impl FnOnce(&Agenda),
        confirm: Option<Confirm<'_>>,
    ) -> Result<Ending> {
        let resumed = *self.journal.borrow() != Journal::default();
        self.resume().await?;
        let agenda = self.agenda(selection).await?;
        show(&agenda);
        if agenda.due().next().is_none() && !resumed {
            return Ok(Ending::NothingToDo);
        }
        let down = agenda.due().filter(|due| due.is_down);
        self.down.replace(down.map(|due| due.instance.key.name.clone()).collect());
        self.note(|_| {}).await?;

        let shares = Vec::from_iter(agenda.shares.iter().filter(|share| !share.due.is_empty()));
        let first_with_nodes = shares.iter().position(|it| it.group.role != Role::Bastion);
        let first_with_workers = shares.iter().position(|it| it.group.role == Role::Node);
        for (at, share) in shares.into_iter().enumerate() {
            // Add-ons move after the control planes, and before the workers.
            let has_moved = Some(at) == first_with_workers && self.align_shared().await?;
            if Some(at) == first_with_nodes || has_moved {
                self.validate(share.group.role).await?;
            }
            if !self.roll_group(share, selection, confirm).await? {
                return Ok(Ending::Declined);
            }
        }
        self.finish().await?;
        Ok(Ending::Finished)
    }

    async fn agenda(&self, selection: &Selection) -> Result<Agenda> {
        let update = self.plan().await?;
        update.require_applied()?;
        let instances = update.instances();
        selection.condemn(
            &self.site.stored.manifests,
            &instances,
            &mut self.journal.borrow_mut(),
        )?;
        let nodes = match self.api {
            Some(api) => Some(api.reach().await?),
            None => None,
        };
        Agenda::new(&self.groups, &update, nodes.as_deref(), &self.journal.borrow(), selection)
    }

    /// Fills the slots that an earlier run emptied, which may be what the API is waiting for. A slot
    /// whose server, old or new, is outdated is left to the agenda.
    async fn resume(&self) -> Result<()> {
        let begun = self.journal.borrow().begun.clone();
        if begun.is_empty() {
            return Ok(());
        }
        self.step(begun.keys().cloned().collect(), BTreeSet::new()).await?;
        let update = self.plan().await?;
        let instances = update.instances();
        for (slot, old) in begun {
            let now = instances.iter().find(|instance| instance.key.name == slot);
            let is_wanted = |it: &&Instance| {
                self.groups
                    .iter()
                    .any(|group| group.name == it.group && it.number() <= group.min_size)
            };
            match now.filter(is_wanted) {
                Some(now) if now.id == old || update.is_outdated(now) => {}
                Some(new) => self.welcome(new).await?,
                None => self.note(|journal| _ = journal.begun.remove(&slot)).await?,
            }
        }
        Ok(())
    }

    /// `false` if the user declined to go on.
    async fn roll_group(
        &self,
        Share { group, due, .. }: &Share,
        selection: &Selection,
        confirm: Option<Confirm<'_>>,
    ) -> Result<bool> {
        if let Some(api) = self.api.filter(|_| group.role == Role::Node) {
            for due in due {
                api.discourage(&due.instance).await?;
            }
        }
        if group.rolling_update.drain_and_terminate == Some(false) && selection.instance.is_none() {
            tell(format_args!("Leaving group {}: its drainAndTerminate is false", group.name));
            return Ok(true);
        }
        let mut group = group.clone();
        let own_surge = &mut group.rolling_update.max_surge;
        *own_surge = selection.surge.map(Amount::Count).or(*own_surge);
        let pace = Pace::of(&group, due.len(), self.api.is_some());
        self.surge(&group, pace.surge).await?;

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
        self.ebb(&group).await.map(|()| true)
    }

    async fn replace(&self, Due { instance: old, is_down, .. }: &Due) -> Result<()> {
        let (slot, timeout) = (&old.key.name, self.options.gates.timeout);
        tell(format_args!("Replacing {}", old.name));
        let has_peers = old.role == Role::ControlPlane
            && self.groups.iter().any(|it| it.role == old.role && it.name != old.group);
        let peers = self.api.filter(|_| has_peers);
        if let Some(api) = peers {
            api.await_quorum_without(old, timeout).await?;
        }
        self.note(|journal| _ = journal.begun.insert(slot.clone(), old.id.clone())).await?;
        if has_peers {
            self.align_shared().await?;
        }
        if let Some(api) = self.api.filter(|_| old.role != Role::Bastion) {
            api.drain(old, self.options.drain).await?;
        }
        if let Some(api) = peers {
            // A drain can take long enough for another to fail.
            api.await_quorum_without(old, timeout).await?;
            if !is_down {
                api.stand_down(old).await?;
            }
        }
        self.rebuild(old).await?;
        let instances = self.site.instances().await?;
        let new = instances.iter().find(|it| it.key == old.key && it.id != old.id);
        let new = new.ok_or_else(|| {
            Error::new(format!("slot {slot} has no new server")).hint("run the same command again")
        })?;
        self.welcome(new).await?;
        tokio::time::sleep(self.options.interval(old.role)).await;
        self.validate(old.role).await
    }

    /// Servers that are drained at about the same time share one plan.
    async fn rebuild(&self, old: &Instance) -> Result<()> {
        self.drained.borrow_mut().insert(old.key.name.clone(), old.id.clone());
        let _turn = self.turn.lock().await;
        let (slots, ids): (BTreeSet<_>, _) = self.drained.take().into_iter().unzip();
        if slots.is_empty() { Ok(()) } else { self.step(slots, ids).await.map(drop) }
    }

    /// Waits for a new server to work, and puts it into service.
    async fn welcome(&self, new: &Instance) -> Result<()> {
        let (slot, timeout) = (&new.key.name, self.options.gates.timeout);
        match (self.api, new.role) {
            (None, _) => {}
            (Some(api), Role::Bastion) => api.hang_up(),
            (Some(api), Role::Node) => api.await_node(new, timeout).await?,
            (Some(api), Role::ControlPlane) => {
                api.await_node(new, timeout).await?;
                api.await_report(new, timeout).await?;
            }
        }
        self.down.borrow_mut().remove(slot);
        self.journal.borrow_mut().begun.remove(slot);
        if new.role == Role::ControlPlane {
            self.align_shared().await?;
        }
        tell(format_args!("{} is in service", new.name));
        self.note(|_| {}).await
    }

    async fn validate(&self, role: Role) -> Result<()> {
        let Some(api) = self.api.filter(|_| role != Role::Bastion) else { return Ok(()) };
        // Extra servers are waited for when their group's turn comes.
        let excused = || {
            let Journal { begun, surge, .. } = &*self.journal.borrow();
            let extra = self
                .groups
                .iter()
                .filter_map(|it| Some(Self::surge_slots(it, *surge.get(&it.name)?)));
            extra.flatten().chain(begun.keys().cloned()).chain(self.down.borrow().clone()).collect()
        };
        api.await_health(excused, self.options.gates, self.options.interval(role)).await
    }

    /// Also tidies up after an earlier run whose last server this one did not have to replace.
    async fn finish(&self) -> Result<()> {
        for group in &self.groups {
            self.ebb(group).await?;
        }
        self.align_shared().await?;
        let left = self.site.instances().await?;
        self.note(|Journal { condemned, forced, surge, .. }| {
            condemned.retain(|id, _| left.iter().any(|it| it.id == *id));
            let is_waiting = |it: &Instance| condemned.contains_key(&it.id);
            forced.retain(|group| left.iter().any(|it| it.group == *group && is_waiting(it)));
            surge.clear();
        })
        .await
    }

    /// An update that leaves the roll where it is.
    async fn plan(&self) -> Result<Update> {
        let scope = self.journal.borrow().scope();
        self.site.plan(&scope).await
    }

    /// Brings the balancer and the add-ons in line, and no slot. Says whether anything changed.
    async fn align_shared(&self) -> Result<bool> {
        self.step(BTreeSet::new(), BTreeSet::new()).await
    }

    /// Brings these slots, the balancer and the add-ons in line. Says whether anything changed.
    async fn step(&self, slots: BTreeSet<String>, replace: BTreeSet<String>) -> Result<bool> {
        let scope = Scope { slots: Some(slots), replace, ..self.journal.borrow().scope() };
        let update = self.site.plan(&scope).await?;
        update.require_applied()?;
        self.site.apply(&update, self.lock).await.map(|()| !update.plan.tasks.is_empty())
    }

    /// Changes the journal, and stores it if it differs from the store's.
    async fn note(&self, change: impl FnOnce(&mut Journal)) -> Result<()> {
        let mut stored = self.turn.lock().await;
        change(&mut self.journal.borrow_mut());
        let journal = self.journal.borrow().clone();
        if journal != *stored {
            self.site.store.write(self.lock, &journal).await?;
            *stored = journal;
        }
        Ok(())
    }
}
