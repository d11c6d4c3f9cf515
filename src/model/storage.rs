//! How the CSI driver makes persistent volumes.

use std::collections::BTreeSet;

use super::{Inputs, Model};
use crate::addons::Storage;
use crate::spec::{Resolved, Role};

/// The zones of the servers that have one of these roles, or will when their groups grow.
pub fn zones_of<'a>(spec: &'a Resolved, roles: &[Role]) -> BTreeSet<&'a str> {
    let groups = spec.groups.iter().filter(|group| roles.contains(&group.role));
    groups.flat_map(|group| spec.zones(group)).collect()
}

pub fn build(inputs: &Inputs<'_>, model: &mut Model) -> Storage {
    let cluster = &inputs.spec.cluster;
    let mut lacking = zones_of(inputs.spec, &[Role::ControlPlane, Role::Node]);
    lacking.retain(|zone| inputs.offerings.volume_zones.iter().all(|it| it.name != **zone));
    let chosen = cluster.openstack().block_storage.csi_topology_support;
    if let (Some(true), Some(zone)) = (chosen, lacking.first()) {
        model.warn(format!(
            "blockStorage.csiTopologySupport is true, but Cinder has no zone {zone}: a pod there \
             gets a volume only from a StorageClass that names another `availability`"
        ));
    }
    if inputs.offerings.are_volume_zones_guessed && !inputs.pins.in_service {
        model.warn(
            "could not check Cinder's zones: if they are not Nova's, name one in \
             cloudConfig.openstack.blockStorage.override-volume-az"
                .into(),
        );
    }
    // Earlier releases always ran the driver's snapshotter, and a controller of the user's may need it.
    model.pins.snapshots_on_request = inputs.pins.snapshots_on_request || !inputs.pins.in_service;
    // Cinder refuses a volume in a zone that it lacks.
    let follows_zones = chosen.unwrap_or(lacking.is_empty());
    let named = &cluster.openstack().block_storage.override_volume_az;
    model.pins.storage_zone = match inputs.pins.in_service {
        true => inputs.pins.storage_zone.clone(),
        false => named.clone().filter(|_| !follows_zones),
    };
    Storage {
        follows_zones,
        zone: model.pins.storage_zone.clone(),
        takes_snapshots: cluster.snapshot_controller.enabled || !model.pins.snapshots_on_request,
    }
}
