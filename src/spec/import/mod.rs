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
        if let Some(spec) = value.get_mut("spec").filter(|_| document.kind() == Kind::Cluster) {
            Rewrite { spec, log: &mut rewritten }.all(source.name(), name, config_base);
        }
        Document::with_value(value)
    };
    Imported { documents: source.documents().map(copy).collect(), rewritten }
}

struct Rewrite<'a> {
    spec: &'a mut Value,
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
        for index in 0..self.spec["etcdClusters"].as_array().map_or(0, Vec::len) {
            let path = format!("etcdClusters.{index}.backups.backupStore");
            self.field(&path, |given| given.map(|_| format!("{config_base}/backups")));
        }
        // The network that kopstack makes is named after the cluster too.
        for list in ["internalNetworkNames", "publicNetworkNames"] {
            let names = &self.spec["cloudConfig"]["openstack"]["network"][list];
            let own = names.as_array().and_then(|names| names.iter().position(|it| it == old));
            if let Some(index) = own.filter(|_| self.spec["networkID"].is_null()) {
                let path = format!("cloudConfig.openstack.network.{list}.{index}");
                self.field(&path, |_| Some(new.into()));
            }
        }
        let moved = |name: &str| Some(format!("{}.{new}", name.strip_suffix(&format!(".{old}"))?));
        // Any other name is left as it is, since its DNS record belongs to the old cluster.
        self.field("masterPublicName", |given| moved(given?));
        self.field("topology.bastion.bastionPublicName", |given| moved(given?));
        self.field("dnsZone", |given| given.filter(|zone| *zone != old).map(String::from));
    }

    /// Sets or removes a text field. A number in `path` is an index.
    fn field(&mut self, path: &str, wanted: impl FnOnce(Option<&str>) -> Option<String>) {
        let pointer = format!("/{}", path.replace('.', "/"));
        let given = self.spec.pointer(&pointer).and_then(Value::as_str).map(String::from);
        let wanted = wanted(given.as_deref());
        if wanted == given {
            return;
        }
        let (parents, key) = path.rsplit_once('.').unwrap_or(("", path));
        let block =
            parents.split_terminator('.').try_fold(&mut *self.spec, |value, step| match value {
                Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
                Value::Object(_) | Value::Null => Some(&mut value[step]),
                _ => None,
            });
        match (block, &wanted) {
            (Some(Value::Object(block)), None) => drop(block.remove(key)),
            (Some(block @ (Value::Object(_) | Value::Null)), Some(text)) => {
                block[key] = (&**text).into()
            }
            (Some(Value::Array(items)), Some(text)) => {
                let item = key.parse().ok().and_then(|index: usize| items.get_mut(index));
                item.into_iter().for_each(|item| *item = (&**text).into());
            }
            _ => return,
        }
        let [given, wanted] = [given, wanted].map(|it| it.unwrap_or_else(|| "(none)".into()));
        let steps = path.split('.').map(|step| match step.parse::<usize>() {
            Ok(index) => format!("[{index}]"),
            Err(_) => format!(".{step}"),
        });
        self.log.push(format!("spec{}  {given} -> {wanted}", String::from_iter(steps)));
    }
}
