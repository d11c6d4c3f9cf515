//! What is not the cluster's, but keeps its subnets or security groups from being deleted.

use std::collections::HashSet;

use super::Snapshot;
use crate::engine::{Observed, Resource};
use crate::openstack::neutron;
use crate::resources::{SecurityGroup, Subnet};

/// Neutron and OVN remove these themselves.
fn is_plumbing(port: &neutron::Port) -> bool {
    let owner = port.device_owner.as_str();
    (owner.starts_with("network:") && !port.is_router_interface()) || owner.starts_with("ovn-lb-hm")
}

/// One line for each.
pub fn find(Snapshot { ports, balancers, .. }: &Snapshot, to_delete: &[Observed]) -> Vec<String> {
    let going: HashSet<&str> = to_delete
        .iter()
        .flat_map(|it| it.uses.iter().chain([&it.id]))
        .map(String::as_str)
        .collect();
    let blockable =
        to_delete.iter().filter(|it| [Subnet::KIND, SecurityGroup::KIND].contains(&it.key.kind));
    let blockable: Vec<&Observed> = blockable.collect();

    let mut lines = Vec::new();
    for port in ports.iter().filter(|port| !is_plumbing(port)) {
        let balancer = balancers.iter().find(|balancer| balancer.vip_port_id == port.id);
        let owners = [Some(&port.id), Some(&port.device_id), balancer.map(|it| &it.id)];
        if owners.into_iter().flatten().any(|id| going.contains(id.as_str())) {
            continue;
        }
        let what = match balancer {
            Some(balancer) => format!("load balancer {:?} ({})", balancer.name, balancer.id),
            None if port.is_router_interface() => format!("router {}", port.device_id),
            None if port.device_owner.starts_with("compute:") => {
                format!("server {}", port.device_id)
            }
            None => format!("port {:?} ({})", port.name, port.id),
        };
        let held = port.fixed_ips.iter().map(|ip| &ip.subnet_id).chain(&port.security_groups);
        for Observed { key, .. } in held.filter_map(|id| blockable.iter().find(|it| it.id == *id)) {
            lines.push(format!("{what} is not the cluster's, and keeps {key} from being deleted"));
        }
    }
    lines
}
