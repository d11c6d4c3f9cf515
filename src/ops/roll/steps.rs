//! The plans that a roll applies.

use std::collections::BTreeSet;

use tokio::sync::{RwLockReadGuard, RwLockWriteGuard};

use super::Roll;
use super::ahead::PlanAhead;
use super::timing::Phase;
use crate::decide::{Decision, Intent, RollStep};
use crate::error::{Error, Result};
use crate::resources::Instance;
use crate::spec::SlotId;

/// Its holder alone plans and applies.
pub(super) type Turn<'t, 'a> = RwLockWriteGuard<'t, Option<PlanAhead<'a>>>;

impl<'a> Roll<'a> {
    /// Waits for the replacements that are under way, and records them.
    pub(super) async fn turn(&self) -> Result<Turn<'_, 'a>> {
        let mut turn = self.ahead.write().await;
        PlanAhead::end(&mut turn).await?;
        Ok(turn)
    }

    /// Deletes the drained server, and returns its successor.
    pub(super) async fn rebuild(&self, old: &Instance) -> Result<Instance> {
        let ahead = Box::pin(self.plan_for(old)).await?;
        self.plain.borrow_mut().retain(|it| it.slot != old.slot);
        match ahead {
            Some(ahead) => {
                if let Some(new) = self.timing.of(Phase::Rebuild, ahead.replace(old)).await? {
                    return Ok(new);
                }
            }
            None => self.rebuild_in_step(old).await?,
        }
        let mut instances = Box::pin(self.cluster.instances()).await?.into_iter();
        instances.find(|it| it.key == old.key && it.id != old.id).ok_or_else(|| {
            Error::new(format!("slot {} has no new server", old.slot))
                .hint("run the same command again")
        })
    }

    /// Plans while the server is being drained, so that its replacement need not wait for that.
    pub(super) async fn prepare(&self, old: &Instance) -> Result<()> {
        Box::pin(self.plan_covering(old)).await.map(drop)
    }

    /// `None` if the server takes a step of its own.
    async fn plan_for(&self, old: &Instance) -> Result<Option<RwLockReadGuard<'_, PlanAhead<'a>>>> {
        let Some(ahead) = self.plan_covering(old).await? else { return Ok(None) };
        Ok(self.timing.of(Phase::Planning, ahead.holds_for(old)).await?.then_some(ahead))
    }

    async fn plan_covering(
        &self,
        old: &Instance,
    ) -> Result<Option<RwLockReadGuard<'_, PlanAhead<'a>>>> {
        if self.plain.borrow().iter().all(|it| it.slot != old.slot) {
            return Ok(None);
        }
        let covers = |ahead: &&PlanAhead<'_>| ahead.covers(&old.slot);
        let mut shared = self.ahead.read().await;
        if shared.as_ref().filter(covers).is_none() {
            drop(shared);
            let mut turn = self.ahead.write().await;
            if turn.as_ref().filter(covers).is_none() {
                self.timing.of(Phase::Planning, self.plan_ahead(old, &mut turn)).await?;
            }
            shared = turn.downgrade();
        }
        Ok(RwLockReadGuard::try_map(shared, |it| it.as_ref().filter(covers)).ok())
    }

    /// For `first`, the workers that come next, and the next ones of each group that is under way.
    async fn plan_ahead(&self, first: &Instance, turn: &mut Turn<'_, 'a>) -> Result<()> {
        let size = PlanAhead::size_after(turn.as_ref());
        PlanAhead::end(turn).await?;
        let (slots, replace) = {
            let (plain, journal) = (self.plain.borrow(), self.journal.borrow());
            let groups = BTreeSet::from_iter(journal.begun.keys().map(|slot| &slot.group));
            let of = |group| plain.iter().filter(move |it| it.slot.group == group).take(size);
            let next = groups.into_iter().cloned().flat_map(of).chain(plain.iter().take(size));
            next.chain([first]).map(|it| (it.slot.clone(), it.id.clone())).unzip()
        };
        let (_, decision) = Box::pin(self.cluster.examine(&self.intent(slots, replace))).await?;
        **turn = PlanAhead::begin(self.cluster, self.lock, decision).await?;
        Ok(())
    }

    /// Servers that are drained at about the same time share a step.
    async fn rebuild_in_step(&self, old: &Instance) -> Result<()> {
        self.drained.borrow_mut().insert(old.slot.clone(), old.id.clone());
        let turn = self.turn().await?;
        let (slots, ids): (BTreeSet<_>, _) = self.drained.take().into_iter().unzip();
        if !slots.is_empty() {
            self.step(&turn, (slots, ids), Phase::Rebuild).await?;
        }
        Ok(())
    }

    /// An update that leaves the roll where it is.
    pub(super) async fn plan(&self) -> Result<Decision> {
        let intent = Intent::update_during(self.journal.borrow().clone());
        Ok(self.timing.of(Phase::Planning, self.cluster.examine(&intent)).await?.1)
    }

    /// Brings the balancer and the add-ons in line, and no slot. Says whether anything changed.
    pub(super) async fn align_shared(&self) -> Result<bool> {
        self.step(&self.turn().await?, Default::default(), Phase::Shared).await
    }

    /// Brings these slots, the balancer and the add-ons in line, and replaces the servers with
    /// these ids. Says whether anything changed.
    pub(super) async fn step(
        &self,
        _turn: &Turn<'_, 'a>,
        (slots, replace): (BTreeSet<SlotId>, BTreeSet<String>),
        phase: Phase,
    ) -> Result<bool> {
        let intent = self.intent(slots, replace);
        let decision = self.timing.of(Phase::Planning, self.cluster.plan(&intent)).await?;
        self.timing.of(phase, self.cluster.act(&decision, self.lock)).await?;
        Ok(!decision.plan.tasks.is_empty())
    }

    fn intent(&self, slots: BTreeSet<SlotId>, replace: BTreeSet<String>) -> Intent {
        let (journal, shown) = (self.journal.borrow().clone(), Some(self.shown.borrow().clone()));
        Intent::RollStep { journal, step: RollStep { slots, replace, cloud_only: false, shown } }
    }
}
