//! Takes out of a document the fields that kopstack does not know, for `--validate`.

use serde_json::Value;

use super::check::{guess, join};
use super::findings::printable;
use super::resolve::is_unknown_annotation;
use super::source::with_note;
use super::{Document, Kind, Shape};

impl Document {
    /// Returns a warning for each. They are not stored, since every later command checks the store's.
    pub(super) fn drop_unknown_fields(&mut self) -> Vec<String> {
        let (kind, title, mut dropped) = (self.kind(), self.title(), Vec::new());
        let value = self.value_mut();
        walk(value, kind.shape(), "", &mut dropped);
        let annotations = value.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        if let Some(annotations) = annotations.filter(|_| kind == Kind::InstanceGroup) {
            let unknown = annotations.keys().filter(|key| is_unknown_annotation(key));
            dropped.extend(unknown.map(|key| (join("metadata.annotations", key), String::new())));
            annotations.retain(|key, _| !is_unknown_annotation(key));
        }
        let warning = |(path, advice): (String, String)| {
            with_note(format!("{title}: unknown field `{}` is left out", printable(&path)), &advice)
        };
        dropped.into_iter().map(warning).collect()
    }
}

fn walk(value: &mut Value, shape: &Shape, at: &str, dropped: &mut Vec<(String, String)>) {
    match (value, shape) {
        (Value::Array(items), Shape::List(shape)) => {
            for (index, item) in items.iter_mut().enumerate() {
                walk(item, shape, &format!("{at}[{index}]"), dropped);
            }
        }
        (Value::Object(map), Shape::Map(_) | Shape::Block(_)) => map.retain(|key, value| {
            match (shape.child(key), shape) {
                (Some(inner), _) => walk(value, inner, &join(at, key), dropped),
                (None, Shape::Block(block)) => {
                    dropped.push((join(at, key), guess(key, block, at).1))
                }
                (None, _) => {}
            }
            shape.child(key).is_some()
        }),
        _ => {}
    }
}
