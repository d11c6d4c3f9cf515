//! Finds, before the first write, what the cloud would refuse. Everything is reported at once.

mod headroom;
mod offers;
mod quotas;
mod ranges;

use std::collections::HashSet;

use futures::join;

use crate::decide::{Decision, Snapshot};
use crate::engine::{Action, Demand, Plan, Resource, Step, Survey, Task};
use crate::error::Error;
use crate::resources::{Server, user_data};
use crate::spec::Group;

#[derive(Default)]
struct Findings {
    pub errors: Vec<Error>,
    /// What could not be checked. That is no reason to stop.
    pub warnings: Vec<String>,
}

impl Findings {
    fn add(&mut self, more: Self) {
        self.errors.extend(more.errors);
        self.warnings.extend(more.warnings);
    }

    fn unchecked(&mut self, what: &str, cause: &Error) {
        let cause = cause.to_string();
        self.warnings
            .push(format!("could not check {what}: {}", cause.lines().next().unwrap_or("")));
    }
}

/// What the plan's tasks will take. A replacement first gives back what its predecessor held.
fn demands(plan: &Plan) -> Vec<Demand> {
    let replaced = plan.changes.iter().filter(|change| change.action == Action::Replace);
    let replaced: HashSet<_> = replaced.map(|change| &change.key).collect();
    let of_task = |task: &Task| match &task.step {
        Step::Create(desired) if replaced.contains(&task.key) => {
            let all = desired.demands(None).into_iter();
            all.filter(|demand| matches!(demand, Demand::Offer(..))).collect()
        }
        Step::Create(desired) => desired.demands(None),
        Step::Update(desired, found) => desired.demands(Some(found)),
        Step::Delete(_) => Vec::new(),
    };
    plan.tasks.iter().flat_map(of_task).collect()
}

/// Asks the cloud only about what the plan needs, so a plan without changes costs nothing.
/// With `only_warns`, what the cloud seems to lack stops nothing.
pub async fn check(
    decision: &mut Decision,
    snapshot: &Snapshot,
    survey: &Survey<'_>,
    only_warns: bool,
) {
    let Decision { plan, observed, target, refusals, warnings, .. } = decision;
    let (Some(target), Some(inputs), Some(store)) = (target, &snapshot.update, survey.store) else {
        return;
    };
    let demands = demands(plan);
    let listings = &survey.listings;
    let (mut findings, of_ranges, of_quotas) = join!(
        offers::check(&demands, listings),
        ranges::check(&demands, plan, inputs, survey),
        quotas::check(&demands, listings, observed),
    );
    let objections = plan.tasks.iter().flat_map(|task| match &task.step {
        Step::Create(desired) => desired.objections(),
        Step::Update(..) | Step::Delete(_) => Vec::new(),
    });
    refusals.extend(objections);
    findings.errors.extend(of_ranges);
    if plan.tasks.iter().any(|task| task.key.kind == Server::KIND) {
        let size = |Group { name, .. }: &Group| {
            let in_flux = target.members.in_flux().filter(|slot| *slot.group == **name);
            (target.members.in_group(name).count() + in_flux.count()) as u64
        };
        findings.errors.extend(ranges::too_few_pod_ranges(&inputs.spec, size));
    }
    findings.add(of_quotas);
    if findings.errors.is_empty() && target.is_whole {
        let more = headroom::warnings(demands, (plan, observed), (target, inputs), survey);
        findings.warnings.extend(more.await);
    }
    let Findings { mut errors, warnings: unchecked } = findings;
    warnings.extend(unchecked);
    if only_warns {
        warnings.extend(errors.iter().map(|error| format!("going on though {error}")));
    } else if let Some(last) = errors.pop() {
        refusals.extend(errors);
        refusals.push(last.hint("if the cloud would take it all the same, pass --skip-preflight"));
    }
    let obstacle = user_data::check(&target.launches, store).err();
    warnings.extend(obstacle.map(|obstacle| format!("this cannot be applied: {obstacle}")));
}
