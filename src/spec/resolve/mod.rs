//! From documents to the typed view: kops's defaults, and every check of meaning.

mod additions;
mod annotations;
mod api;
mod autoscaler;
mod cilium;
mod cloud;
mod cluster;
mod containerd;
mod containerd_keys;
mod etcd;
mod group;
mod host;
mod mounts;
mod network;
mod workers;

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) use self::annotations::is_unknown as is_unknown_annotation;
pub use self::containerd::refusals as containerd_refusals;
pub(super) use self::group::default_subnets;
use super::document::{Credential, Manifest};
use super::findings::Findings;
use super::{Cluster, Document, Group, Manifests, Role, SshKey, Subnet, components, scheduler};
use crate::error::{Context, Error, Result};
use crate::yaml::limits::MAX_MISTAKES;

/// Twice what Kubernetes supports.
const MAX_SERVERS: u64 = 10_000;

/// A cluster with every default filled in.
#[derive(Debug, Clone)]
pub struct Resolved {
    pub cluster: Cluster,
    /// Sorted by name.
    pub groups: Vec<Group>,
    /// Empty only when `sshKeyName` is empty, or names a key pair that exists already.
    pub ssh_keys: Vec<SshKey>,
    /// Kubernetes objects to apply to the cluster.
    pub objects: Vec<Value>,
    pub warnings: Vec<String>,
}

impl Resolved {
    pub fn subnet(&self, name: &str) -> Option<&Subnet> {
        self.cluster.subnets.iter().find(|subnet| subnet.name == name)
    }

    /// The zones that a group's servers are spread over, each once.
    pub fn zones<'a>(&'a self, group: &'a Group) -> Vec<&'a str> {
        let of_subnets = group.subnets.iter().filter_map(|name| Some(&self.subnet(name)?.zone));
        let zones = group.zones.iter().chain(of_subnets.filter(|_| group.zones.is_empty()));
        zones.map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Requirement {
    /// The documents given must be valid. Groups and the SSH key may follow later.
    Storable,
    Complete,
}

pub(super) struct Resolution<'m> {
    pub resolved: Resolved,
    findings: Vec<Findings<'m>>,
}

impl Resolution<'_> {
    pub fn errors(&self) -> Vec<Error> {
        self.findings.iter().flat_map(Findings::errors).collect()
    }

    /// The warnings about the chosen documents. One that several share is given once.
    pub fn warnings(&self, chosen: impl Fn(&Document) -> bool) -> Vec<String> {
        let mut folded: Vec<(String, String)> = Vec::new();
        for found in self.findings.iter().filter(|found| chosen(found.document)) {
            for warning in found.warnings() {
                match folded.iter_mut().find(|(_, other)| *other == warning) {
                    Some((whom, _)) => *whom += &format!(", {}", found.document.name()),
                    None => folded.push((found.document.title(), warning)),
                }
            }
        }
        folded.into_iter().map(|(whom, warning)| format!("{whom}: {warning}")).collect()
    }
}

