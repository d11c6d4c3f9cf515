//! Defaults and checks of an InstanceGroup.

use std::collections::BTreeSet;

use super::{check_unique, cloud, host, indexed};
use crate::spec::findings::Findings;
use crate::spec::{Cluster, Group, MAY_BE_EMPTY, Role, SubnetType, names};

/// Kubernetes' own limit for a whole cluster.
const MAX_SIZE: u32 = 5000;

pub fn resolve(group: &mut Group, cluster: &Cluster, of_cluster: &Findings, found: &mut Findings) {
    found.check("metadata.name", names::part(&group.name));
    found.require("spec.role", "expected `Master`, `Node` or `Bastion`");
    found.require("spec.image", "name a Glance image");
    resolve_size(group, cluster, found);
    let is_named = |index| of_cluster.is_sound(&format!("spec.subnets[{index}].name"));
    if (0..cluster.subnets.len().max(1)).all(is_named) {
        resolve_subnets(group, cluster, of_cluster.is_sound("spec.subnets"), found);
    }
    inherit(group, cluster, found);
    group.empty_kubelet_fields = empty_kubelet_fields(group.role, of_cluster, found);
    if group.role == Role::Node && group.empty_kubelet_fields.contains(&"resolvConf") {
        found.warn(
            "an empty kubelet.resolvConf leaves CoreDNS without an upstream server, so it crashes on \
             these workers; name a file, or leave the field out",
        );
    }

    for (key, value) in &group.node_labels {
        found.check(&format!("spec.nodeLabels.{key}"), names::label(key, value));
    }
    let mut seen = BTreeSet::new();
    for (at, taint) in indexed("spec.taints", &group.taints) {
        if !seen.insert((&taint.key, &taint.effect)) {
            found.error(&at, "an earlier taint has this key and effect");
        }
    }
    let parts = &group.additional_user_data;
    check_unique("spec.additionalUserData", "name", parts.iter().map(|part| &*part.name), found);
    for (at, part) in indexed("spec.additionalUserData", parts) {
        let field = |name| format!("{at}.{name}");
        for name in ["name", "type", "content"] {
            found.require(&field(name), "every part needs a name, a type and content");
        }
        found.check(&field("name"), names::part(&part.name));
    }
    cloud::check_labels(&group.cloud_labels, found);
    host::check_units(&group.hooks, &group.file_assets, found);
    host::check_system(&group.sysctl_parameters, &group.packages, found);
    host::check_containerd(&group.containerd, found);
}

fn resolve_size(group: &mut Group, cluster: &Cluster, found: &mut Findings) {
    let has_max = found.document.gives("spec.maxSize") && found.is_sound("spec.maxSize");
    if !found.document.gives("spec.minSize") {
        let usual = if group.role == Role::Node { 2 } else { 1 };
        group.min_size = if has_max { group.max_size.min(usual) } else { usual };
    }
    if !has_max {
        group.max_size = group.min_size;
    }
    if !found.is_sound("spec.minSize") {
        return;
    }
    if group.role == Role::ControlPlane && group.min_size == 0 {
        let note = "a control-plane group needs a server; `hibernate cluster` gives them all back";
        found.error("spec.minSize", note);
    } else if group.max_size < group.min_size {
        found.error("spec.maxSize", format!("it is less than minSize, {}", group.min_size));
    } else if group.min_size > MAX_SIZE {
        found.error("spec.minSize", format!("expected at most {MAX_SIZE}"));
    } else if group.max_size > MAX_SIZE && group.is_autoscaled(cluster) {
        found.error("spec.maxSize", format!("expected at most {MAX_SIZE}"));
    }
}

fn resolve_subnets(group: &mut Group, cluster: &Cluster, kinds_known: bool, found: &mut Findings) {
    let known = cluster.subnets.iter().map(|subnet| &*subnet.name);
    for (index, name) in group.subnets.iter().enumerate() {
        let path = format!("spec.subnets[{index}]");
        if !known.clone().any(|known| known == name) {
            let advice = names::choose(name, known.clone());
            found.error(&path, format!("the cluster has no subnet {name:?}; {advice}"));
        } else if group.subnets.iter().take(index).any(|earlier| earlier == name) {
            found.error(&path, "it is listed twice");
        }
    }
    if group.subnets.is_empty() && kinds_known {
        group.subnets = default_subnets(cluster, group.role, &group.zones);
        let is_open = group.role == Role::ControlPlane
            && group.subnets.len() > group.min_size.max(1) as usize;
        if group.subnets.is_empty() || is_open {
            found.missing("spec.subnets", format!("choose from {}", names::one_of(known)));
        }
    }
}

/// Bastions go to the utility subnets if there are any, all others to the rest; those in `zones`
/// are preferred.
pub fn default_subnets(cluster: &Cluster, role: Role, zones: &[String]) -> Vec<String> {
    let has_utility = cluster.subnets.iter().any(|subnet| subnet.kind == SubnetType::Utility);
    let wants_utility = role == Role::Bastion && has_utility;
    let fitting =
        cluster.subnets.iter().filter(|s| (s.kind == SubnetType::Utility) == wants_utility);
    let in_zones: Vec<_> =
        zones.iter().flat_map(|zone| fitting.clone().filter(move |s| s.zone == *zone)).collect();
    let chosen = if in_zones.is_empty() { fitting.collect() } else { in_zones };
    chosen.into_iter().map(|subnet| subnet.name.clone()).collect()
}

fn inherit(group: &mut Group, cluster: &Cluster, found: &Findings) {
    if !found.document.gives("spec.updatePolicy") {
        group.update_policy = cluster.update_policy;
    }
    let (own, shared) = (&mut group.rolling_update, &cluster.rolling_update);
    own.drain_and_terminate = own.drain_and_terminate.or(shared.drain_and_terminate);
    own.max_unavailable = own.max_unavailable.or(shared.max_unavailable);
    own.max_surge = own.max_surge.or(shared.max_surge);
}

fn empty_kubelet_fields(role: Role, of_cluster: &Findings, found: &Findings) -> Vec<&'static str> {
    let shared = if role == Role::ControlPlane { "masterKubelet" } else { "kubelet" };
    let is_empty = |name: &&str| {
        let own = found.document.at(&format!("spec.kubelet.{name}")).filter(|it| !it.is_null());
        own.or(of_cluster.document.at(&format!("spec.{shared}.{name}"))).is_some_and(|it| it == "")
    };
    MAY_BE_EMPTY.into_iter().filter(is_empty).collect()
}

pub fn check_against(group: &Group, others: &[Group], found: &mut Findings) {
    if let Some(other) = others.iter().find(|other| other.dns_label() == group.dns_label()) {
        let note = format!("its servers would get the same names as those of {:?}", other.name);
        found.error("metadata.name", note);
    }
    let mut sharing =
        others.iter().filter(|other| other.server_group_name == group.server_group_name);
    if let Some(other) =
        sharing.find(|other| other.server_group_policy != group.server_group_policy)
    {
        let (name, policy) = (&other.name, &other.server_group_policy);
        let note = format!("it shares a server group with {name:?}, whose policy is {policy}");
        found.error("metadata.annotations", note);
    }
}
