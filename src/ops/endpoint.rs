//! Where a client finds the cluster's API, read from what the cloud really holds.

use std::net::IpAddr;

use futures::try_join;

use super::ClusterHandle;
use crate::engine::{Found, Resource};
use crate::error::{Error, Result};
use crate::model::API;
use crate::openstack::{Cloud, Listings, neutron, nova, octavia};
use crate::resources::{Balancer, DnsRecord, FloatingIp, Port};
use crate::spec::{Cluster, DnsType, Role, SlotId, public_name};

fn address_of<T>(all: &[Found<T>], name: &str) -> Option<IpAddr> {
    all.iter().find(|found| found.name == name)?.address
}

/// With `internal`, the address on the cluster's own network. Where clients connect to one of the
/// control planes, `choice` counts through them.
pub async fn api_url(cluster: &ClusterHandle<'_>, internal: bool, choice: usize) -> Result<String> {
    let (name, spec) = (cluster.name(), cluster.stored.manifests.view()?);
    let (cloud, survey) = (cluster.cloud().await?, cluster.survey().await?);
    let (ports, mut floating) = try_join!(Port::list(&survey), FloatingIp::list(&survey))?;
    if internal {
        floating.clear();
    }
    if let Some(address) = address_of(&floating, API).or_else(|| address_of(&ports, API)) {
        return Ok(format!("https://{address}:{}", Balancer::PORT));
    }

    let (dns_name, port) = (public_name(&spec.cluster), nodeup_bundle::API_PORT);
    // A private name need not resolve where the kubeconfig is used.
    let by_name = !internal && spec.cluster.topology.dns.kind == DnsType::Public;
    if by_name && DnsRecord::list(&survey).await?.iter().any(|record| record.name == dns_name) {
        return Ok(format!("https://{dns_name}:{port}"));
    }
    let control_planes = spec.groups.iter().filter(|group| group.role == Role::ControlPlane);
    let slots = control_planes.flat_map(|it| (1..=it.min_size).map(|n| SlotId::new(&it.name, n)));
    let mut slots = Vec::from_iter(slots.map(String::from));
    let first = choice.checked_rem(slots.len()).unwrap_or(0);
    slots.rotate_left(first);
    let public = slots.iter().find_map(|slot| address_of(&floating, slot));
    let address = public.or_else(|| slots.iter().find_map(|slot| address_of(&ports, slot)));
    address.map(|address| format!("https://{address}:{port}")).ok_or_else(|| {
        Error::new(format!("cluster {name} has no API address in project {}", cloud.project_name()))
            .hint(format!("to build it:  kopstack update cluster {name} --yes"))
    })
}

/// The same for a cluster that kops built, by the names and metadata that kops gives.
pub async fn kops_api_url(cloud: &Cloud, cluster: &Cluster, internal: bool) -> Result<String> {
    let (name, listings) = (&cluster.name, Listings::new(cloud));
    let (balancers, servers, ports, floating) = try_join!(
        listings.all::<octavia::Balancer>(),
        listings.all::<nova::Server>(),
        listings.all::<neutron::Port>(),
        listings.all::<neutron::FloatingIp>(),
    )?;
    let address = |port: &neutron::Port| {
        let outside = floating.iter().find(|ip| !internal && ip.port_id.as_ref() == Some(&port.id));
        outside.map(|ip| ip.floating_ip_address).or(port.fixed_ip().map(|ip| ip.ip_address))
    };
    let public_name = public_name(cluster);
    let balancer = balancers.iter().find(|balancer| balancer.name == public_name);
    let vip = balancer.and_then(|it| ports.iter().find(|port| port.id == it.vip_port_id));
    let is_plane = |server: &&nova::Server| {
        let role = server.metadata.get("KopsRole").map(String::as_str);
        server.metadata.get("k8s") == Some(name) && matches!(role, Some("ControlPlane" | "Master"))
    };
    let planes = Vec::from_iter(servers.iter().filter(is_plane).map(|server| &server.id));
    let plane_ports = ports.iter().filter(|port| planes.contains(&&port.device_id));
    let has_records = cluster.topology.dns.kind != DnsType::None && !name.ends_with(".k8s.local");
    let host = match vip.and_then(address).or(balancer.and_then(|it| it.vip_address)) {
        None if has_records && !internal => Some(public_name),
        found => found.or(plane_ports.filter_map(address).min()).map(|it| it.to_string()),
    };
    host.map(|host| format!("https://{host}:{}", nodeup_bundle::API_PORT)).ok_or_else(|| {
        let project = cloud.project_name();
        Error::new(format!("project {project} has no balancer or control plane of {name}"))
            .hint("log in to its project, or pass --api-server")
    })
}
