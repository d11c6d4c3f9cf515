//! What a cluster for production gets that the flags leave open, and what it can never change.

use crate::spec::LoadBalancerType;
use crate::spec::generate::ClusterOptions;

const SMALLEST_QUORUM: u32 = 3;

/// Whether no flag has chosen the number of control planes, or the way to the API.
pub fn is_open(options: &ClusterOptions) -> bool {
    has_open_planes(options) || has_open_api(options)
}

fn has_open_planes(options: &ClusterOptions) -> bool {
    options.control_plane.count.is_none() && options.control_plane_zones.is_empty()
}

fn has_open_api(options: &ClusterOptions) -> bool {
    options.api_load_balancer.is_none()
        && !options.wants_no_balancer
        && options.octavia != Some(false)
}

/// Returns the flags that say the same.
pub fn for_production(options: &mut ClusterOptions, has_octavia: bool) -> Vec<String> {
    let mut flags = Vec::new();
    if has_open_planes(options) {
        options.control_plane.count = Some(SMALLEST_QUORUM);
        flags.push(format!("--control-plane-count={SMALLEST_QUORUM}"));
    }
    if options.nodes.count.is_none() && options.zones.len() < 2 {
        options.nodes.count = Some(2);
        flags.push("--node-count=2".into());
    }
    if has_open_api(options) && has_octavia {
        let is_public = options.external_network.as_ref().is_some_and(|it| !it.is_empty());
        let kind = if is_public { LoadBalancerType::Public } else { LoadBalancerType::Internal };
        options.api_load_balancer = Some(kind);
        flags.push(format!("--api-loadbalancer-type={kind:?}").to_lowercase());
        // Servers that have no address of their own outside are reached through the bastion.
        if is_public
            && !options.bastion
            && options.associate_public_ip.is_none()
            && options.subnets.is_empty()
        {
            (options.private, options.bastion) = (true, true);
            flags.extend(["--topology=private", "--bastion"].map(String::from));
        }
    }
    flags
}

pub fn lasting_choices(options: &ClusterOptions) -> String {
    let network = options.network_id.as_ref().or(options.network_cidr.as_ref());
    let api = match options.api_load_balancer {
        Some(kind) => format!("the balancer's type, {kind:?} (--api-loadbalancer-type)"),
        None => "the API's addresses, though a balancer can be added".into(),
    };
    format!(
        "Once the cluster is built, these cannot be changed:\n  \
         its name, {}\n  \
         its network, {} (--network-cidr), and the ranges of its pods and Services\n  \
         its pod network, {} (--networking)\n  \
         the zones of its control planes; more can be added, but none removed\n  \
         {api}",
        options.name,
        network.map_or("10.0.0.0/16", String::as_str),
        options.networking.as_deref().unwrap_or("cilium"),
    )
}
