//! The manifests of a kops cluster, rewritten for a new one that can run beside it.

mod differences;

use serde_json::Value;

pub use self::differences::differences;
use super::document::CLUSTER_LABEL;
use super::{Document, Kind, Manifests};

pub struct Imported {
    /// The Cluster comes first.
    pub documents: Vec<Document>,
    /// A line for each field that was changed, besides the name.
    pub rewritten: Vec<String>,
}

/// `config_base` is the new cluster's folder in its store.
pub fn copy(source: &Manifests, name: &str, config_base: &str) -> Imported {
    let mut rewritten = Vec::new();
    let copy = |document: &Document| {
        let mut value = document.value().clone();
        if let Some(Value::Object(metadata)) = value.get_mut("metadata") {
            if document.kind() != Kind::Object {
                metadata.retain(|key, _| !matches!(&**key, "creationTimestamp" | "generation"));
            }
            if let Some(label) = metadata.get_mut("labels").and_then(|it| it.get_mut(CLUSTER_LABEL))
            {
                *label = name.into();
            }
            if document.kind() == Kind::Cluster {
                metadata.insert("name".into(), name.into());
            }
        }
        let mut document = Document::with_value(value);
        if document.kind() == Kind::Cluster {
            let mut rewrite = Rewrite { cluster: &mut document, log: &mut rewritten };
            rewrite.all(source.name(), name, config_base);
        }
        document
    };
    Imported { documents: source.documents().map(copy).collect(), rewritten }
}

struct Rewrite<'a> {
    cluster: &'a mut Document,
    log: &'a mut Vec<String>,
}

impl Rewrite<'_> {
    fn all(&mut self, old: &str, new: &str, config_base: &str) {
        // The cloud controller and the CSI driver mark what they make with these alone.
        self.field("cloudConfig.openstack.blockStorage.clusterName", |_| Some(new.into()));
        self.field("cloudControllerManager.clusterName", |_| Some(new.into()));
        self.field("kubeControllerManager.clusterName", |given| given.map(|_| new.into()));
        self.field("configBase", |_| Some(config_base.into()));
        for path in ["keyStore", "secretStore", "masterInternalName"] {
            self.field(path, |_| None);
        }
        for index in 0..self.list("etcdClusters").len() {
            let path = format!("etcdClusters[{index}].backups.backupStore");
            self.field(&path, |given| given.map(|_| format!("{config_base}/backups")));
        }
        // The network that kopstack makes is named after the cluster too.
        for list in ["internalNetworkNames", "publicNetworkNames"] {
            let list = format!("cloudConfig.openstack.network.{list}");
            let own = self.list(&list).iter().position(|name| name == old);
            let is_made = self.cluster.at("spec.networkID").is_none_or(Value::is_null);
            if let Some(index) = own.filter(|_| is_made) {
                self.field(&format!("{list}[{index}]"), |_| Some(new.into()));
            }
        }
        let moved = |name: &str| Some(format!("{}.{new}", name.strip_suffix(&format!(".{old}"))?));
        // Any other name is left as it is, since its DNS record belongs to the old cluster.
        self.field("masterPublicName", |given| moved(given?));
        self.field("topology.bastion.bastionPublicName", |given| moved(given?));
        self.field("dnsZone", |given| given.filter(|zone| *zone != old).map(String::from));
    }

    fn list(&self, path: &str) -> &[Value] {
        self.cluster.at(&format!("spec.{path}")).and_then(Value::as_array).map_or(&[], |it| it)
    }

    /// Sets or removes a text field. One that cannot be set is left to the checks.
    fn field(&mut self, path: &str, wanted: impl FnOnce(Option<&str>) -> Option<String>) {
        let path = format!("spec.{path}");
        let given = self.cluster.at(&path).and_then(Value::as_str).map(String::from);
        let wanted = wanted(given.as_deref());
        if wanted != given && self.cluster.change(&path, wanted.as_deref()).is_ok() {
            let [given, wanted] = [given, wanted].map(|it| it.unwrap_or_else(|| "(none)".into()));
            self.log.push(format!("{path}  {given} -> {wanted}"));
        }
    }
}
