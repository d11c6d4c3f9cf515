//! Checks of autoscaling and repair.

use std::time::Duration;

use crate::spec::findings::Findings;
use crate::spec::{Cluster, GoDuration, Group, Role};

pub fn check_repair(cluster: &Cluster, found: &mut Findings) {
    let repair = &cluster.auto_repair;
    for (field, given, least, why) in [
        ("notReadyTimeout", repair.not_ready_timeout, 30, "come back from a reboot"),
        ("joinTimeout", repair.join_timeout, 60, "boot and join"),
    ] {
        let least = GoDuration(Duration::from_secs(least));
        if given < least {
            let note = format!("expected at least {least}, since a server needs time to {why}");
            found.error(&format!("spec.autoRepair.{field}"), note);
        }
    }
}

pub fn check_group(group: &Group, cluster: &Cluster, found: &mut Findings) {
    if group.is_autoscaled(cluster) {
        if group.floating_ip_pool.is_some() {
            let note = "the autoscaler cannot take addresses from a pool; set autoscale to false, \
                        or remove this";
            found.error("spec.floatingIPPool", note);
        }
    } else if group.max_size > group.min_size && group.autoscale != Some(false) {
        found.warn(match group.role {
            Role::Node => {
                "maxSize has no effect, so there are minSize servers; to let them grow, set \
                 clusterAutoscaler.enabled in the cluster's spec"
            }
            Role::ControlPlane | Role::Bastion => {
                "maxSize has no effect: only workers are autoscaled"
            }
        });
    }
}
