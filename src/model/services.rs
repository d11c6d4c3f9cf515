//! The balancers that the cloud controller makes for Services.

use super::network::Layout;
use super::{Inputs, Model, providers};
use crate::addons::ServiceBalancers;
use crate::spec::Cluster;

/// The service controller's old name and its new one.
const CONTROLLER: [&str; 2] = ["service", "service-lb-controller"];

/// Whether Services get balancers. It decides the controller, its settings and the firewall's rule
/// alike.
pub fn are_balanced(inputs: &Inputs<'_>) -> bool {
    inputs.offerings.has_octavia && runs_controller(&inputs.spec.cluster)
}

/// As in upstream, the first entry that names the controller decides, and otherwise `*` does.
fn runs_controller(cluster: &Cluster) -> bool {
    let names = cluster.cloud_controller_manager.list("controllers");
    let named = names.iter().find(|name| CONTROLLER.contains(&name.trim_start_matches('-')));
    named.map_or(names.is_empty() || names.contains(&"*"), |name| !name.starts_with('-'))
}

pub fn build(inputs: &Inputs<'_>, layout: &Layout, model: &mut Model) -> Option<ServiceBalancers> {
    let cluster = &inputs.spec.cluster;
    let provider = providers::of_services(inputs).map(String::from);
    if providers::named(cluster).is_none() {
        model.pins.service_provider.clone_from(&provider);
    }
    // Left to itself the cloud controller takes the first external network, routed here or not.
    let settings = cluster.openstack().loadbalancer.clone().unwrap_or_default();
    let named = settings.floating_network.filter(|_| settings.floating_network_id.is_none());
    let network = match named {
        Some(name) => model.check(inputs.offerings.external_network(&name)),
        None => layout.floating_network.clone(),
    };
    let floating_network_id =
        settings.floating_network_id.or_else(|| Some(network?.supplied_id()?.into()));
    // Only for the cluster's own router do we know that it has no gateway.
    let knows_routing =
        cluster.openstack().router.is_some() && cluster.subnets.iter().all(|it| it.id.is_none());
    let are_internal = knows_routing && floating_network_id.is_none();
    are_balanced(inputs).then_some(ServiceBalancers { provider, floating_network_id, are_internal })
}
