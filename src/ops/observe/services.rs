//! Which of the optional services a cluster depends on. The others may be down or forbidden.

use crate::engine::Resource;
use crate::model::{AppliedState, ApplyStatus, NO_DOMAIN};
use crate::openstack::{Listings, Need, Service};
use crate::resources::{Balancer, DnsRecord};
use crate::spec::{Cluster, DnsType};

/// What the listings are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Update,
    /// One of a roll's many steps, which should not each wait for a service that is down.
    Step,
    /// Finding or deleting what there is.
    Survey,
}

/// Without a spec that can be read, nothing says that the cluster has used any.
pub fn declare(
    listings: &Listings,
    cluster: Option<&Cluster>,
    applied: &AppliedState,
    purpose: Purpose,
) {
    let has_balancer = cluster.is_some_and(|it| it.api.load_balancer.is_some());
    let prefers_neutron = cluster
        .and_then(|it| it.openstack().loadbalancer.as_ref())
        .is_some_and(|it| it.use_octavia == Some(false));
    let with_dns = cluster.filter(|it| it.topology.dns.kind != DnsType::None);
    // Such a cluster gets records only if the project happens to have a zone for it.
    let needs_dns =
        with_dns.is_some_and(|it| it.dns_zone.is_some() || !it.name.ends_with(NO_DOMAIN));

    let need = |kind: &str, is_in_spec: bool, is_of_interest: bool| {
        let is_recorded = applied.inventory.ids.get(kind).is_some_and(|ids| !ids.is_empty());
        match purpose {
            _ if is_recorded => Need::Certain,
            Purpose::Update | Purpose::Step if is_in_spec => Need::Certain,
            Purpose::Survey if is_in_spec && applied.status != ApplyStatus::Draft => Need::Likely,
            Purpose::Survey => Need::Unlikely,
            _ if is_of_interest || applied.may_omit_resources() => Need::Unlikely,
            _ => Need::None,
        }
    };
    // The balancers of Services tell which `clusterName` the project's other clusters have.
    let octavia = match need(Balancer::KIND, has_balancer, purpose == Purpose::Update) {
        Need::Certain if prefers_neutron => Need::Likely,
        need => need,
    };
    listings.set_need(Service::LoadBalancer, octavia);
    listings.set_need(Service::Dns, need(DnsRecord::KIND, needs_dns, with_dns.is_some()));
}
