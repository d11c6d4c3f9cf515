//! One manifest, as the user gave it.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::check::check;
use super::findings::{Findings, printable};
use super::shape::Shape;
use super::source::SourceFile;
use super::{Cluster, Group, SshKey, Subnet, scheduler};
use crate::error::{Error, Result};
use crate::yaml::tree::Node;

pub(super) const API_VERSION: &str = "kops.k8s.io/v1alpha2";
pub(super) const LEGACY_API_VERSION: &str = "kops/v1alpha2";
pub(super) const CLUSTER_LABEL: &str = "kops.k8s.io/cluster";
pub(super) const KINDS: [(&str, Kind); 3] = [
    ("Cluster", Kind::Cluster),
    ("InstanceGroup", Kind::InstanceGroup),
    ("SSHCredential", Kind::SshCredential),
];

/// Displays as the word on the command line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display(rename_all = "lowercase")]
pub enum Kind {
    Cluster,
    InstanceGroup,
    SshCredential,
    /// A Kubernetes object to be applied to the cluster.
    Object,
}

impl Kind {
    pub fn shape(self) -> &'static Shape {
        static CLUSTER: LazyLock<Shape> = LazyLock::new(Shape::of::<Manifest<Cluster>>);
        static GROUP: LazyLock<Shape> = LazyLock::new(Shape::of::<Manifest<Group>>);
        static KEY: LazyLock<Shape> = LazyLock::new(Shape::of::<Manifest<Credential>>);
        match self {
            Self::Cluster => &CLUSTER,
            Self::InstanceGroup => &GROUP,
            Self::SshCredential => &KEY,
            Self::Object => &Shape::Any,
        }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Manifest<S: Default> {
    api_version: String,
    kind: String,
    pub metadata: Metadata,
    pub spec: S,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("ignored" = "namespace generateName selfLink uid resourceVersion finalizers \
    ownerReferences managedFields deletionTimestamp deletionGracePeriodSeconds clusterName"))]
pub(super) struct Metadata {
    /// A Cluster's is a DNS name with a dot, such as `prod.k8s.local`.
    pub name: String,
    /// `kops.k8s.io/cluster` says which cluster a group or key belongs to.
    labels: BTreeMap<String, String>,
    /// On a group, `openstack.kops.io/` ones set its boot volume, server group and address pairs.
    pub annotations: BTreeMap<String, String>,
    /// Written by kops, and kept as given.
    creation_timestamp: Option<String>,
    /// Written by kops, and kept as given.
    generation: Option<i64>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Credential {
    /// The line of an OpenSSH `.pub` file.
    pub public_key: String,
}

/// Serializes as the manifest itself. Two are equal when their values are.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Document {
    value: Value,
    #[serde(skip)]
    origin: Option<Arc<Origin>>,
}

#[derive(Debug)]
pub(super) struct Origin {
    pub source: Arc<SourceFile>,
    pub tree: Node,
}

