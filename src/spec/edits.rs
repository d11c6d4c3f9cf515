//! The settings in which two revisions differ, each by its path and with its class.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::check::join;
use super::classes::{Class, Reach};
use super::{Document, Kind, Manifests, Resolved, Shape, scheduler};

/// Its values may be secret.
#[derive(Clone)]
pub struct FieldEdit {
    pub kind: Kind,
    /// As `kind/name`, with an object's namespace between the two.
    pub document: String,
    /// The instance group that the document is, if it is one.
    pub group: Option<String>,
    /// As `--set` takes it. Empty for a whole document that comes or goes.
    pub path: String,
    /// The field of the schema, as in `spec.hooks[].execContainer.environment`.
    pub field: String,
    /// The words by which the user named the value: the keys below that field, or a variable's name.
    pub names: Vec<String>,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub class: Class,
}

/// A revision's documents by title, the Cluster with its defaults: so a default that moves shows,
/// and one that is only written out does not.
pub struct Revision(BTreeMap<(Kind, String), Document>);

impl Revision {
    pub fn new(manifests: &Manifests, spec: &Resolved) -> Self {
        let cluster = manifests.cluster_with_defaults(&spec.cluster);
        let documents = std::iter::once(cluster).chain(manifests.documents().skip(1).cloned());
        Self(documents.map(|it| ((it.kind(), title(&it)), it)).collect())
    }

    pub fn edits_to(&self, new: &Self) -> Vec<FieldEdit> {
        let mut edits = Vec::new();
        for key @ (kind, title) in BTreeSet::from_iter(self.0.keys().chain(new.0.keys())) {
            let (old, new) = (self.0.get(key), new.0.get(key));
            let Some(document) = new.or(old).filter(|_| old != new) else { continue };
            let reach = match kind {
                _ if scheduler::is_configuration(document) => Reach::ControlPlanes,
                Kind::Object => Reach::Addons,
                Kind::SshCredential => Reach::Servers,
                Kind::Cluster | Kind::InstanceGroup => Reach::Cloud,
            };
            let whole = FieldEdit {
                kind: *kind,
                document: title.clone(),
                group: (*kind == Kind::InstanceGroup).then(|| document.name().into()),
                path: String::new(),
                field: String::new(),
                names: Vec::new(),
                old: old.map(|_| "present".into()),
                new: new.map(|_| "present".into()),
                class: Class::of_document(reach),
            };
            let [old, new] = [old, new].map(|it| it.map_or(&Value::Null, Document::value));
            if whole.old == whole.new || reach == Reach::ControlPlanes {
                compare(&whole, kind.shape(), old, new, &mut edits);
            } else {
                edits.push(whole);
            }
        }
        edits
    }
}

fn title(document: &Document) -> String {
    let (kind, [_, _, namespace, name]) = document.key();
    let word = document.value()["kind"].as_str().map_or(kind.to_string(), str::to_lowercase);
    Vec::from_iter([&*word, namespace, name].into_iter().filter(|it| !it.is_empty())).join("/")
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn compare(at: &FieldEdit, shape: &Shape, old: &Value, new: &Value, edits: &mut Vec<FieldEdit>) {
    let both = [old, new];
    let all_are = |is: fn(&Value) -> bool| both.iter().all(|it| it.is_null() || is(it));
    let keys = || {
        BTreeSet::from_iter(both.iter().filter_map(|it| it.as_object()).flat_map(|it| it.keys()))
    };
    match shape {
        _ if old == new => {}
        Shape::Block(block) if !block.used_names().is_empty() => {
            for name in block.used_names() {
                let field = join(&at.field, name);
                let mut below = FieldEdit { path: join(&at.path, name), ..at.clone() };
                below.class = Class::of(at.kind, &field).unwrap_or(at.class);
                // Only a variable's name says something of its value.
                below.names.retain(|_| name == "value");
                let shape = shape.child(name).unwrap_or(&Shape::Any);
                // As in kops, most fields are the same empty as left out.
                let is_unset = |it: &Value| it == "" && !super::MAY_BE_EMPTY.contains(&name);
                let [old, new] =
                    both.map(|it| &it[name]).map(|it| if is_unset(it) { &Value::Null } else { it });
                compare(&FieldEdit { field, ..below }, shape, old, new, edits);
            }
        }
        // What is in it has no effect, and nothing is known of it.
        Shape::Block(_) if old.is_null() == new.is_null() => {}
        Shape::Block(_) => {
            let [old, new] = both.map(|it| (!it.is_null()).then(|| "present".into()));
            edits.push(FieldEdit { old, new, ..at.clone() });
        }
        Shape::Map(_) | Shape::Any if all_are(Value::is_object) && !keys().is_empty() => {
            for key in keys() {
                let names = [&at.names[..], std::slice::from_ref(key)].concat();
                let below = FieldEdit { path: join(&at.path, key), names, ..at.clone() };
                compare(&below, shape.child(key).unwrap_or(shape), &old[key], &new[key], edits);
            }
        }
        _ if all_are(Value::is_array) && both.into_iter().flat_map(items).any(Value::is_object) => {
            let (old, new, count) = (items(old), items(new), edits.len());
            compare_items(at, shape, matched(old, new), edits);
            // The same items in another order.
            if edits.len() == count {
                let pairs = old.iter().zip(new).enumerate().map(|(at, (old, new))| (at, old, new));
                compare_items(at, shape, pairs.collect(), edits);
            }
        }
        _ if all_are(|it| it.as_array().is_some_and(Vec::is_empty)) => {}
        _ => {
            let [old, new] = both.map(|it| (!it.is_null()).then(|| it.clone()));
            edits.push(FieldEdit { old, new, ..at.clone() });
        }
    }
}

/// An item's position, and what it was and is.
type Pair<'a> = (usize, &'a Value, &'a Value);

fn compare_items(at: &FieldEdit, list: &Shape, pairs: Vec<Pair<'_>>, edits: &mut Vec<FieldEdit>) {
    let shape = if let Shape::List(item) = list { item } else { list };
    for (index, old, new) in pairs {
        let mut item = FieldEdit { path: format!("{}[{index}]", at.path), ..at.clone() };
        if matches!(shape, Shape::Block(_)) {
            item.field += "[]";
        }
        let variables = [old, new].into_iter().filter(|it| it.get("value").is_some());
        item.names.extend(variables.filter_map(|it| it["name"].as_str()).map(String::from));
        compare(&item, shape, old, new, edits);
    }
}

/// Pairs items by their name, so that one which is put in front does not change all the others.
fn matched<'a>(old: &'a [Value], new: &'a [Value]) -> Vec<Pair<'a>> {
    let mut left = Vec::from_iter(old.iter().enumerate());
    let mut partners = vec![&Value::Null; new.len()];
    let rules: [fn(&Value, &Value) -> bool; 3] =
        [|old, new| old == new, |old, new| old["name"] == new["name"], |_, _| true];
    for is_same in rules {
        for (item, partner) in new.iter().zip(&mut partners).filter(|it| it.1.is_null()) {
            if let Some(at) = left.iter().position(|(_, old)| is_same(old, item)) {
                *partner = left.remove(at).1;
            }
        }
    }
    let gone = left.into_iter().map(|(at, old)| (at, old, &Value::Null));
    gone.chain(partners.into_iter().zip(new).enumerate().map(|(at, it)| (at, it.0, it.1))).collect()
}
