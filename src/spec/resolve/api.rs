//! The API's balancer, and the router that leads to it.

use std::net::Ipv4Addr;

use super::cloud::OPENSTACK;
use crate::spec::findings::Findings;
use crate::spec::{ApiLoadBalancer, Cluster, LoadBalancerType, Octavia, Subnet};

const BALANCER: &str = "spec.api.loadBalancer";

pub fn resolve(cluster: &mut Cluster, found: &mut Findings) {
    check_router(cluster, found);
    choose_balancer(cluster, found);
    if let (Some(balancer), Some(octavia)) =
        (&cluster.api.load_balancer, &cluster.openstack().loadbalancer)
    {
        check_settings(balancer, octavia, found);
        if let Some(address) = balancer.fixed_ip.filter(|_| found.is_sound("spec.subnets")) {
            found.check(&format!("{BALANCER}.fixedIP"), check_vip(address, &cluster.subnets));
        }
    }
}

fn check_router(cluster: &Cluster, found: &mut Findings) {
    if cluster.openstack().router.as_ref().is_none_or(|it| it.id.is_none()) {
        return;
    }
    let note = "the router that `id` names is never changed; remove one of the two";
    for field in ["externalSubnet", "availabilityZoneHints"] {
        found.forbid(&format!("{OPENSTACK}.router.{field}"), note);
    }
}

/// As in kops, it is the `loadbalancer` block that says the cloud has balancers to use.
fn choose_balancer(cluster: &mut Cluster, found: &mut Findings) {
    let (openstack, api) = (&cluster.cloud_config.openstack, &mut cluster.api);
    if api.dns.is_some() && api.load_balancer.is_some() {
        found.error("spec.api", "expected `dns` or `loadBalancer`, not both");
    }
    let Some(octavia) = &openstack.loadbalancer else {
        if api.load_balancer.take().is_some() {
            found.warn(format!("{BALANCER} has no effect without {OPENSTACK}.loadbalancer"));
        }
        return;
    };
    let mut routers = openstack.router.iter();
    let has_floating_ips = routers.any(|it| it.external_network.is_some() || it.id.is_some())
        || octavia.floating_network.is_some()
        || octavia.floating_network_id.is_some();
    if api.dns.is_none() && api.load_balancer.is_none() {
        let kind =
            if has_floating_ips { LoadBalancerType::Public } else { LoadBalancerType::Internal };
        api.load_balancer =
            Some(ApiLoadBalancer { kind, is_implied: true, ..ApiLoadBalancer::default() });
    }
    let Some(balancer) = &api.load_balancer else { return };
    match (balancer.kind, balancer.floating_ip) {
        (LoadBalancerType::Internal, Some(_)) => found.error(
            &format!("{BALANCER}.floatingIP"),
            "an Internal balancer has no floating IP; use `type: Public`",
        ),
        (LoadBalancerType::Public, None)
            if !has_floating_ips && found.is_sound(OPENSTACK) && found.is_sound(BALANCER) =>
        {
            found.error(
                &format!("{BALANCER}.type"),
                format!(
                    "a Public balancer needs {OPENSTACK}.router.externalNetwork (--os-ext-net); or use Internal"
                ),
            );
        }
        _ => {}
    }
}

fn check_settings(balancer: &ApiLoadBalancer, octavia: &Octavia, found: &mut Findings) {
    let ports = &balancer.additional_ports;
    for (index, port) in ports.iter().enumerate() {
        let path = format!("{BALANCER}.additionalPorts[{index}]");
        if *port == 0 {
            found.error(&path, "expected a port from 1 to 65535");
        } else if *port == ApiLoadBalancer::PORT || ports[..index].contains(port) {
            found.error(&path, format!("the balancer listens on {port} already"));
        }
    }
    let (monitor, path) = (balancer.monitor, format!("{BALANCER}.monitor"));
    if monitor.timeout >= monitor.delay {
        let (timeout, delay) = (monitor.timeout, monitor.delay);
        found.error(&path, format!("`timeout` ({timeout}) must be less than `delay` ({delay})"));
    }
    if balancer.flavor.is_some() && octavia.flavor_id.is_some() {
        let note = format!("give this or {OPENSTACK}.loadbalancer.flavorID, not both");
        found.error(&format!("{BALANCER}.flavor"), note);
    }
    if octavia.provider.as_deref() == Some("ovn") {
        for field in ["flavor", "availabilityZone", "idleTimeoutSeconds"] {
            found.forbid(&format!("{BALANCER}.{field}"), "the provider `ovn` has no such setting");
        }
    }
}

/// The range of a supplied subnet may be known only to the cloud; the model checks those.
fn check_vip(address: Ipv4Addr, subnets: &[Subnet]) -> Result<(), String> {
    if subnets.iter().any(|subnet| subnet.id.is_some()) {
        return Ok(());
    }
    let mut ranges = subnets.iter().filter_map(|subnet| subnet.cidr);
    let range = ranges.find(|range| range.contains(&address));
    let range = range.ok_or("it is in none of spec.subnets")?;
    if [range.network(), range.broadcast()].contains(&address) {
        Err(format!("it is no host's address in {range}"))
    } else if range.hosts().next() == Some(address) {
        Err(format!("it is the gateway of {range}"))
    } else {
        Ok(())
    }
}
