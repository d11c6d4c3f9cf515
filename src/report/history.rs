//! What changed from one revision of a cluster's manifests to another.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use crate::error::Result;
use crate::spec::{Document, Manifests};
use crate::yaml;

/// One document that came, went or changed.
#[derive(Serialize)]
pub struct Edit {
    /// As `kind/name`.
    pub document: String,
    /// `added`, `removed` or `changed`.
    pub action: &'static str,
    /// The paths that differ, if it changed. A list counts as one field.
    pub fields: Vec<String>,
    /// Of its YAML, in the unified format.
    pub diff: String,
}

pub fn edits(before: Option<&Manifests>, after: &Manifests) -> Result<Vec<Edit>> {
    let (before, after) = (by_title(before), by_title(Some(after)));
    let mut edits = Vec::new();
    for title in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let (old, new) = (before.get(title).copied(), after.get(title).copied());
        let (action, fields) = match (old, new) {
            _ if old == new => continue,
            (Some(old), Some(new)) => ("changed", fields("", old.value(), new.value())),
            (Some(_), None) => ("removed", Vec::new()),
            (None, _) => ("added", Vec::new()),
        };
        edits.push(Edit { document: title.clone(), action, fields, diff: diff(old, new)? });
    }
    Ok(edits)
}

pub fn diff(old: Option<&Document>, new: Option<&Document>) -> Result<String> {
    let text = |document: Option<&Document>| document.map_or(Ok(String::new()), yaml::to_string);
    let (old, new) = (text(old)?, text(new)?);
    Ok(TextDiff::from_lines(&old, &new).unified_diff().context_radius(2).to_string())
}

fn by_title(manifests: Option<&Manifests>) -> BTreeMap<String, &Document> {
    let title = |document: &Document| {
        let text = |pointer| document.value().pointer(pointer).and_then(Value::as_str);
        let kind = text("/kind").unwrap_or_default().to_lowercase();
        let parts = [Some(kind.as_str()), text("/metadata/namespace"), Some(document.name())];
        parts.into_iter().flatten().collect::<Vec<_>>().join("/")
    };
    let mut documents = BTreeMap::new();
    for document in manifests.into_iter().flat_map(Manifests::documents) {
        let mut title = title(document);
        // Two API groups may each have a kind of one name.
        if documents.contains_key(&title) {
            title = format!("{title} ({})", document.value()["apiVersion"]);
        }
        documents.insert(title, document);
    }
    documents
}

fn fields(path: &str, old: &Value, new: &Value) -> Vec<String> {
    match (old, new) {
        _ if old == new => Vec::new(),
        (Value::Object(left), Value::Object(right)) => {
            let dot = if path.is_empty() { "" } else { "." };
            let keys = BTreeSet::from_iter(left.keys().chain(right.keys())).into_iter();
            keys.flat_map(|key| fields(&format!("{path}{dot}{key}"), &old[key], &new[key]))
                .collect()
        }
        _ => vec![path.into()],
    }
}
