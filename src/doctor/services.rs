//! The path from a Service's balancer to its node ports, one for each listener.

use ipnet::{IpNet, Ipv4Net};

use super::balancer::{Cures, Front, allow_list};
use super::filter::Flow;
use super::hosts::{Extent, Source};
use super::report::{Path, fault};
use super::routes;
use super::view::View;
use crate::openstack::octavia::{self, Balancer, Listener};

const FROM_A_NODE: &str = "A test from a node or a pod proves nothing: kube-proxy short-circuits \
                           the balancer's address. Test from another machine.";
const CONTROLLER: &str = "the cloud controller looks after this balancer; \
                          `kubectl describe service` shows what holds it up";

pub fn paths(view: &View, from: Option<IpNet>) -> Vec<Path> {
    let mut paths = Vec::new();
    for (name, balancer) in view.service_balancers() {
        let listeners = view.listeners_of(balancer);
        if listeners.is_empty() {
            let steps =
                |path: &mut Path| path.hop("listener", Err(fault("it has none", CONTROLLER)));
            paths.push(Path::walk("service", format!("Service {name}"), steps));
        }
        for listener in listeners {
            let flow = Flow::balanced(&listener.protocol, listener.protocol_port);
            let title = format!("Service {name}, {flow}, to its node ports");
            let steps = |path: &mut Path| walk(path, view, balancer, listener, flow, from);
            paths.push(Path::walk("service", title, steps));
        }
    }
    paths.iter_mut().for_each(|path| path.note = Some(FROM_A_NODE));
    paths
}

fn walk(
    path: &mut Path,
    view: &View,
    balancer: &Balancer,
    listener: &Listener,
    flow: Flow,
    from: Option<IpNet>,
) -> Option<()> {
    let members = Some(cure_for_members(view, balancer, from));
    let cures = Cures { parts: CONTROLLER.into(), members };
    let front = path.need("balancer", Front::of(view, balancer, cures))?;
    let client = |range| {
        Source::range(view, range, "add it to the Service's loadBalancerSourceRanges".into())
    };
    // Only Kubernetes knows whom a Service is for, so this takes the cloud's word.
    let clients = match (from, allow_list(listener)) {
        (Some(range), _) => vec![client(range)],
        (None, allowed) if !allowed.is_empty() => allowed.into_iter().map(client).collect(),
        _ if view.floating_ip(front.vip.port).is_none() => vec![client(front.vip.subnet.cidr)],
        _ => vec![Source {
            name: "clients outside".into(),
            extent: Extent::Outsiders,
            ..client(Ipv4Net::default().into())
        }],
    };
    routes::enter(path, view, &clients, vec![front.vip.clone()], CONTROLLER)?;
    let pool = front.admit(path, &clients, flow, Some(listener))?;
    front.deliver(path, &clients, &listener.protocol, pool, &[])
}

fn cure_for_members(view: &View, balancer: &Balancer, from: Option<IpNet>) -> String {
    if octavia::provider(&balancer.provider) != "ovn" {
        return format!("to open the node ports to the cluster's network:  {}", view.update());
    }
    // OVN shows the nodes the client's own address.
    let clients = from.unwrap_or(Ipv4Net::default().into());
    format!(
        "{}; or let the cloud controller open each Service's own, by \
         cloudConfig.openstack.loadbalancer.manageSecurityGroups",
        view.edit("to open all node ports", "nodePortAccess", clients)
    )
}
