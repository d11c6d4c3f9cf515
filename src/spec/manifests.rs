//! All documents of one cluster: the unit that is stored.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::resolve::{Requirement, lacking, resolve};
use super::{Cluster, Document, Kind, Resolved, SshKey, names};
use crate::error::{Context, Error, Result};
use crate::text;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifests {
    cluster: Document,
    /// Sorted by name.
    instance_groups: Vec<Document>,
    ssh_credential: Option<Document>,
    /// In the order given, which may be the order they must be applied in.
    objects: Vec<Document>,
}

impl Manifests {
    pub(super) fn new(cluster: Document) -> Self {
        Self { cluster, instance_groups: Vec::new(), ssh_credential: None, objects: Vec::new() }
    }

    /// From the files of another tool's store. They are read, but their fields are not checked.
    pub fn unchecked(files: &[(String, Vec<u8>)], ssh_key: Option<Document>) -> Result<Self> {
        let mut documents = Vec::new();
        for (name, bytes) in files {
            let text = text::decode(bytes).context(|| format!("could not read {name}"))?;
            let (found, errors) = Document::read(name, &text);
            Error::all(errors)?;
            documents.extend(found);
        }
        let cluster = documents.iter().find(|document| document.kind() == Kind::Cluster).cloned();
        let mut manifests = Self::new(cluster.ok_or_else(|| Error::new("there is no Cluster"))?);
        for document in documents.into_iter().chain(ssh_key) {
            manifests.put(document.labelled(manifests.name()));
        }
        Ok(manifests)
    }

    pub fn name(&self) -> &str {
        self.cluster.name()
    }

    pub fn cluster(&self) -> &Document {
        &self.cluster
    }

    pub fn groups(&self) -> &[Document] {
        &self.instance_groups
    }

    pub fn group(&self, name: &str) -> Result<&Document> {
        self.groups().iter().find(|group| group.name() == name).ok_or_else(|| {
            Error::new(format!("cluster {} has no instance group {name:?}", self.name()))
                .hint(names::choose(name, self.groups().iter().map(Document::name)))
        })
    }

    pub fn ssh_credential(&self) -> Option<&Document> {
        self.ssh_credential.as_ref()
    }

    pub fn ssh_keys(&self) -> Vec<SshKey> {
        let text = self.ssh_credential().and_then(|it| it.value()["spec"]["publicKey"].as_str());
        text.and_then(|text| SshKey::parse_all(text).ok()).unwrap_or_default()
    }

    pub fn objects(&self) -> &[Document] {
        &self.objects
    }

    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        let groups = std::iter::once(&self.cluster).chain(self.groups());
        groups.chain(self.ssh_credential()).chain(self.objects())
    }

    /// Adds a document, or replaces the one with the same key. Returns whether it replaced one.
    pub(super) fn put(&mut self, document: Document) -> bool {
        let list = match document.kind() {
            Kind::Cluster => {
                self.cluster = document;
                return true;
            }
            Kind::SshCredential => return self.ssh_credential.replace(document).is_some(),
            Kind::InstanceGroup => &mut self.instance_groups,
            Kind::Object => &mut self.objects,
        };
        if let Some(namesake) = list.iter_mut().find(|other| other.key() == document.key()) {
            *namesake = document;
            return true;
        }
        list.push(document);
        self.instance_groups.sort_by(|a, b| a.name().cmp(b.name()));
        false
    }

    /// Ranges cut from `networkCIDR` depend on the number of subnets. They are written down and
    /// carried over, as otherwise adding a subnet would move those that servers already live in.
    pub(super) fn pin_cidrs(&mut self, from: &Cluster) {
        let network = from.network_cidr.map(|cidr| cidr.to_string());
        if self.cluster.value()["spec"]["networkCIDR"].as_str() == network.as_deref() {
            self.cluster.pin_cidrs(&from.subnets);
        }
    }

    /// Refuses a group that an etcd member lives on.
    pub fn remove_group(&mut self, name: &str) -> Result<()> {
        self.group(name)?;
        for etcd in self.view()?.cluster.etcd_clusters {
            if let Some(member) = etcd.members.iter().find(|member| member.instance_group == name) {
                let (member, etcd, cluster) = (&member.name, &etcd.name, self.name());
                return Err(Error::new(format!(
                    "instance group {name} holds member {member} of etcd cluster {etcd}"
                ))
                .hint(format!(
                    "take it out of spec.etcdClusters first:  kopstack edit cluster {cluster}"
                )));
            }
        }
        self.instance_groups.retain(|group| group.name() != name);
        Ok(())
    }

    pub(super) fn remove_object(&mut self, object: &Document) {
        self.objects.retain(|it| it.key() != object.key());
    }

    /// A `maxSize` that was the same follows.
    pub fn set_min_size(&mut self, name: &str, size: u32) -> Result<()> {
        let mut value = self.group(name)?.value().clone();
        let had = self.view()?.groups.iter().find(|it| it.name == name).map(|it| it.min_size);
        if let Some(Value::Object(spec)) = value.get_mut("spec") {
            spec.insert("minSize".into(), size.into());
            if let Some(max) = spec.get_mut("maxSize").filter(|max| **max == json!(had)) {
                *max = size.into();
            }
        }
        self.put(Document::with_value(value));
        Ok(())
    }

    /// Says whether there was one.
    pub fn remove_ssh_key(&mut self) -> bool {
        self.ssh_credential.take().is_some()
    }

    /// The typed view, checked to be complete enough to build a cluster from.
    pub fn resolve(&self) -> Result<Resolved> {
        let outcome = resolve(self, Requirement::Complete)?;
        Error::all(outcome.errors().into_iter().chain(lacking(&outcome.resolved)))?;
        Ok(outcome.resolved)
    }

    /// The typed view of whatever is there, unchecked: for listing, never for building.
    pub fn view(&self) -> Result<Resolved> {
        Ok(resolve(self, Requirement::Storable)?.resolved)
    }

    /// The Cluster document with its defaults written out.
    pub fn full_cluster(&self) -> Result<Document> {
        Ok(self.cluster_with_defaults(&self.view()?.cluster))
    }

    pub(super) fn cluster_with_defaults(&self, resolved: &Cluster) -> Document {
        let cluster = Cluster { name: String::new(), ..resolved.clone() };
        let mut value = self.cluster.value().clone();
        if let Some(spec) = value.get_mut("spec") {
            fill(spec, json!(cluster));
        }
        Document::with_value(value)
    }
}

/// Adds to `given` what `defaults` has, leaving out whatever is off or empty.
fn fill(given: &mut Value, defaults: Value) {
    match (given, defaults) {
        (Value::Object(given), Value::Object(defaults)) => {
            for (key, default) in defaults {
                if let Some(value) = given.get_mut(&key) {
                    fill(value, default);
                } else if let Some(default) = pruned(default) {
                    given.insert(key, default);
                }
            }
        }
        (Value::Array(given), Value::Array(defaults)) => {
            given.iter_mut().zip(defaults).for_each(|(value, default)| fill(value, default));
        }
        _ => {}
    }
}

fn pruned(value: Value) -> Option<Value> {
    match value {
        Value::Object(map) => {
            let kept: serde_json::Map<_, _> =
                map.into_iter().filter_map(|(key, value)| Some((key, pruned(value)?))).collect();
            (!kept.is_empty()).then(|| kept.into())
        }
        Value::Null | Value::Bool(false) => None,
        _ if value == "" || value == 0 || value.as_array().is_some_and(Vec::is_empty) => None,
        _ => Some(value),
    }
}