/// Mistakes in the documents are in the result, beside as much of the view as could be read.
pub(super) fn resolve(manifests: &Manifests, requirement: Requirement) -> Result<Resolution<'_>> {
    let (Manifest { metadata, spec, .. }, mut of_cluster) = typed(manifests.cluster())?;
    let mut cluster = Cluster { name: metadata.name, ..spec };
    cluster::resolve(&mut cluster, &mut of_cluster);
    workers::check_repair(&cluster, &mut of_cluster);
    additions::check_cluster(&cluster, &mut of_cluster);
    autoscaler::check_cluster(&cluster, &mut of_cluster);
    containerd::check(&cluster.containerd, &cluster, &mut of_cluster);

    let (mut groups, mut findings) = (Vec::new(), Vec::new());
    let mut mistakes = 0;
    for document in manifests.groups() {
        if mistakes >= MAX_MISTAKES {
            break;
        }
        let (Manifest { metadata, spec, .. }, mut found) = typed(document)?;
        let mut group = Group { name: metadata.name, ..spec };
        group::resolve(&mut group, &cluster, &of_cluster, &mut found);
        components::check_group(&group, &cluster, &mut of_cluster, &mut found);
        annotations::resolve(&mut group, &metadata.annotations, &mut found);
        additions::check_group(&group, &cluster, &of_cluster, &mut found);
        containerd::check(&group.containerd, &cluster, &mut found);
        containerd::check_merged(&group, &cluster, &mut found);
        autoscaler::check_group(&group, &cluster, &mut found);
        workers::check_group(&group, &cluster, &mut found);
        mounts::check(&group, &mut found);
        group::check_against(&group, &groups, &mut found);
        mistakes += found.mistakes();
        groups.push(group);
        findings.push(found);
    }
    let servers: u64 = groups.iter().map(|group| u64::from(group.min_size)).sum();
    if let Some(last) = findings.last_mut().filter(|_| mistakes == 0 && servers > MAX_SERVERS) {
        let note =
            format!("the groups add up to {servers} servers; expected at most {MAX_SERVERS}");
        last.error("spec.minSize", note);
    }
    if mistakes < MAX_MISTAKES && findings.iter().all(|found| found.is_sound("spec.role")) {
        etcd::check_placement(&cluster, &groups, requirement, &mut of_cluster);
    }
    components::check_files(&cluster, &groups, &mut of_cluster);
    findings.insert(0, of_cluster);

    if let Some(document) = manifests.ssh_credential() {
        let (Manifest::<Credential> { spec, .. }, mut found) = typed(document)?;
        found.check("spec.publicKey", SshKey::parse_all(&spec.public_key).map(drop));
        findings.push(found);
    }
    let mut objects = Vec::new();
    for object in manifests.objects() {
        let mut found = Findings::new(object);
        if scheduler::is_configuration(object) {
            let first = cluster.scheduler_configuration.take();
            let read = scheduler::read(first.is_none(), &mut found);
            cluster.scheduler_configuration = first.or(read);
        } else {
            found.require("metadata.name", "every object needs a name");
            objects.push(object.value().clone());
        }
        findings.push(found);
    }

    let ssh_keys = manifests.ssh_keys();
    let resolved = Resolved { cluster, groups, ssh_keys, objects, warnings: Vec::new() };
    let mut outcome = Resolution { resolved, findings };
    outcome.resolved.warnings = outcome.warnings(|_| true);
    Ok(outcome)
}

fn typed<S: Default + DeserializeOwned>(
    document: &Document,
) -> Result<(Manifest<S>, Findings<'_>)> {
    let (effective, found) = document.checked();
    let manifest = serde_path_to_error::deserialize(effective)
        .context(|| format!("could not read {}", document.title()))?;
    Ok((manifest, found))
}

/// What a cluster may be stored without, but not built.
pub(super) fn lacking(Resolved { cluster, groups, ssh_keys, .. }: &Resolved) -> Vec<Error> {
    let name = &cluster.name;
    let mut errors = Vec::new();
    if !groups.iter().any(|group| group.role == Role::ControlPlane) {
        errors.push(
            Error::new(format!("cluster {name} has no control-plane instance group")).hint(
                format!("add one:  kopstack create ig NAME --role control-plane --name {name}"),
            ),
        );
    }
    if ssh_keys.is_empty() && cluster.ssh_key_name.is_none() && !cluster.needs_no_ssh_key {
        errors.push(
            Error::new(format!("cluster {name} has no SSH public key"))
                .hint(format!(
                    "add one:  kopstack create sshpublickey {name} -i ~/.ssh/id_ed25519.pub"
                ))
                .hint("or, for servers without a key, set spec.sshKeyName to \"\""),
        );
    }
    errors
}

/// The items of the list at `path`, each with its own path.
fn indexed<L: IntoIterator>(path: &str, list: L) -> impl Iterator<Item = (String, L::Item)> {
    list.into_iter().enumerate().map(move |(index, item)| (format!("{path}[{index}]"), item))
}

/// Reports each item of the list at `path` whose `field` repeats an earlier one's.
fn check_unique<'a>(
    path: &str,
    field: &str,
    values: impl IntoIterator<Item = &'a str>,
    found: &mut Findings,
) {
    let mut seen = BTreeSet::new();
    for (at, value) in indexed(path, values) {
        if !value.is_empty() && !seen.insert(value) {
            found.error(&format!("{at}.{field}"), "an earlier entry has the same");
        }
    }
}
