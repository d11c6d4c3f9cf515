//! Whether the cloud has room for the autoscaled groups at their largest. It only warns: the
//! autoscaler goes as far as it can, and quotas can be raised later.

use futures::join;

use super::{quotas, ranges};
use crate::decide::{UpdateInputs, UpdateTarget};
use crate::engine::{Demand, Observed, Plan, Resource, Survey};
use crate::resources::Settings;

/// `planned` is what the plan itself takes.
pub(super) async fn warnings(
    mut planned: Vec<Demand>,
    (plan, observed): (&Plan, &[Observed]),
    (target, inputs): (&UpdateTarget, &UpdateInputs),
    survey: &Survey<'_>,
) -> Vec<String> {
    let cluster = &inputs.spec.cluster;
    let groups = Vec::from_iter(inputs.spec.groups.iter().filter(|it| it.is_autoscaled(cluster)));
    let managed = target.model.blueprint.all::<Settings>().find_map(|it| it.workers.as_ref());
    let publishes = plan.tasks.iter().any(|task| task.key.kind == Settings::KIND);
    let Some(managed) = managed.filter(|_| publishes && !groups.is_empty()) else {
        return Vec::new();
    };
    let (members, mut warnings) = (&target.members, Vec::new());
    for group in groups {
        let (name, most) = (&group.name, group.max_size);
        let room = most.saturating_sub(members.size(name));
        let further = Vec::from_iter(members.spare(name).take(room as usize));
        let template = managed.groups.get(name).and_then(|it| it.template.as_ref());
        planned.extend(template.iter().flat_map(|it| further.iter().flat_map(|id| it.demands(id))));
        if group.server_group_policy == "anti-affinity" {
            warnings.push(format!(
                "instance group {name} needs {most} hosts to reach its maxSize, since each of its \
                 servers must have its own; to let them share, give it the annotation \
                 openstack.kops.io/serverGroupAffinity: soft-anti-affinity"
            ));
        }
    }
    let (of_ranges, of_quotas) = join!(
        ranges::check(&planned, plan, inputs, survey),
        quotas::check(&planned, &survey.listings, observed),
    );
    let of_pods = ranges::too_few_pod_ranges(&inputs.spec, |group| group.most(cluster).into());
    for error in of_ranges.iter().chain(&of_quotas.errors).chain(&of_pods) {
        warnings.push(format!("maxSize is out of reach: {error}"));
    }
    warnings
}
