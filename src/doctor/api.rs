//! The paths to the Kubernetes API: from clients, and from the nodes.

use ipnet::IpNet;

use super::balancer::{Cures, Front};
use super::filter::Flow;
use super::hosts::{self, Host, Source};
use super::report::{Check, Path, fault, warning};
use super::routes;
use super::view::View;
use crate::model;
use crate::resources::Balancer;
use crate::spec::{DnsType, LoadBalancerType, Role, internal_name, public_name};

pub fn from_clients(view: &View, from: Option<IpNet>) -> Option<Path> {
    let cluster = &view.spec.cluster;
    let admitted = &cluster.kubernetes_api_access;
    let clients = Source::clients(view, from, "kubernetesApiAccess", admitted);
    let title = format!("Client to API, from {}", hosts::names(&clients));
    let steps = |path: &mut Path| {
        let name = public_name(cluster);
        if cluster.api.load_balancer.is_none() {
            dns(path, view, &name, &control_planes(view));
            let servers = hosts::running(path, view, view.slots_of(&[Role::ControlPlane]))?;
            let servers = routes::enter(path, view, &clients, servers, &view.update())?;
            return direct(path, view, &clients, servers);
        }
        let front = path.need("balancer", front(view))?;
        let vip = vec![front.vip.clone()];
        dns(path, view, &name, &vip);
        routes::enter(path, view, &clients, vip, &view.update())?;
        balanced(path, view, &front, &clients)
    };
    (!clients.is_empty()).then(|| Path::walk("client-to-api", title, steps))
}

/// Control planes talk to their own API server, so only workers take this path.
pub fn from_nodes(view: &View) -> Option<Path> {
    let workers = view.slots_of(&[Role::Node]);
    let steps = |path: &mut Path| {
        let workers = hosts::running(path, view, workers.clone())?;
        let sources: Vec<_> = workers.iter().map(|host| Source::host(view, host)).collect();
        let (name, mut named) = (internal_name(&view.owner.cluster), control_planes(view));
        if view.spec.cluster.api.load_balancer.is_none() {
            dns(path, view, &name, &named);
            let servers = hosts::running(path, view, view.slots_of(&[Role::ControlPlane]))?;
            let servers = routes::joined(path, view, &workers, servers)?;
            return direct(path, view, &sources, servers);
        }
        let front = path.need("balancer", front(view))?;
        named.push(front.vip.clone());
        named.iter_mut().for_each(|host| host.public = false);
        dns(path, view, &name, &named);
        routes::joined(path, view, &workers, vec![front.vip.clone()])?;
        balanced(path, view, &front, &sources)
    };
    (!workers.is_empty()).then(|| Path::walk("node-to-api", "Node to API", steps))
}

fn control_planes(view: &View) -> Vec<Host<'_>> {
    let slots = view.slots_of(&[Role::ControlPlane]);
    slots.into_iter().filter_map(|slot| Host::of(view, slot)).collect()
}

fn direct(path: &mut Path, view: &View, from: &[Source<'_>], to: Vec<Host<'_>>) -> Option<()> {
    let flow = Flow::tcp(nodeup_bundle::API_PORT);
    hosts::filtered(path, view, from, to, &[flow]).map(drop)
}

fn front(view: &View) -> Check<Front<'_>> {
    let missing = || fault("the API's balancer does not exist", view.update());
    let balancer = view.api_balancer().ok_or_else(missing)?;
    let mut front = Front::of(view, balancer, Cures { parts: view.update(), members: None })?;
    let wanted = view.spec.cluster.api.load_balancer.as_ref();
    front.vip.public = wanted.is_some_and(|it| it.kind == LoadBalancerType::Public);
    Ok(front)
}

fn balanced(path: &mut Path, view: &View, front: &Front<'_>, from: &[Source<'_>]) -> Option<()> {
    let mut listeners = view.listeners_of(view.api_balancer()?).into_iter();
    let listener = listeners.find(|it| it.protocol == "TCP" && it.protocol_port == Balancer::PORT);
    let pool = front.admit(path, from, Flow::tcp(Balancer::PORT), listener)?;
    front.deliver(path, from, "TCP", pool, &control_planes(view))
}

/// The walk goes on whatever this finds, since nodes and most kubeconfigs hold an address.
fn dns(path: &mut Path, view: &View, name: &str, hosts: &[Host<'_>]) {
    if view.spec.cluster.topology.dns.kind != DnsType::None {
        path.hop("dns", record(view, name, hosts));
    }
}

fn record(view: &View, name: &str, hosts: &[Host<'_>]) -> Check {
    let absolute = format!("{name}.");
    let Some(record) = view.records.iter().find(|record| record.name == absolute) else {
        let has_zone = view.zones.iter().any(|it| absolute.ends_with(&format!(".{}", it.name)));
        return match (has_zone, name.ends_with(model::NO_DOMAIN)) {
            (true, _) => Err(fault(format!("{name} has no address record"), view.update())),
            (false, true) => Ok(format!("no zone covers {name}, so addresses are used")),
            (false, false) => Err(fault(
                format!("the project has no zone for {name}"),
                format!("create one in Designate, then:  {}", view.update()),
            )),
        };
    };
    let floating = |host: &Host<'_>| view.floating_ip(host.port).map(|ip| ip.floating_ip_address);
    let addresses = hosts.iter().flat_map(|host| floating(host).into_iter().chain([host.address]));
    let addresses: Vec<String> = addresses.map(|address| address.to_string()).collect();
    // An address that has come loose is the next hop's fault, not the record's.
    let comparable = hosts.iter().all(|host| !host.public || floating(host).is_some());
    let stray = record.records.iter().find(|it| comparable && !addresses.contains(it));
    match (stray, record.status.as_str()) {
        (Some(stray), _) => {
            let cure = match view.owner.owns(&record.description) {
                true => view.update(),
                false => {
                    format!("someone else made the record; delete it, then:  {}", view.update())
                }
            };
            Err(fault(format!("{name} holds {stray}, which does not lead to the API"), cure))
        }
        (None, "ERROR") => {
            Err(fault(format!("Designate could not publish {name}"), "ask the cloud's operator"))
        }
        (None, "PENDING") => Err(warning(format!("{name} is being published"), "look again soon")),
        (None, _) => Ok(format!("{name} holds {}", record.records.join(", "))),
    }
}
