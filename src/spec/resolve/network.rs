//! Address ranges: subnets, pods and Services.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::check_unique;
use crate::ranges::overlap;
use crate::spec::findings::Findings;
use crate::spec::{Cluster, Subnet, SubnetType, names};

const DEFAULT_RANGE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10);
/// Smaller than this, Neutron's gateway and DHCP ports leave no room for a server.
const LONGEST_SUBNET_PREFIX: u8 = 29;
/// The API server refuses a wider Service range.
const SHORTEST_SERVICE_PREFIX: u8 = 12;

pub fn resolve(cluster: &mut Cluster, found: &mut Findings) {
    for subnet in cluster.subnets.iter_mut().filter(|subnet| subnet.zone.is_empty()) {
        subnet.zone = subnet.name.strip_prefix("utility-").unwrap_or(&subnet.name).into();
    }
    check_subnets(cluster, found);
    assign_cidrs(cluster, found);
    resolve_cluster_ranges(cluster, found);
    super::cilium::check(cluster, found);
}

/// `net` cut into `2^bits` parts; none if it is too small.
fn cut(net: Ipv4Net, bits: u8) -> impl Iterator<Item = Ipv4Net> {
    net.subnets(net.prefix_len() + bits).into_iter().flatten()
}

fn check_subnets(cluster: &Cluster, found: &mut Findings) {
    let subnets = &cluster.subnets;
    found.require("spec.subnets", "add at least one subnet");
    check_unique("spec.subnets", "name", subnets.iter().map(|subnet| &*subnet.name), found);
    let any_exists = subnets.iter().any(|subnet| subnet.id.is_some());
    if any_exists {
        found.require("spec.networkID", "name the network that the existing subnets are in");
    }
    for (index, subnet) in subnets.iter().enumerate() {
        let field = |name| format!("spec.subnets[{index}].{name}");
        found.require(&field("name"), "every subnet needs a name");
        found.check(&field("name"), names::part(&subnet.name));
        found.require(&field("type"), "expected `Private`, `Public` or `Utility`");
        if any_exists {
            found.require(&field("id"), "either every subnet has an id, or none");
        }
        let Some(cidr) = subnet.cidr else { continue };
        let mut earlier = subnets.iter().take(index);
        if let Some(network) = cluster.network_cidr.filter(|network| !network.contains(&cidr)) {
            found.error(&field("cidr"), format!("it is outside spec.networkCIDR, {network}"));
        } else if let Some(other) = earlier.find(|s| s.cidr.is_some_and(|c| overlap(c, cidr))) {
            found.error(&field("cidr"), format!("it overlaps subnet {:?}", other.name));
        } else if cidr.prefix_len() > LONGEST_SUBNET_PREFIX {
            found
                .error(&field("cidr"), format!("too small; use /{LONGEST_SUBNET_PREFIX} or wider"));
        }
    }
}

/// Cuts `networkCIDR` as kops does, so that a manifest gives the same subnets with either tool:
/// a block for each ordinary subnet in zone order, after one whose eighths go to utility subnets.
fn assign_cidrs(cluster: &mut Cluster, found: &mut Findings) {
    let lacks_cidr = |subnet: &Subnet| subnet.cidr.is_none() && subnet.id.is_none();
    let Some(network) = cluster.network_cidr else {
        if cluster.subnets.iter().all(|subnet| subnet.id.is_none())
            && found.is_sound("spec.subnets")
        {
            found.missing("spec.networkCIDR", "give a range for the subnets, such as 10.0.0.0/16");
        }
        return;
    };
    let is_utility = |subnet: &Subnet| subnet.kind == SubnetType::Utility;
    let has_utility = cluster.subnets.iter().any(is_utility);
    let wanted =
        cluster.subnets.iter().filter(|s| !is_utility(s)).count() + usize::from(has_utility);
    let bits = (0..3).find(|bits| wanted <= 1 << bits).unwrap_or(3);
    let taken: Vec<_> = cluster.subnets.iter().filter_map(|subnet| subnet.cidr).collect();
    let mut blocks = cut(network, bits).filter(|block| !taken.iter().any(|t| overlap(*t, *block)));
    let utility_lacks = cluster.subnets.iter().any(|s| is_utility(s) && lacks_cidr(s));
    let first = if utility_lacks { blocks.next() } else { None };
    let mut eighths = first.into_iter().flat_map(|block| cut(block, 3));

    let mut open: Vec<_> =
        cluster.subnets.iter_mut().enumerate().filter(|s| lacks_cidr(s.1)).collect();
    open.sort_by(|a, b| a.1.zone.cmp(&b.1.zone));
    let sound = found.is_sound("spec.subnets");
    for (index, subnet) in open {
        let next = if is_utility(subnet) { eighths.next() } else { blocks.next() };
        subnet.cidr = next.filter(|cidr| cidr.prefix_len() <= LONGEST_SUBNET_PREFIX);
        if subnet.cidr.is_none() && sound {
            let note = format!("no free block is left in {network}; choose a range");
            found.missing(&format!("spec.subnets[{index}].cidr"), note);
        }
    }
}

fn resolve_cluster_ranges(cluster: &mut Cluster, found: &mut Findings) {
    const WHOLE: &str = "spec.nonMasqueradeCIDR";
    const PODS: &str = "spec.podCIDR";
    const SERVICES: &str = "spec.serviceClusterIPRange";
    let document = found.document;
    if !document.gives(WHOLE) {
        cluster.non_masquerade_cidr = DEFAULT_RANGE;
    }
    // 0.0.0.0/0 only says "masquerade nothing": it is no range to cut.
    let whole = Some(cluster.non_masquerade_cidr).filter(|net| net.prefix_len() > 0);
    let whole = whole.unwrap_or(DEFAULT_RANGE);
    if !document.gives(PODS) {
        cluster.pod_cidr = cut(whole, 1).last().unwrap_or(whole);
    }
    if !document.gives(SERVICES) {
        let bits = SHORTEST_SERVICE_PREFIX.saturating_sub(whole.prefix_len()).max(3);
        cluster.service_cluster_ip_range = cut(whole, bits).next().unwrap_or(whole);
    }
    let (pods, services) = (cluster.pod_cidr, cluster.service_cluster_ip_range);
    if !document.gives("spec.kubeDNS.serverIP") {
        cluster.kube_dns.server_ip =
            Ipv4Addr::from(services.network().to_bits().saturating_add(10));
    }
    if ![WHOLE, PODS, SERVICES].iter().all(|path| found.is_sound(path)) {
        return;
    }

    let blame = |path| if document.gives(path) { path } else { WHOLE };
    let servers =
        cluster.network_cidr.into_iter().chain(cluster.subnets.iter().filter_map(|s| s.cidr));
    for (path, what, range) in [(PODS, "pod", pods), (SERVICES, "Service", services)] {
        if let Some(net) = servers.clone().find(|net| overlap(*net, range)) {
            let note = format!("the {what} range {range} overlaps the servers' {net}");
            found.error(blame(path), note);
        }
    }
    if overlap(pods, services) {
        let path = if document.gives(PODS) { PODS } else { blame(SERVICES) };
        found.error(path, format!("the pod range {pods} overlaps the Service range {services}"));
    }
    if !(SHORTEST_SERVICE_PREFIX..=28).contains(&services.prefix_len()) {
        found.error(blame(SERVICES), format!("the Service range {services} must be /12 to /28"));
    } else if !services.contains(&cluster.kube_dns.server_ip) {
        found.error("spec.kubeDNS.serverIP", format!("it is outside the Service range {services}"));
    }
}
