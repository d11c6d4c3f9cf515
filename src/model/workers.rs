//! What the cluster is told of its groups of workers, so that it can size and repair them.

use std::collections::BTreeMap;
use std::rc::Rc;

use nodeup_bundle::workers::RepairPolicy;

use super::api::Endpoints;
use super::slots::GroupSlots;
use super::{Inputs, Model};
use crate::bootstrap::{self, BootConfig};
use crate::resources::{Machine, ManagedGroup, ManagedWorkers, WorkerTemplate};
use crate::spec::{Group, Role};

/// Whether the cluster may make servers for this group.
pub fn has_template(inputs: &Inputs<'_>, group: &Group) -> bool {
    let cluster = &inputs.spec.cluster;
    cluster.manages_workers() && group.role == Role::Node && group.most(cluster) > 0
}

/// `slots` and `machines` are by group.
pub fn build(
    inputs: &Inputs<'_>,
    config: &BootConfig,
    api: &Endpoints,
    mut slots: BTreeMap<&str, GroupSlots>,
    machines: &BTreeMap<&str, Rc<Machine>>,
    model: &mut Model,
) -> ManagedWorkers {
    let cluster = &inputs.spec.cluster;
    let workers = inputs.spec.groups.iter().filter(|group| group.role == Role::Node);
    let groups = workers.map(|group| {
        let (name, labels) = (group.name.as_str(), bootstrap::labels(cluster, group));
        let parts = slots.remove(name).and_then(|it| it.placements).zip(machines.get(name));
        let template = parts.map(|(placements, machine)| WorkerTemplate {
            machine: Rc::clone(machine),
            placements,
            control_planes: api.control_planes.clone(),
            tags: cluster.openstack().tags.clone(),
            labels: labels.own,
        });
        let (min_size, max_size) = (group.min_size, group.most(cluster));
        (name.into(), ManagedGroup { min_size, max_size, labels: labels.restricted, template })
    });
    let repair = &cluster.auto_repair;
    ManagedWorkers {
        groups: groups.collect(),
        autoscaler: model.check(bootstrap::autoscaler(config)).flatten(),
        repair: repair.enabled.then_some(RepairPolicy {
            not_ready_seconds: repair.not_ready_timeout.0.as_secs(),
            join_seconds: repair.join_timeout.0.as_secs(),
        }),
        api_addresses: api.for_workers().to_vec(),
        only: inputs.applied_groups.cloned(),
    }
}
