//! Refuses settings that would stop one of Kubernetes' components, by the cluster's minor.
//!
//! Each component's file holds its rules, taken from the validation in Kubernetes' source. The
//! `tables` hold the names that change from minor to minor.

mod api_server;
mod common;
mod files;
mod gates;
mod known;
mod kubelet;
mod others;
mod relation;
mod rule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::files::configures_anonymous;
use self::relation::{Conflict, Fields, Relation};
use self::rule::{Rule, Violation};
use super::findings::{Findings, printable};
use super::{Cluster, Group, Role, Settings, flag_text, internal_name};

struct RuleSet {
    /// Fields, separated by white space, and what each must be.
    rules: &'static [(&'static str, Rule)],
    relations: &'static [Relation],
}

type Component = &'static [RuleSet];

const API_SERVER: Component = &[common::EVERY, common::SERVER, common::POD, api_server::RULES];
const CONTROLLER_MANAGER: Component =
    &[common::EVERY, common::SERVER, common::POD, common::CLIENT, others::CONTROLLER_MANAGER];
const SCHEDULER: Component =
    &[common::EVERY, common::SERVER, common::POD, common::CLIENT, others::SCHEDULER];
const PROXY: Component = &[common::EVERY, common::POD, others::PROXY];
const KUBELET: Component = &[common::EVERY, common::SERVER, kubelet::RULES];
const WORKER_KUBELET: Component =
    &[common::EVERY, common::SERVER, kubelet::RULES, kubelet::OF_WORKER];

fn static_pods(cluster: &Cluster) -> [(&'static str, &Settings, Component); 3] {
    [
        ("spec.kubeAPIServer", &cluster.kube_api_server, API_SERVER),
        ("spec.kubeControllerManager", &cluster.kube_controller_manager, CONTROLLER_MANAGER),
        ("spec.kubeScheduler", &cluster.kube_scheduler, SCHEDULER),
    ]
}

/// All that can be judged without the groups.
pub fn check_cluster(cluster: &Cluster, found: &mut Findings) {
    let minor = cluster.kubernetes_version.minor;
    // Without kube-proxy, its other fields stop nothing.
    let proxy = Some(("spec.kubeProxy", &cluster.kube_proxy, PROXY))
        .filter(|(_, settings, _)| settings.flag("enabled") != Some(false));
    for (at, settings, component) in static_pods(cluster).into_iter().chain(proxy) {
        let view = Fields { settings, minor };
        check_fields(at, view, component, found);
        for broken in broken(view, component) {
            report_broken(at, view, broken, found);
        }
    }
    for (at, settings) in
        [("spec.kubelet", &cluster.kubelet), ("spec.masterKubelet", &cluster.master_kubelet)]
    {
        check_fields(at, Fields { settings, minor }, KUBELET, found);
    }
    let own_issuer = format!("https://{}", internal_name(&cluster.name));
    let api = Fields { settings: &cluster.kube_api_server, minor };
    if !api.has("serviceAccountIssuer")
        && api.items("additionalServiceAccountIssuers").contains(&own_issuer)
    {
        let note = format!("{own_issuer} is the first issuer already");
        found.error("spec.kubeAPIServer.additionalServiceAccountIssuers", note);
    }
}

/// A group's kubelet is judged as laid over the cluster's. A violation is reported on the group if
/// that sets one of the fields.
pub fn check_group<'d>(
    group: &Group,
    cluster: &Cluster,
    of_cluster: &mut Findings<'d>,
    found: &mut Findings<'d>,
) {
    let (at, shared, component) = match group.role {
        Role::ControlPlane => ("spec.masterKubelet", &cluster.master_kubelet, KUBELET),
        _ => ("spec.kubelet", &cluster.kubelet, WORKER_KUBELET),
    };
    let minor = cluster.kubernetes_version.minor;
    let own = Fields { settings: &group.kubelet, minor };
    check_fields("spec.kubelet", own, KUBELET, found);
    if group.role == Role::Bastion {
        return;
    }
    let merged = shared.under(&group.kubelet);
    let view = Fields { settings: &merged, minor };
    for broken in broken(view, component) {
        let is_read =
            |key: &&str| is_sound(at, key, of_cluster) && is_sound("spec.kubelet", key, found);
        if !broken.keys.iter().all(is_read) {
            continue;
        }
        if broken.keys.iter().any(|key| own.has(key)) {
            report_broken("spec.kubelet", own, broken, found);
        } else {
            report_broken(at, view, broken, of_cluster);
        }
    }
    for (key, path) in named_files(view, KUBELET) {
        if !files::is_provided(cluster, group, &path) {
            let (at, found) =
                if own.has(key) { ("spec.kubelet", &mut *found) } else { (at, &mut *of_cluster) };
            found.warn(lacking(&format!("{at}.{key}"), &path, ""));
        }
    }
}

