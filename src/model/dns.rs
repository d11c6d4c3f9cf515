//! The API's names in Designate.

use super::api::Endpoints;
use super::offerings::find;
use super::{Inputs, Model};
use crate::engine::Key;
use crate::error::{Error, Result};
use crate::openstack::designate::Zone;
use crate::resources::{Balancer, DnsRecord};
use crate::spec::{DnsType, internal_name, public_name};

/// kops's convention for a cluster that has no domain.
pub const NO_DOMAIN: &str = ".k8s.local";

/// Returns the record that must be published before nodes boot.
pub fn build(inputs: &Inputs<'_>, api: &Endpoints, model: &mut Model) -> Option<Key> {
    let cluster = &inputs.spec.cluster;
    if cluster.topology.dns.kind == DnsType::None {
        return None;
    }
    let via_balancer = cluster.api.load_balancer.as_ref().is_some_and(|it| it.use_for_internal_api);
    let internal = if via_balancer { api.for_workers() } else { &api.control_planes };
    let mut publish = |name: String, addresses: &[_]| {
        let zone = match zone_for(inputs, &name) {
            Err(_) if name.ends_with(NO_DOMAIN) && cluster.dns_zone.is_none() => {
                model.warn(format!("no DNS zone covers {}, so it goes without DNS", cluster.name));
                return None;
            }
            zone => model.check(zone)?.clone(),
        };
        let mut records = inputs.offerings.dns_records.iter();
        let taken = records.any(|record| {
            record.name.trim_end_matches('.') == name && !inputs.owner.owns(&record.description)
        });
        let is_moving = inputs.pins.balancer_added.is_some() && !api.balancer.is_empty();
        let after = is_moving.then(|| Key::of::<Balancer>(Balancer::NAME));
        let addresses = addresses.to_vec();
        model.blueprint.add(DnsRecord { name, zone, addresses, taken, after }).key()
    };
    let (public, internal_name) = (public_name(cluster), internal_name(&cluster.name));
    if public != internal_name {
        publish(public, &api.public);
    }
    publish(internal_name, internal)
}

/// `dnsZone`, or else the longest zone that the name lies in.
fn zone_for<'a>(inputs: &Inputs<'a>, name: &str) -> Result<&'a Zone> {
    if !inputs.offerings.topology.has_designate {
        return Err(Error::new(format!("this cloud has no Designate to publish {name} in"))
            .hint("set spec.topology.dns.type to None"));
    }
    let zones = &inputs.offerings.dns_zones;
    let mut domains: Vec<String> = vec![format!("{name}.")];
    domains.extend(name.match_indices('.').map(|(dot, _)| format!("{}.", &name[dot + 1..])));
    if let Some(chosen) = &inputs.spec.cluster.dns_zone {
        let by_id = zones.iter().any(|zone| zone.id == *chosen);
        let wanted =
            if by_id { chosen.clone() } else { format!("{}.", chosen.trim_end_matches('.')) };
        let zone = find("DNS zone", &wanted, zones.iter(), |zone| (&zone.id, &zone.name))?;
        if domains.contains(&zone.name) {
            return Ok(zone);
        }
    }
    let longest = domains.iter().find_map(|domain| zones.iter().find(|zone| zone.name == *domain));
    longest.ok_or_else(|| {
        Error::new(format!("the project has no DNS zone for {name}"))
            .detail(format!("zones tried: {}", domains.join(" ")))
            .hint("create one in Designate, or set spec.topology.dns.type to None")
    })
}
