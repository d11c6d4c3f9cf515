//! Objects of any kind in the API server: applied by the server, and deleted only if still ours.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nodeup_bundle::ObjectRef;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::{Value, json};

use super::patch;
use crate::http::unless_status;
use crate::kube::Api;

const OWNER: &str = "kopstack.io/addon";
/// Deleting one of these would delete users' data with it.
const SPARED: [&str; 4] =
    ["CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim"];
/// Kinds that others depend on come first. Those that would call pods not yet running come last.
const FIRST: [&str; 6] = [
    "Namespace",
    "CustomResourceDefinition",
    "PriorityClass",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
];
const LAST: [&str; 3] =
    ["APIService", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// Unpacks lists, names each object and puts them in the order of applying.
pub fn in_order(documents: Vec<Value>, namespace: &str) -> Result<Vec<(ObjectRef, Value)>> {
    let mut objects = Vec::new();
    for mut document in documents {
        let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        if is_list && let Some(Value::Array(items)) = document.get_mut("items").map(std::mem::take)
        {
            objects.extend(in_order(items, namespace)?);
            continue;
        }
        let text = |path| document.pointer(path)?.as_str().filter(|text| !text.is_empty());
        let (Some(version), Some(kind), Some(name)) =
            (text("/apiVersion"), text("/kind"), text("/metadata/name"))
        else {
            bail!("a document lacks its apiVersion, kind or metadata.name");
        };
        let namespace = text("/metadata/namespace").unwrap_or(namespace);
        let reference = ObjectRef(version.into(), kind.into(), namespace.into(), name.into());
        objects.push((reference, document));
    }
    objects.sort_by_key(|(ObjectRef(_, kind, ..), _)| {
        let first = FIRST.iter().position(|first| first == kind);
        (first.unwrap_or(FIRST.len()), LAST.contains(&kind.as_str()))
    });
    Ok(objects)
}

pub struct Cluster<'a> {
    api: &'a Api,
    /// Discovery's answers, by the path of the API version.
    kinds: BTreeMap<String, Value>,
    /// One object can have several references, so identity is judged by uid.
    applied: BTreeSet<String>,
    new_kinds: bool,
}

impl<'a> Cluster<'a> {
    pub fn new(api: &'a Api) -> Self {
        Self { api, kinds: BTreeMap::new(), applied: BTreeSet::new(), new_kinds: false }
    }

    pub fn apply(&mut self, addon: &str, reference: &ObjectRef, mut object: Value) -> Result<()> {
        let ObjectRef(version, kind, _, name) = reference;
        let mut path = self.path(reference)?;
        if path.is_none() && std::mem::take(&mut self.new_kinds) {
            // Discovery learns of a definition a moment after it is made.
            std::thread::sleep(Duration::from_secs(2));
            path = self.path(reference)?;
        }
        let path = path.with_context(|| format!("the cluster has no kind {kind} in {version}"))?;
        patch::annotate(&mut object, OWNER, addon);
        let live = self.api.apply(&path, &object).with_context(|| format!("{kind} {name}"))?;
        self.applied.insert(live["metadata"]["uid"].to_string());
        self.new_kinds |= kind == "CustomResourceDefinition";
        Ok(())
    }

    pub fn prune(&mut self, addon: &str, reference: &ObjectRef) -> Result<()> {
        let ObjectRef(_, kind, _, name) = reference;
        if SPARED.contains(&kind.as_str()) {
            return Ok(());
        }
        let Some(path) = self.path(reference)? else { return Ok(()) };
        let Some(live) = unless_status(404, self.api.get(&path))? else { return Ok(()) };
        let uid = &live["metadata"]["uid"];
        if live["metadata"]["annotations"][OWNER] == addon
            && !self.applied.contains(&uid.to_string())
        {
            let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
            unless_status(404, self.api.send("DELETE", &path, &options))
                .with_context(|| format!("{kind} {name}"))?;
        }
        Ok(())
    }

    /// `None` if the cluster does not serve the kind.
    fn path(&mut self, reference: &ObjectRef) -> Result<Option<String>> {
        let ObjectRef(version, kind, namespace, name) = reference;
        let root = match version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", escaped(group), escaped(version)),
            None => format!("/api/{}", escaped(version)),
        };
        if self.resource(&root, kind).is_none() {
            let discovered = unless_status(404, self.api.get(&root))?;
            self.kinds.insert(root.clone(), discovered.unwrap_or_default());
        }
        Ok(self.resource(&root, kind).map(|(plural, namespaced)| match namespaced {
            true => format!("{root}/namespaces/{}/{plural}/{}", escaped(namespace), escaped(name)),
            false => format!("{root}/{plural}/{}", escaped(name)),
        }))
    }

    fn resource(&self, root: &str, kind: &str) -> Option<(&str, bool)> {
        self.kinds.get(root)?["resources"].as_array()?.iter().find_map(|resource| {
            let plural = resource["name"].as_str().filter(|name| !name.contains('/'))?;
            (resource["kind"] == kind).then_some((plural, resource["namespaced"] == true))
        })
    }
}

fn escaped(segment: &str) -> PercentEncode<'_> {
    const ODD: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(segment, ODD)
}
