//! The API's balancer, as the service and the provider that this cloud has can give it.

use std::collections::BTreeSet;
use std::time::Duration;

use ipnet::IpNet;

use super::network::Layout;
use super::offerings::find;
use super::{API, Inputs, Model, providers};
use crate::engine::Ref;
use crate::error::Error;
use crate::openstack::octavia::{Api, Choice};
use crate::resources::{Balancer, Firewall, Front, Peer, Port, Rule, SecurityGroup, Traffic};
use crate::spec::{ApiLoadBalancer, Cluster, public_name};

/// Octavia's 50 s would cut off watches and `kubectl exec`.
const IDLE_TIMEOUT_SECONDS: u32 = 60 * 60;

pub fn is_ovn(inputs: &Inputs<'_>) -> bool {
    inputs.offerings.topology.balancer_api == Some(Api::Octavia)
        && providers::of_api(inputs) == Some(providers::OVN)
}

fn ports(cluster: &Cluster) -> impl Iterator<Item = u16> {
    cluster.api.additional_ports().iter().copied().chain([Balancer::PORT])
}

/// Who may connect. The cluster's own ranges are among them, so the nodes are never locked out, and
/// so the list is never empty, which to Octavia means everyone.
fn allowed(cluster: &Cluster, layout: &Layout) -> Vec<IpNet> {
    let clients = cluster.kubernetes_api_access.iter().filter(|range| range.addr().is_ipv4());
    let mut ranges: Vec<IpNet> = clients.chain(&layout.inside).copied().collect();
    ranges.sort();
    ranges.dedup_by(|later, earlier| earlier.contains(&*later));
    ranges
}

/// Neutron LBaaS has no allow list, so its port gets a security group that is one.
pub fn security_group(
    inputs: &Inputs<'_>,
    layout: &Layout,
    model: &mut Model,
) -> Option<Ref<SecurityGroup>> {
    let cluster = &inputs.spec.cluster;
    inputs.offerings.topology.balancer_api.filter(|api| *api == Api::Neutron)?;
    let label = format!("api.{}", cluster.name);
    let group = model.blueprint.add(SecurityGroup { name: API.into(), label });
    let ingress = ports(cluster).flat_map(|port| {
        let rule = move |range| Rule { traffic: Traffic::tcp(port), from: Peer::Range(range) };
        allowed(cluster, layout).into_iter().map(rule)
    });
    let rules = Firewall { group: group.clone(), ingress: ingress.collect(), declared: Vec::new() };
    model.blueprint.add(rules);
    Some(group)
}

pub fn build(
    inputs: &Inputs<'_>,
    layout: &Layout,
    wanted: &ApiLoadBalancer,
    front: Front,
    members: Vec<Ref<Port>>,
    model: &mut Model,
) -> Ref<Balancer> {
    let cluster = &inputs.spec.cluster;
    let settings = cluster.openstack().loadbalancer.clone().unwrap_or_default();
    let idle_timeout = wanted.idle_timeout_seconds.unwrap_or(IDLE_TIMEOUT_SECONDS);
    let out = BTreeSet::from_iter(inputs.out_of_balancer.iter().map(ToString::to_string));
    let has_others = members.iter().any(|member| !out.contains(member.name()));
    let mut balancer = Balancer {
        label: public_name(cluster),
        api: inputs.offerings.topology.balancer_api.unwrap_or(Api::Octavia),
        front,
        provider: settings.provider,
        flavor_id: settings.flavor_id,
        zone: None,
        algorithm: settings.method.unwrap_or_else(|| "ROUND_ROBIN".into()),
        allowed: Vec::new(),
        idle_timeout: Duration::from_secs(idle_timeout.into()),
        probes: wanted.monitor,
        ports: ports(cluster).collect(),
        members,
        out_of_balancer: if has_others { out } else { BTreeSet::new() },
        only_members: inputs.step.is_some(),
        subnets: layout.subnets.iter().map(|part| (part.cidr, part.subnet.clone())).collect(),
    };
    match inputs.offerings.topology.balancer_api {
        Some(Api::Octavia) => fit_to_octavia(inputs, layout, wanted, &mut balancer, model),
        Some(Api::Neutron) => fit_to_neutron(inputs, wanted, model),
        None => model.problems.push(
            Error::new("the spec asks for a load balancer, but this cloud has no Octavia")
                .hint("remove spec.api.loadBalancer and cloudConfig.openstack.loadbalancer")
                .hint("or, if its Neutron has LBaaS v2, set loadbalancer.useOctavia: false"),
        ),
    }
    model.blueprint.add(balancer)
}

fn fit_to_octavia(
    inputs: &Inputs<'_>,
    layout: &Layout,
    wanted: &ApiLoadBalancer,
    balancer: &mut Balancer,
    model: &mut Model,
) {
    let (cluster, topology) = (&inputs.spec.cluster, &inputs.offerings.topology);
    if cluster.openstack().loadbalancer.iter().any(|it| it.use_octavia == Some(false)) {
        model
            .warn("useOctavia is false, but this cloud has no Neutron LBaaS: using Octavia".into());
    }
    balancer.provider = providers::of_api(inputs).map(String::from);
    if providers::named(cluster).is_none() {
        model.pins.balancer_provider.clone_from(&balancer.provider);
    }
    if is_ovn(inputs) {
        if balancer.algorithm == "SOURCE_IP" {
            model.warn("OVN has no loadbalancer.method SOURCE_IP: using SOURCE_IP_PORT".into());
        }
        balancer.algorithm = "SOURCE_IP_PORT".into();
        refuse_amphora_settings(wanted, "OVN, this cloud's only provider,", "remove it", model);
        return;
    }
    balancer.allowed = allowed(cluster, layout);

    let mut choose = |what, name: &String, choices: &[Choice]| {
        model.check(find(what, name, choices.iter(), |it| (&it.id, &it.name))).cloned()
    };
    if let Some(name) = &wanted.flavor {
        let flavor = choose("balancer flavor", name, &topology.balancer_flavors);
        balancer.flavor_id = flavor.map(|it| it.id);
    }
    if let Some(name) = &wanted.availability_zone {
        balancer.zone = choose("balancer zone", name, &topology.balancer_zones).map(|it| it.name);
    }
}

fn refuse_amphora_settings(wanted: &ApiLoadBalancer, who: &str, cure: &str, model: &mut Model) {
    for (field, given) in [
        ("flavor", wanted.flavor.is_some()),
        ("availabilityZone", wanted.availability_zone.is_some()),
        ("idleTimeoutSeconds", wanted.idle_timeout_seconds.is_some()),
    ] {
        if given {
            let error = Error::new(format!("{who} cannot honour api.loadBalancer.{field}"));
            model.problems.push(error.hint(cure));
        }
    }
}

fn fit_to_neutron(inputs: &Inputs<'_>, wanted: &ApiLoadBalancer, model: &mut Model) {
    refuse_amphora_settings(wanted, "Neutron LBaaS", "remove it, or use Octavia", model);
    model.warn(
        "Neutron LBaaS has no idle timeout to set: it may cut off quiet watches and exec".into(),
    );
    if !inputs.offerings.has_octavia {
        model.warn("Services get no load balancers: the cloud controller needs Octavia".into());
    }
}
