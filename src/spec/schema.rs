//! The manifests' shapes as JSON Schema. It takes what the checks take, so that an editor
//! underlines nothing that is valid; the rules of meaning are beyond it.

use serde_json::{Map, Value, json};

use super::Kind;
use super::document::{API_VERSION, KINDS, LEGACY_API_VERSION};
use super::shape::{Block, Field, Shape};

/// Draft 7, the newest that every editor knows.
const DIALECT: &str = "http://json-schema.org/draft-07/schema#";

/// Of one kind of document, or of any, where the objects of other API groups are free.
pub fn json_schema(only: Option<Kind>) -> Value {
    let mut schema = json!({
        "$schema": DIALECT,
        "title": format!("Manifests of kopstack {}", env!("CARGO_PKG_VERSION")),
        "type": "object",
        "required": ["apiVersion", "kind"],
    });
    let ours = json!({"enum": [API_VERSION, LEGACY_API_VERSION]});
    let kinds = KINDS.iter().filter(|(_, kind)| only.is_none_or(|only| only == *kind));
    let rule = |(name, kind): &(&str, Kind)| {
        let identity = json!({"properties": {"apiVersion": ours, "kind": {"const": name}}});
        match only {
            Some(_) => json!({"allOf": [identity, of(kind.shape())]}),
            None => json!({"if": identity, "then": of(kind.shape())}),
        }
    };
    schema["allOf"] = kinds.map(rule).collect();
    schema
}

fn of(shape: &Shape) -> Value {
    match shape {
        Shape::Any => json!({}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Integer { min, max } => {
            let mut schema = json!({"type": "integer"});
            // An editor's numbers are doubles.
            for (bound, value) in [("minimum", min), ("maximum", max)] {
                if i32::try_from(*value).is_ok() {
                    schema[bound] = json!(value);
                }
            }
            schema
        }
        // An editor takes `1.30` for a number and `true` for a boolean, even in a text field.
        Shape::Text(text) if text.choices.is_empty() => {
            json!({"type": ["string", "number", "boolean", "null"]})
        }
        Shape::Text(text) => json!({"enum": text.choices}),
        Shape::List(items) => json!({"type": "array", "items": of(items)}),
        Shape::Map(values) => json!({"type": "object", "additionalProperties": of(values)}),
        Shape::Block(block) => of_block(block),
    }
}

fn of_block(block: &Block) -> Value {
    let mut properties = Map::new();
    for (name, field) in &block.fields {
        let blank = json!({"enum": [null, ""]});
        let mut schema = match field {
            Field::Used(shape) => json!({"anyOf": [of(shape), blank]}),
            Field::Foreign => json!({"description": "Only for other clouds.", "deprecated": true}),
            Field::Ignored => json!({"description": "Has no effect.", "deprecated": true}),
            Field::Refused => {
                let off = json!([
                    blank,
                    {"const": false},
                    {"const": []},
                    {"type": "object", "required": ["enabled"], "properties": {"enabled": {"const": false}}},
                ]);
                let allowed = if block.exclusive { json!([blank]) } else { off };
                json!({"description": "Not supported.", "deprecated": true, "anyOf": allowed})
            }
        };
        if let Some(description) = block.descriptions.get(name) {
            schema["description"] = description.as_str().into();
        }
        properties.insert(name.clone(), schema);
    }
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}
