//! Checks of the fields that kops lacks.

use std::collections::BTreeSet;

use super::cloud::OPENSTACK;
use super::{check_unique, indexed};
use crate::spec::findings::Findings;
use crate::spec::{
    Cluster, Direction, FloatingIpPool, Group, PROTOCOLS, SecurityGroupRule, names, protocol_number,
};

/// The room that is left in a description beside the longest ownership mark.
const LONGEST_POOL_NAME: usize = 24;
/// Nova's limits. Neutron's are the same or wider.
const LONGEST_TAG: usize = 60;
const MOST_TAGS: usize = 50;

pub fn check_cluster(cluster: &Cluster, found: &mut Findings) {
    let openstack = cluster.openstack();
    check_pools(&openstack.floating_ip_pools, found);

    let rules = &openstack.security_group_rules;
    for (list, rules) in [
        ("allNodes", &rules.all_nodes),
        ("controlPlane", &rules.control_plane),
        ("workers", &rules.workers),
        ("bastion", &rules.bastion),
    ] {
        for (at, rule) in indexed(&format!("{OPENSTACK}.securityGroupRules.{list}"), rules) {
            check_rule(rule, &at, found);
        }
    }

    for (at, tag) in indexed(&format!("{OPENSTACK}.tags"), &openstack.tags) {
        found.check(&at, check_tag(tag));
    }
    if openstack.tags.len() > MOST_TAGS {
        found.error(&format!("{OPENSTACK}.tags"), format!("expected at most {MOST_TAGS}"));
    }
    let supplied = cluster.network_id.is_some() || cluster.subnets.iter().any(|it| it.id.is_some());
    if supplied && openstack.network.mtu.is_some() {
        found.warn(format!("{OPENSTACK}.network.mtu has no effect on a network that you supply"));
    }
}

fn check_tag(tag: &str) -> Result<(), String> {
    let is_unfit = |c: char| c.is_control() || c == ',' || c == '/';
    if tag.is_empty() || tag.chars().count() > LONGEST_TAG || tag.contains(is_unfit) {
        return Err(format!("expected 1 to {LONGEST_TAG} characters, without `,` and `/`"));
    }
    Ok(())
}

fn check_pools(pools: &[FloatingIpPool], found: &mut Findings) {
    let path = format!("{OPENSTACK}.floatingIPPools");
    check_unique(&path, "name", pools.iter().map(|pool| &*pool.name), found);
    let mut listed = BTreeSet::new();
    for (at, pool) in indexed(&path, pools) {
        let name = format!("{at}.name");
        found.require(&name, "instance groups choose a pool by its name");
        found.check(&name, names::short(&pool.name, LONGEST_POOL_NAME));
        for (at, address) in indexed(&format!("{at}.preAllocatedFloatingIPs"), &pool.pre_allocated)
        {
            if !listed.insert(address) {
                found.error(&at, "it is listed twice");
            }
        }
    }
}

fn check_rule(rule: &SecurityGroupRule, path: &str, found: &mut Findings) {
    let remotes = [
        rule.remote_ip_prefix.is_some(),
        rule.remote_group.is_some(),
        !rule.remote_managed_groups.is_empty(),
    ];
    let fields = "`remoteIPPrefix`, `remoteGroup` and `remoteManagedGroups`";
    match (remotes.into_iter().filter(|given| *given).count(), rule.direction) {
        (2.., _) => found.error(path, format!("expected only one of {fields}")),
        (0, Direction::Ingress) => {
            found.error(path, format!("expected one of {fields}; everyone is 0.0.0.0/0"));
        }
        (_, Direction::Egress) => {
            found.warn(format!("{path} opens nothing new, since everything may go out"));
        }
        _ => {}
    }
    if rule.remote_ip_prefix.is_some_and(|range| range.addr().is_ipv6() != rule.is_ipv6()) {
        found.error(&format!("{path}.etherType"), "it contradicts remoteIPPrefix");
    }

    let is = |names: &[&str]| names.iter().any(|it| protocol_number(it) == rule.protocol_number());
    let protocol = format!("{path}.protocol");
    if let (Some(given), None) = (&rule.protocol, rule.protocol_number()) {
        let advice = names::choose(&given.to_string(), PROTOCOLS.map(|(name, _)| name));
        return found.error(&protocol, format!("neither a name nor from 1 to 255; {advice}"));
    }
    if is(&["ipv6-icmp"]) && !rule.is_ipv6() {
        found.error(&protocol, "it needs etherType IPv6");
    }
    let is_icmp = is(&["icmp", "ipv6-icmp"]);
    let (min, max) = (format!("{path}.portRangeMin"), format!("{path}.portRangeMax"));
    match (rule.port_range_min, rule.port_range_max) {
        _ if !found.is_sound(&protocol) => {}
        (None, None) => {}
        (None, Some(_)) => found.missing(&min, "portRangeMax needs it"),
        (Some(..=255), None | Some(..=255)) if is_icmp => {}
        _ if is_icmp => found.error(&min, "expected an ICMP type and code of at most 255"),
        _ if !is(&["tcp", "udp", "sctp", "dccp", "udplite"]) => {
            found.error(&min, "ports need a protocol that has them, such as tcp or udp");
        }
        (Some(0), _) => found.error(&min, "expected at least 1"),
        (Some(low), Some(high)) if high < low => {
            found.error(&max, format!("it is less than portRangeMin, {low}"));
        }
        _ => {}
    }
}

pub fn check_group(group: &Group, cluster: &Cluster, of_cluster: &Findings, found: &mut Findings) {
    if let Some(pool) = &group.floating_ip_pool {
        let known = cluster.openstack().floating_ip_pools.iter().map(|pool| &*pool.name);
        let are_known = of_cluster.is_sound(&format!("{OPENSTACK}.floatingIPPools"));
        if are_known && !known.clone().any(|name| name == pool) {
            let note = format!("the cluster has no pool {pool:?}; {}", names::choose(pool, known));
            found.error("spec.floatingIPPool", note);
        }
        if group.associate_public_ip == Some(false) {
            found.error("spec.floatingIPPool", "it contradicts associatePublicIp: false");
        }
    }
    for index in 0..group.additional_networks.len() {
        found.require(&format!("spec.additionalNetworks[{index}].network"), "give a name or an id");
    }

    let tags = group.volumes.iter().map(|volume| volume.name.as_deref().unwrap_or_default());
    check_unique("spec.volumes", "name", tags, found);
    for (at, volume) in indexed("spec.volumes", &group.volumes) {
        let field = |name| format!("{at}.{name}");
        found.require(&field("size"), "give it in GB");
        if let Some(name) = &volume.name {
            found.check(&field("name"), names::short(name, LONGEST_TAG));
        }
        if volume.delete_on_termination == Some(false) {
            let note = "these volumes go with their server; keep data in PersistentVolumes";
            found.error(&field("deleteOnTermination"), note);
        }
    }
}
