//! From a file's text to its documents.

use std::sync::Arc;

use super::document::{API_VERSION, KINDS, LEGACY_API_VERSION, Origin};
use super::source::{SourceFile, locate};
use super::{Document, names, v1alpha3};
use crate::error::{Error, Result};
use crate::yaml::limits::MAX_MISTAKES;
use crate::yaml::scalar::Scalars;
use crate::yaml::tree::{self, Data, Node, Strictness, SyntaxError};

impl Document {
    /// Splits a file into documents. Their fields are checked later, along with their meaning.
    pub(super) fn read(name: &str, text: &str) -> (Vec<Self>, Vec<Error>) {
        let source = Arc::new(SourceFile { name: name.into(), text: text.into() });
        let (nodes, errors) = tree::parse(text, Strictness::Strict);
        let syntax = |it: SyntaxError| source.error("invalid YAML".into(), it.at, 1, &it.message);
        let mut errors: Vec<_> = errors.into_iter().map(syntax).collect();
        let mut documents = Vec::new();
        for node in nodes.into_iter().flat_map(unlisted) {
            if errors.len() > MAX_MISTAKES {
                break;
            }
            match Self::from_node(node, &source) {
                Ok(document) => documents.push(document),
                Err(error) => errors.push(error),
            }
        }
        (documents, errors)
    }

    fn from_node(mut tree: Node, source: &Arc<SourceFile>) -> Result<Self> {
        let field = |key| tree.get(key).and_then(Node::text);
        let (Some(version), Some(kind)) = (field("apiVersion"), field("kind")) else {
            // No excerpt: a file given by mistake may hold secrets.
            let note = "expected a map with `apiVersion` and `kind`";
            return Err(source.error_without_text("not a manifest".into(), tree.at, note));
        };
        let refuse = |key: &str, note: &str| {
            let (at, width) = locate(&tree, key, false);
            Err(source.error(format!("unsupported `{key}`"), at, width, note))
        };
        let known = KINDS.iter().find(|(name, _)| *name == kind);
        let group = version.split_once('/').map_or("", |(group, _)| group);
        // A typo in kops's group must not turn an instance group into an add-on object.
        let meant_kops = matches!(group, "kops" | "kops.k8s.io")
            || known.is_some()
                && (group.is_empty() || strsim::levenshtein(group, "kops.k8s.io") < 4);
        let value = match known {
            _ if !meant_kops => tree.to_value(Scalars::AsKubectl),
            _ if ![API_VERSION, LEGACY_API_VERSION, v1alpha3::API_VERSION].contains(&version) => {
                let note = format!("expected {API_VERSION}, as `kops get` prints, or v1alpha3");
                return refuse("apiVersion", &note);
            }
            Some((_, kind)) => {
                if version == v1alpha3::API_VERSION {
                    v1alpha3::convert(&mut tree, *kind);
                }
                let mut value = kind.shape().read(&tree);
                value["apiVersion"] = API_VERSION.into();
                value
            }
            None => return refuse("kind", &names::choose(kind, KINDS.map(|(name, _)| name))),
        };
        Ok(Self::with_origin(value, Origin { source: source.clone(), tree }))
    }

    /// Reads what an editor made of this document; `None` if the text is empty. Errors, now and
    /// from [`Input::apply`](super::Input::apply), point at the lines of `text`.
    pub fn parse_edited(&self, text: &str) -> Result<Option<Self>> {
        let (mut documents, errors) = Self::read("edited", text);
        Error::all(errors)?;
        let Some(edited) = documents.pop() else { return Ok(None) };
        if !documents.is_empty() {
            let title = self.title();
            return Err(Error::new(format!("expected only {title}, found more documents")));
        }
        self.check_same_identity(&edited)?;
        Ok(Some(edited))
    }
}

/// `get -o json` prints an array of documents, and kubectl a `List`.
fn unlisted(node: Node) -> Vec<Node> {
    let is_list = node.get("kind").and_then(Node::text) == Some("List");
    match &node.get("items").filter(|_| is_list).unwrap_or(&node).data {
        Data::List(items) => items.clone(),
        _ => vec![node],
    }
}
