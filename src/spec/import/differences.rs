//! Where kopstack builds something else than kops does from the same manifests.

use crate::error::Result;
use crate::spec::{Amount, DnsType, Group, LoadBalancerType, Manifests, Resolved, Role};

/// Pairs of what it is about and what differs.
type Differences = Vec<(String, String)>;

const ALWAYS: [(&str, &str); 5] = [
    (
        "data",
        "new CAs and an empty etcd, whose Secrets are encrypted; kops's backups cannot be restored",
    ),
    ("credentials", "the cluster gets application credentials of its own, and never your password"),
    ("firewall", "ports 9100 and 10257-10259 stay closed; open them with securityGroupRules"),
    (
        "versions",
        "etcd, containerd and add-ons that the spec does not pin come from kopstack's channel",
    ),
    ("rolling updates", "only servers whose own inputs changed are replaced"),
];

pub fn differences(manifests: &Manifests) -> Result<Differences> {
    let spec = manifests.view()?;
    let mut found = Vec::from_iter(ALWAYS.map(|(topic, text)| (topic.into(), text.into())));
    found.extend(of_cluster(&spec).map(|(field, text)| (format!("spec.{field}"), text.into())));
    for group in &spec.groups {
        for text in of_group(&spec, group) {
            match found.iter_mut().find(|(_, other)| other == text) {
                Some((groups, _)) => *groups += &format!(", {}", group.name),
                None => found.push((format!("group {}", group.name), text.into())),
            }
        }
    }
    Ok(found)
}

fn of_cluster(spec: &Resolved) -> impl Iterator<Item = (&'static str, &'static str)> {
    let cluster = &spec.cluster;
    let (balancer, octavia) = (&cluster.api.load_balancer, &cluster.openstack().loadbalancer);
    let has_dns = cluster.topology.dns.kind != DnsType::None;
    let is_gossip = has_dns && cluster.name.ends_with(".k8s.local");
    let has_own_subnets = cluster.subnets.iter().any(|subnet| subnet.id.is_none());
    let rules = [
        (
            balancer.as_ref().is_some_and(|it| it.kind == LoadBalancerType::Internal),
            "api.loadBalancer.type",
            "an Internal balancer gets no floating IP; kops gives it one",
        ),
        (
            balancer.is_none() && octavia.is_some(),
            "api.dns",
            "the API gets no balancer; kops makes one all the same",
        ),
        (
            balancer.is_some() && octavia.as_ref().is_some_and(|it| it.provider.is_some()),
            "cloudConfig.openstack.loadbalancer.provider",
            "the API's balancer uses it too; kops leaves that one to the cloud's default",
        ),
        (is_gossip, "topology.dns", "there is no gossip: nodes are given the API's address"),
        (
            has_dns && !is_gossip,
            "topology.dns",
            "kopstack writes the API's records; no dns-controller runs, so annotations make none",
        ),
        (
            cluster.network_id.is_some() && has_own_subnets,
            "subnets",
            "the network is shared with kops's cluster, so give the subnets other ranges",
        ),
        (
            !has_own_subnets,
            "subnets",
            "they are shared with kops's cluster; their name servers and tags are left alone",
        ),
    ];
    rules.into_iter().filter(|(holds, ..)| *holds).map(|(_, field, text)| (field, text))
}

fn of_group(spec: &Resolved, group: &Group) -> impl Iterator<Item = &'static str> {
    let mut subnets = group.subnets.iter().filter_map(|name| spec.subnet(name));
    let is_named_otherwise = subnets.any(|it| it.name.trim_start_matches("utility-") != it.zone);
    let surges = !matches!(
        group.rolling_update.max_surge,
        None | Some(Amount::Count(0) | Amount::Percent(0))
    );
    let rules = [
        (
            group.root_volume_size.is_some() || group.root_volume_type.is_some(),
            "rootVolumeSize and rootVolumeType boot it from a volume; kops ignores them",
        ),
        (!group.volumes.is_empty(), "its `volumes` are created; kops ignores them"),
        (
            group.zones.is_empty() && is_named_otherwise,
            "its zone is its subnet's `zone`; kops takes the subnet's name",
        ),
        (
            group.is_autoscaled(&spec.cluster),
            "cluster-autoscaler sizes it between minSize and maxSize; kops has none on OpenStack",
        ),
        (
            group.max_size > group.min_size && !group.is_autoscaled(&spec.cluster),
            "lowering minSize drains and removes servers, down to minSize; kops stops at maxSize",
        ),
        (
            group.role == Role::Node && surges,
            "maxSurge starts extra servers, which need quota; kops starts none",
        ),
    ];
    rules.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text)
}
