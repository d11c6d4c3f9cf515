//! Which of Octavia's providers the API's balancer and those of Services are asked from.

use std::collections::BTreeSet;

use super::{Inputs, Pins};
use crate::openstack::octavia;
use crate::spec::Cluster;

const AMPHORA: &str = "amphora";
pub const OVN: &str = "ovn";

/// The spec's choice. `haproxy` is what kops writes for Neutron LBaaS; Octavia has no such provider.
pub fn named(cluster: &Cluster) -> Option<&str> {
    let named = cluster.openstack().loadbalancer.as_ref()?.provider.as_deref();
    named.filter(|name| *name != "haproxy").map(octavia::provider)
}

/// Whether the cloud must be asked what it offers.
pub fn are_open(cluster: &Cluster, pins: &Pins) -> bool {
    let api_is_open = cluster.api.load_balancer.is_some() && pins.balancer_provider.is_none();
    named(cluster).is_none() && (api_is_open || pins.service_provider.is_none())
}

fn offered<'a>(inputs: &Inputs<'a>) -> Vec<&'a str> {
    inputs.offerings.topology.balancer_providers.iter().map(|it| it.name.as_str()).collect()
}

/// `None` takes the cloud's default.
pub fn of_api<'a>(inputs: &Inputs<'a>) -> Option<&'a str> {
    let chosen = named(&inputs.spec.cluster).or(inputs.pins.balancer_provider.as_deref());
    // One that the cloud's default has made stays, whatever is listed later.
    let mut balancers = inputs.offerings.topology.balancers.iter();
    let built = balancers.find(|it| inputs.owner.owns(&it.description) && it.provider == OVN);
    chosen.or(built.map(|_| OVN)).or_else(|| choose_for_api(&offered(inputs)))
}

/// `None` leaves it to the cloud controller, which asks for amphora.
pub fn of_services<'a>(inputs: &Inputs<'a>) -> Option<&'a str> {
    let chosen = named(&inputs.spec.cluster).or(inputs.pins.service_provider.as_deref());
    chosen.or_else(|| choose_for_services(&offered(inputs)))
}

/// No API tells which provider is the cloud's default, and OVN cannot take what the others are
/// sent. So where there are only these two, one is asked for by name.
fn choose_for_api<'a>(offered: &[&'a str]) -> Option<&'a str> {
    let kinds: BTreeSet<&str> = offered.iter().map(|name| octavia::provider(name)).collect();
    choose_for_services(offered).filter(|_| kinds.is_subset(&[AMPHORA, OVN].into()))
}

/// The cloud controller always names a provider. It knows amphora best, and OVN next.
pub fn choose_for_services<'a>(offered: &[&'a str]) -> Option<&'a str> {
    let rank = |name: &&'a str| (octavia::provider(name) != AMPHORA, *name != OVN, *name);
    offered.iter().copied().min_by_key(rank)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_provider_that_the_cloud_has_is_chosen() {
        for (offered, api, services) in [
            (&[][..], None, None),
            (&["ovn", "octavia", "amphora"], Some("amphora"), Some("amphora")),
            (&["ovn", "amphorav2"], Some("amphorav2"), Some("amphorav2")),
            (&["ovn"], Some("ovn"), Some("ovn")),
            (&["f5", "ovn"], None, Some("ovn")),
            (&["a10", "amphora"], None, Some("amphora")),
            (&["f5"], None, Some("f5")),
        ] {
            assert_eq!((choose_for_api(offered), choose_for_services(offered)), (api, services));
        }
    }
}
