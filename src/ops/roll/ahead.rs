//! One plan for the next workers of a roll. Reading the whole cluster for each of them would make
//! a roll's cost grow with the square of its size.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use crate::decide::{Decision, RollStep};
use crate::engine::{Context, Key, Task};
use crate::error::Result;
use crate::openstack::{Identified, neutron};
use crate::ops::{ClusterHandle, act};
use crate::resources::{Instance, Launched, Port};
use crate::spec::SlotId;
use crate::store::Lock;

/// The lock keeps the spec still, but an image or a flavor can be withdrawn meanwhile.
const LIFETIME: Duration = Duration::from_mins(5);
const FEWEST_WORKERS: usize = 10;

pub struct PlanAhead<'a> {
    cluster: &'a ClusterHandle<'a>,
    decision: Decision,
    context: Context<'a>,
    made: Instant,
    /// The tasks of the workers whose turn has not come.
    waiting: RefCell<BTreeMap<SlotId, [Task; 2]>>,
    started: Cell<usize>,
    done: RefCell<HashSet<Key>>,
}

impl<'a> PlanAhead<'a> {
    /// `None` if the decision replaces no worker by itself.
    pub async fn begin(
        cluster: &'a ClusterHandle<'a>,
        lock: &'a Lock,
        decision: Decision,
    ) -> Result<Option<Self>> {
        let waiting = RollStep::independent(&decision.plan);
        let is_of_use = decision.refusals.is_empty() && !waiting.is_empty();
        let Some(target) = decision.target.as_ref().filter(|_| is_of_use) else { return Ok(None) };
        let (state, known) = (Some((&cluster.store, lock)), decision.plan.known.clone());
        let context = Context::new(cluster.cloud().await?, &cluster.owner, state, known);
        Box::pin(cluster.record(lock, true)).await?;
        Box::pin(act::begin(target, &context)).await?;
        let (made, waiting, (started, done)) = (Instant::now(), waiting.into(), Default::default());
        Ok(Some(Self { cluster, decision, context, made, waiting, started, done }))
    }

    /// How many workers the plan after `last` should cover. That follows the roll's pace.
    pub fn size_after(last: Option<&Self>) -> usize {
        last.map_or(0, |it| it.started.get() * 2).max(FEWEST_WORKERS)
    }

    pub fn covers(&self, slot: &SlotId) -> bool {
        self.made.elapsed() < LIFETIME && self.waiting.borrow().contains_key(slot)
    }

    /// Whether the slot's port is as the plan found it. The cluster marks the port of a worker
    /// before it removes or repairs that.
    pub async fn holds_for(&self, old: &Instance) -> Result<bool> {
        let mut own = self.decision.observed.iter().filter(|it| it.key.name == old.key.name);
        let Some(planned) = own.find_map(|it| it.details::<Port>()) else { return Ok(false) };
        let now = neutron::Port::show(self.context.cloud, &planned.port.id).await?;
        Ok(now
            .is_some_and(|it| it.device_id == old.id && it.description == planned.port.description))
    }

    /// Returns the new server, unless that had to be looked up after a lost reply.
    pub async fn replace(&self, old: &Instance) -> Result<Option<Instance>> {
        let Some(tasks) = self.waiting.borrow_mut().remove(&old.slot) else { return Ok(None) };
        self.started.update(|count| count + 1);
        act::run(self.cluster.operator, &tasks, &self.context).await?;
        self.done.borrow_mut().insert(old.key.clone());
        let new = |id: String| {
            let name = self.context.shared::<Launched>().0.borrow_mut().remove(&id)?;
            Some(Instance { id, node: name.clone(), name, state: "ACTIVE".into(), ..old.clone() })
        };
        Ok(self.context.id_of(&old.key).and_then(new))
    }

    /// Records the new servers. After a replacement that failed halfway, the store goes on saying
    /// that it may not know them all.
    pub async fn end(last: &mut Option<Self>) -> Result<()> {
        let Some(Self { cluster, decision, context, started, done, .. }) = last.take() else {
            return Ok(());
        };
        let done = done.into_inner();
        cluster.sightings.note_deleted(decision.plan.deleted().filter(|it| done.contains(&it.key)));
        if let Some(target) = decision.target.as_ref().filter(|_| done.len() == started.get()) {
            Box::pin(act::end(&decision, target, &context, |key| done.contains(key))).await?;
        }
        Ok(())
    }
}