/// What the static pods need of the control planes' files.
pub fn check_files(cluster: &Cluster, groups: &[Group], found: &mut Findings) {
    let bare = Group { role: Role::ControlPlane, ..Group::default() };
    let mut planes = Vec::from_iter(groups.iter().filter(|group| group.role == Role::ControlPlane));
    if planes.is_empty() {
        planes.push(&bare);
    }
    for (at, settings, component) in static_pods(cluster) {
        let view = Fields { settings, minor: cluster.kubernetes_version.minor };
        for (key, path) in named_files(view, component) {
            let without = planes.iter().filter(|group| !files::is_provided(cluster, group, &path));
            let without = Vec::from_iter(without.map(|group| group.name.as_str()));
            let place = match without.len() {
                0 => continue,
                all if all == planes.len() => " on the control planes".into(),
                _ => format!(" on {}", without.join(", ")),
            };
            found.warn(lacking(&format!("{at}.{key}"), &path, &place));
        }
    }
    if cluster.kube_api_server.contains_key("anonymousAuth")
        && planes.iter().any(|group| configures_anonymous(cluster, group))
    {
        let note = "`authenticationConfigFile` has an `anonymous` block too; remove one of them";
        found.error("spec.kubeAPIServer.anonymousAuth", note);
    }
}

fn lacking(field: &str, path: &str, place: &str) -> String {
    format!(
        "{field}: nothing provides {}{place}, and the component needs it; add it to fileAssets unless the image has it",
        printable(path)
    )
}

fn rules(component: Component) -> impl Iterator<Item = (&'static str, &'static Rule)> {
    let rules = component.iter().flat_map(|set| set.rules);
    rules.flat_map(|(keys, rule)| keys.split_whitespace().map(move |key| (key, rule)))
}

fn named_files(view: Fields, component: Component) -> Vec<(&'static str, String)> {
    let keys = rules(component).filter(|(_, rule)| matches!(rule, Rule::File));
    let paths = keys.flat_map(|(key, _)| {
        let paths = match view.get(key) {
            Some(Value::Array(paths)) => paths.iter().map(flag_text).collect(),
            path => Vec::from_iter(path.map(flag_text)),
        };
        paths.into_iter().map(move |path| (key, path))
    });
    paths.collect()
}

fn check_fields(at: &str, view: Fields, component: Component, found: &mut Findings) {
    // Only the first violation of each value is reported.
    let mut violations = BTreeMap::new();
    for (key, rule) in rules(component) {
        let Some(value) = view.get(key) else { continue };
        for (within, violation) in rule::violations(rule, value, view.minor) {
            violations.entry(format!("{at}.{key}{within}")).or_insert(violation);
        }
    }
    for (path, violation) in violations {
        report(&path, violation, found);
    }
}

fn broken(view: Fields<'_>, component: Component) -> impl Iterator<Item = Conflict> {
    let relations = component.iter().flat_map(|set| set.relations);
    relations.filter_map(move |relation| relation.broken(view))
}

fn is_sound(at: &str, key: &str, found: &Findings) -> bool {
    found.is_sound(&format!("{at}.{key}"))
}

/// Reports a conflict at the first of its fields that `view` sets.
fn report_broken(at: &str, view: Fields, conflict: Conflict, found: &mut Findings) {
    let Conflict { keys, violation } = conflict;
    if keys.iter().all(|key| is_sound(at, key, found)) {
        let key = keys.iter().find(|key| view.has(key));
        report(&key.map_or(at.into(), |key| format!("{at}.{key}")), violation, found);
    }
}

fn report(path: &str, Violation { note, is_fatal }: Violation, found: &mut Findings) {
    if !is_fatal {
        found.warn(format!("{}: {note}", printable(path)));
    } else if found.is_sound(path) {
        found.invalid(path, note);
    }
}
