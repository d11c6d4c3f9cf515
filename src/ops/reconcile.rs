//! An update, a roll, and the removal of what only the old servers needed, under one preview.

use super::api::{ApiRoute, Kubernetes};
use super::roll::{self, Roll};
use super::{ClusterHandle, RollOptions, surplus};
use crate::decide::{Decision, Filter, Intent, Journal, Outline, RollRequest, Selection};
use crate::engine::{Key, Resource};
use crate::error::{Error, Result};
use crate::resources::Settings;
use crate::spec::Role;
use crate::store::Lock;

pub struct Reconciliation {
    pub update: Decision,
    /// What follows the update.
    pub outline: Outline,
    journal: Journal,
}

impl Reconciliation {
    pub fn has_work(&self) -> bool {
        self.update.has_work() || self.outline.has_work()
    }
}

/// Without a `route`, Kubernetes is left out.
pub async fn plan(
    cluster: &ClusterHandle<'_>,
    route: Option<&ApiRoute>,
    adds_balancer: bool,
) -> Result<Reconciliation> {
    let journal: Journal = cluster.store.read().await?.unwrap_or_default();
    // Surplus servers carry pods until the roll is over.
    let intent =
        Intent::UpdateDuringRoll { journal: journal.clone(), cloud_only: false, adds_balancer };
    let (snapshot, mut update) = cluster.examine(&intent).await?;
    Error::all(update.refusals.clone())?;
    let nodes = roll::nodes_for_preview(cluster, &update, route).await?;
    let request = RollRequest {
        selection: &Selection::default(),
        journal: &journal,
        nodes: nodes.as_deref(),
        cloud_only: route.is_none(),
        shown: None,
    };
    let outline = Outline::after_update(snapshot, &mut update, request, cluster.operator.now())?;
    Ok(Reconciliation { update, outline, journal })
}

/// `approve` is shown the plan before anything is changed, and may refuse it. Says whether there
/// was anything to do.
pub async fn run(
    cluster: &ClusterHandle<'_>,
    route: Option<&ApiRoute>,
    (options, adds_balancer): (RollOptions, bool),
    approve: impl AsyncFnOnce(&ClusterHandle<'_>, &Reconciliation) -> Result<()>,
) -> Result<bool> {
    cluster.login().await?;
    let work = async |cluster: &ClusterHandle<'_>, lock: &Lock| {
        let planned = Box::pin(plan(cluster, route, adds_balancer)).await?;
        approve(cluster, &planned).await?;
        let has_work = planned.has_work();
        let Reconciliation { update, outline, journal } = planned;
        cluster.act(&update, lock).await?;
        let api = route.map(|route| Kubernetes::new(cluster, route));
        if let Some(api) = api.as_ref().filter(|_| touches_control_plane(&update)) {
            api.await_answer(options.gates.timeout).await?;
        }
        let mut shown = outline.shown();
        let roll = Roll::new(cluster, lock, api.as_ref(), options, journal)?;
        Box::pin(roll.run(&Selection::default(), Some(&shown), None)).await?;

        shown.extend(update.plan.after_drain().cloned());
        // The preview has said that they get the state key once the control planes have it.
        let sealing = cluster.store.sealing();
        let settings = Key { kind: Settings::KIND, name: Settings::NAME.into() };
        shown.extend((sealing.key != sealing.settings_key).then_some(settings));
        let filter = Filter { cloud_only: api.is_none(), ..Filter::default() };
        let intent = &Intent::Update(filter).only(shown);
        let last = cluster.carry_out(intent, lock).await?;
        if let Some(api) = &api {
            surplus::drain_and_delete(api, lock, (intent, &last), &options).await?;
            let known = &update.members();
            api.await_health(Default::default, Some(known), options.gates, options.node_interval)
                .await?;
        }
        Ok(has_work)
    };
    cluster.locked("reconcile cluster", work).await
}

fn touches_control_plane(Decision { plan, target, .. }: &Decision) -> bool {
    let mut machines =
        plan.tasks.iter().filter_map(|task| target.as_ref()?.model.nodes.get(&task.key));
    machines.any(|machine| machine.role == Role::ControlPlane)
}
