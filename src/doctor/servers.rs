//! The paths that end at the servers themselves: from each other and over SSH; and their way out.

use ipnet::{IpNet, Ipv4Net};

use super::filter::{self, Flow, Passage};
use super::hosts::{self, Host, Source};
use super::report::{Check, Path, fault, unknown, warning};
use super::routes::{self, Uplink};
use super::view::View;
use crate::model;
use crate::openstack::neutron::Subnet;
use crate::spec::{Direction, Role};

const NODES: &[Role] = &[Role::ControlPlane, Role::Node];
const SSH: Flow = Flow::tcp(22);
const HTTPS: Flow = Flow::tcp(443);

fn sources<'a>(view: &View, hosts: &[Host<'a>]) -> Vec<Source<'a>> {
    hosts.iter().map(|host| Source::host(view, host)).collect()
}

/// Everyone to everyone. Returns those that all the others reach.
fn mesh<'a>(
    path: &mut Path,
    view: &'a View,
    roles: &[Role],
    flows: &[Flow],
) -> Option<Vec<Host<'a>>> {
    let all = hosts::running(path, view, view.slots_of(roles))?;
    let all = routes::joined(path, view, &all, all.clone())?;
    hosts::filtered(path, view, &sources(view, &all), all, flows)
}

pub fn node_to_node(view: &View) -> Path {
    let cluster = &view.spec.cluster;
    let mut traffic = model::pod_network::traffic(&cluster.networking);
    traffic.push(model::KUBELET);
    let flows: Vec<Flow> = traffic.iter().flat_map(Flow::all_of).collect();
    Path::walk("node-to-node", "Node to node, for the pod network and the kubelet", |path| {
        let nodes = mesh(path, view, NODES, &flows)?;
        if model::pod_network::sends_pod_addresses(&cluster.networking) {
            path.each("pod-addresses", nodes, |node| unwrapped(view, node))?;
        }
        Some(())
    })
}

/// Port security drops packets from an address that the port does not own.
fn unwrapped(view: &View, node: &Host<'_>) -> Check {
    let pods = IpNet::from(view.spec.cluster.pod_cidr);
    let pairs = node.port.allowed_address_pairs.iter();
    let owned = pairs.filter_map(|pair| filter::range(&pair.ip_address)).collect();
    if node.port.port_security_enabled != Some(false) && Passage::of(pods, owned) != Passage::Open {
        let detail = format!("{pods} is not an allowed address pair of {}", node.name);
        return Err(fault(detail, view.update()));
    }
    let source =
        Source { name: format!("pods in {pods}"), range: pods, ..Source::host(view, node) };
    source.enters(view, node, Flow::ALL)?;
    Ok(format!("{pods} may leave and enter the nodes unwrapped"))
}

pub fn etcd(view: &View) -> Option<Path> {
    let flows = Flow::all_of(&model::etcd_traffic(&view.spec.cluster));
    let steps = |path: &mut Path| mesh(path, view, &[Role::ControlPlane], &flows).map(drop);
    let has_peers = view.slots_of(&[Role::ControlPlane]).len() > 1;
    has_peers.then(|| Path::walk("etcd", "Control plane to control plane, for etcd", steps))
}

pub fn ssh(view: &View, from: Option<IpNet>) -> Option<Path> {
    let clients = Source::clients(view, from, "sshAccess", &view.spec.cluster.ssh_access);
    let (bastions, nodes) = (view.slots_of(&[Role::Bastion]), view.slots_of(NODES));
    let (way, first, behind) = match bastions.is_empty() {
        true => ("to the servers", nodes, None),
        false => ("through the bastion", bastions, Some(nodes)),
    };
    let title = format!("SSH {way}, from {}", hosts::names(&clients));
    let steps = |path: &mut Path| {
        let first = hosts::running(path, view, first)?;
        let first = routes::enter(path, view, &clients, first, &view.update())?;
        let first = hosts::filtered(path, view, &clients, first, &[SSH])?;
        let nodes = hosts::running(path, view, behind?)?;
        let nodes = routes::joined(path, view, &first, nodes)?;
        hosts::filtered(path, view, &sources(view, &first), nodes, &[SSH]).map(drop)
    };
    (!clients.is_empty()).then(|| Path::walk("ssh", title, steps))
}