impl PartialEq for Document {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Document {
    pub(super) fn new(kind: &str, metadata: Value, spec: Value) -> Self {
        let value =
            json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec});
        Self { value, origin: None }
    }

    pub fn ssh_credential(cluster: &str, public_key: &str) -> Result<Self> {
        let keys = SshKey::parse_all(public_key).map_err(Error::new)?;
        let lines = Vec::from_iter(keys.into_iter().map(|key| key.public_key)).join("\n");
        let metadata = json!({"name": "admin", "labels": {CLUSTER_LABEL: cluster}});
        Ok(Self::new("SSHCredential", metadata, json!({"publicKey": lines})))
    }

    pub(super) fn check_same_identity(&self, changed: &Self) -> Result<()> {
        let mut found = Findings::new(changed);
        let label = format!("metadata.labels.{CLUSTER_LABEL}");
        let [old_cluster, new_cluster] = [self, changed].map(|document| {
            document.cluster_name().filter(|_| self.kind() != Kind::Cluster).unwrap_or_default()
        });
        for (path, old, new) in [
            ("apiVersion", self.text("/apiVersion"), changed.text("/apiVersion")),
            ("kind", self.text("/kind"), changed.text("/kind")),
            ("metadata.name", self.name(), changed.name()),
            (label.as_str(), old_cluster, new_cluster),
        ] {
            if old != new {
                found.error(path, format!("this cannot change; it was `{old}`"));
            }
        }
        Error::all(found.errors())
    }

    fn text(&self, pointer: &str) -> &str {
        self.value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    pub fn kind(&self) -> Kind {
        let known = KINDS.iter().find(|(name, _)| *name == self.text("/kind"));
        known
            .filter(|_| self.text("/apiVersion") == API_VERSION)
            .map_or(Kind::Object, |kind| kind.1)
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// A Cluster's own name; for the rest, the label `kops.k8s.io/cluster`.
    pub fn cluster_name(&self) -> Option<&str> {
        let name = match self.kind() {
            Kind::Cluster => self.name(),
            _ => self.text("/metadata/labels/kops.k8s.io~1cluster"),
        };
        Some(name).filter(|name| !name.is_empty())
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// For a change that leaves the rest where the text has it.
    pub(super) fn value_mut(&mut self) -> &mut Value {
        &mut self.value
    }

    pub(super) fn with_origin(value: Value, origin: Origin) -> Self {
        Self { value, origin: Some(Arc::new(origin)) }
    }

    /// For a change after which the document no longer matches the text it came from.
    pub(super) fn with_value(value: Value) -> Self {
        Self { value, origin: None }
    }

    /// Adds the cluster's label, so that the document says where it belongs when printed alone.
    pub(super) fn labelled(mut self, cluster: &str) -> Self {
        if matches!(self.kind(), Kind::InstanceGroup | Kind::SshCredential)
            && let Some(Value::Object(metadata)) = self.value.get_mut("metadata")
            && let labels @ (Value::Null | Value::Object(_)) =
                metadata.entry("labels").or_insert(Value::Null)
        {
            labels[CLUSTER_LABEL] = cluster.into();
        }
        self
    }

    /// A Cluster's subnet with neither range nor id gets the range of the earlier one of that name.
    pub(super) fn pin_cidrs(&mut self, known: &[Subnet]) {
        let subnets = self.value.pointer_mut("/spec/subnets").and_then(Value::as_array_mut);
        for subnet in subnets.into_iter().flatten().filter(|subnet| subnet.is_object()) {
            let lacks = |key| subnet[key].is_null() || subnet[key] == "";
            let cidr = known.iter().find(|known| subnet["name"] == known.name).and_then(|k| k.cidr);
            if let Some(cidr) = cidr.filter(|_| lacks("cidr") && lacks("id")) {
                subnet["cidr"] = cidr.to_string().into();
            }
        }
    }

    pub(super) fn origin(&self) -> Option<&Origin> {
        self.origin.as_deref()
    }

    pub(super) fn title(&self) -> String {
        printable(format!("{} {}", self.text("/kind"), self.name()).trim_end())
    }

    /// As `kind/name`.
    pub(super) fn reference(&self) -> String {
        let (kind, name) = (self.text("/kind").to_lowercase(), self.name());
        printable(format!("{kind}/{name}").trim_end_matches('/'))
    }

    /// Two documents with the same key cannot both be in a cluster. There is one SSH key, and one
    /// configuration of the scheduler.
    pub(super) fn key(&self) -> (Kind, [&str; 4]) {
        let group = self.text("/apiVersion").split_once('/').map_or("", |(group, _)| group);
        let parts = match self.kind() {
            Kind::Cluster | Kind::SshCredential => [""; 4],
            Kind::InstanceGroup => ["", "", "", self.name()],
            Kind::Object if scheduler::is_configuration(self) => {
                [group, self.text("/kind"), "", ""]
            }
            Kind::Object => {
                [group, self.text("/kind"), self.text("/metadata/namespace"), self.name()]
            }
        };
        (self.kind(), parts)
    }

    /// The field that is named as in `spec.subnets[0].cidr`.
    pub(super) fn at(&self, path: &str) -> Option<&Value> {
        self.value.pointer(&format!("/{}", path.replace(['.', '['], "/").replace(']', "")))
    }

    /// Whether such a field has a value.
    pub(super) fn gives(&self, path: &str) -> bool {
        self.at(path).is_some_and(|value| {
            !value.is_null() && value != "" && !value.as_array().is_some_and(Vec::is_empty)
        })
    }

    /// Checks the fields. Gives those that are valid and take effect.
    pub(super) fn checked(&self) -> (Value, Findings<'_>) {
        let mut found = Findings::new(self);
        (check(&self.value, self.kind().shape(), "", &mut found).unwrap_or_default(), found)
    }
}
