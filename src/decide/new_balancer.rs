//! Gives a live cluster its first balancer. The control planes stay open at their own addresses
//! until no server that was made before is left.

use super::Intent;
use crate::engine::{Key, Observed, Plan};
use crate::error::{Error, Result};
use crate::guards::network::older_nodes;
use crate::model::{ApiEndpoint, Pins};
use crate::resources::Firewall;
use crate::spec::Cluster;

/// Begins or ends that time.
pub fn pin(
    mut pins: Pins,
    (cluster, revision): (&Cluster, u64),
    observed: &[Observed],
    intent: &Intent,
) -> Result<Pins> {
    let has_balancer = cluster.api.load_balancer.is_some();
    if intent.adds_balancer() && !has_balancer {
        return Err(Error::new("--add-balancer needs a spec that asks for one").hint(
            "first:  kopstack edit cluster --unset spec.api.dns --set spec.api.loadBalancer.type=Public \
             --set spec.cloudConfig.openstack.loadbalancer.useOctavia=true",
        ));
    }
    let is_direct = pins.api_endpoint == Some(ApiEndpoint::ControlPlanes);
    match pins.balancer_added {
        None if intent.adds_balancer() && pins.in_service && is_direct => {
            pins.balancer_added = Some(revision);
        }
        // Nothing but a whole update brings the firewall in line.
        Some(added) if !is_direct && has_balancer && intent.is_update_of_all() => {
            pins.balancer_added.take_if(|_| older_nodes(observed, added).all(|is_older| !is_older));
        }
        _ => {}
    }
    Ok(pins)
}

pub fn warning(cluster: &Cluster, pins: &Pins) -> Option<String> {
    pins.balancer_added.and(cluster.api.load_balancer.as_ref()).map(|_| {
        "the control planes answer at their own addresses until every server has been replaced, and \
         the next update closes those; hand out new kubeconfigs before that:  kopstack export kubeconfig"
            .into()
    })
}

/// Says what the update that ends it does to clients.
pub fn explain(plan: &mut Plan, cluster: &Cluster, (before, now): (&Pins, &Pins)) {
    if before.balancer_added.is_none() || now.balancer_added.is_some() {
        return;
    }
    let key = Key::of::<Firewall>("control-plane");
    for change in plan.changes.iter_mut().filter(|it| it.key == key) {
        change.reason = "every server uses the balancer now".into();
        let mut removed = change.fields.iter().flat_map(|it| &it.removed);
        let clients = &cluster.kubernetes_api_access;
        if removed.any(|rule| clients.iter().any(|range| rule.contains(&range.to_string()))) {
            let what =
                "clients that connect to a control plane's own address need a new kubeconfig";
            change.disruptions.push(what.into());
        }
    }
}