/// What a server needs to become a node. Any of it may fail alone, so all is looked at.
pub fn outward(view: &View) -> Path {
    Path::walk("node-to-outside", "Node to metadata, resolvers and downloads", |path| {
        let nodes = view.slots_of(NODES).into_iter().filter_map(|slot| Host::of(view, slot));
        let nodes: Vec<Host<'_>> = nodes.collect();
        let subnets = routes::subnets_of(&nodes);
        path.each("metadata", &subnets, |subnet| metadata(view, subnet));
        path.each("resolver", &subnets, |subnet| resolvers(view, subnet));
        path.each("security-group", &nodes, |node| egress(view, node));
        path.each("router", &subnets, |subnet| way_out(view, subnet)).map(drop)
    })
}

fn metadata(view: &View, subnet: &Subnet) -> Check {
    let cidr = subnet.cidr;
    let cure = view.edit("for new servers", "cloudConfig.openstack.metadata.configDrive", true);
    if view.spec.cluster.openstack().metadata.config_drive {
        Ok("servers read theirs from a config drive".into())
    } else if !subnet.enable_dhcp {
        let cure = format!("openstack subnet set --dhcp {}; or {cure}", subnet.id);
        Err(fault(format!("{cidr} has no DHCP, so its servers get no address"), cure))
    } else if Uplink::of(view, subnet).is_err() {
        Err(unknown(format!("no working router is seen to serve it on {cidr}"), cure))
    } else {
        Ok(format!("{cidr} has DHCP and a router"))
    }
}

fn resolvers(view: &View, subnet: &Subnet) -> Check {
    if !subnet.dns_nameservers.is_empty() {
        return Ok(format!("servers are told {}", subnet.dns_nameservers.join(", ")));
    }
    let mut wanted = view.spec.cluster.openstack().router.iter().flat_map(|it| it.name_servers());
    let detail =
        format!("{} names none, so the cloud's default is used, if it has one", subnet.cidr);
    Err(match (view.owner.owns(&subnet.description), wanted.next()) {
        (true, Some(_)) => fault(format!("{} has lost the spec's", subnet.cidr), view.update()),
        (true, None) => unknown(
            detail,
            view.edit("to be sure", "cloudConfig.openstack.router.dnsServers", "IP"),
        ),
        (false, _) => unknown(
            detail,
            format!("to be sure:  openstack subnet set --dns-nameserver IP {}", subnet.id),
        ),
    })
}

fn egress(view: &View, node: &Host<'_>) -> Check {
    let anywhere = Ipv4Net::default().into();
    let subject = format!("{} ({})", node.name, view.filters.names(node.port));
    match view.filters.passage(node.port, Direction::Egress, HTTPS, anywhere, &[]) {
        Passage::Open => Ok(format!("the nodes may send {HTTPS} anywhere")),
        Passage::Closed => Err(fault(format!("{subject} may not send {HTTPS}"), view.update())),
        Passage::Partly(_) | Passage::Hidden => {
            Err(warning(format!("{subject} may not send {HTTPS} everywhere"), view.update()))
        }
    }
}

fn way_out(view: &View, subnet: &Subnet) -> Check {
    let uplink = Uplink::of(view, subnet)?;
    if uplink.gateway(view)?.enable_snat == Some(false) {
        return Err(unknown(
            format!("{} does not translate addresses", uplink.name()),
            "servers without a floating IP get out only if the cloud routes their subnet",
        ));
    }
    Ok(format!("{} has an external gateway", uplink.name()))
}
