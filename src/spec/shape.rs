//! What a document may hold, compiled from the JSON Schema of the typed structs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::yaml::scalar::{self, Scalars};
use crate::yaml::tree::{Data, Node};

#[derive(Debug)]
pub enum Shape {
    Any,
    Flag,
    Integer { min: i64, max: i64 },
    Text(Text),
    List(Box<Shape>),
    Map(Box<Shape>),
    Block(Block),
}

#[derive(Debug)]
pub struct Text {
    pub format: String,
    /// Empty: anything.
    pub choices: Vec<String>,
    pub or_integer: bool,
}

#[derive(Debug, Default)]
pub struct Block {
    pub fields: BTreeMap<String, Field>,
    /// The doc comments of the fields that have one.
    pub descriptions: BTreeMap<String, String>,
    /// Exactly one of the fields must be given.
    pub exclusive: bool,
}

#[derive(Debug)]
pub enum Field {
    Used(Shape),
    /// It means something only on another cloud.
    Foreign,
    Ignored,
    Refused,
}

impl Field {
    pub fn shape(&self) -> &Shape {
        match self {
            Self::Used(shape) => shape,
            Self::Foreign | Self::Ignored | Self::Refused => &Shape::Any,
        }
    }
}

impl Shape {
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        Self::compile(settings.into_generator().into_root_schema_for::<T>().as_value())
    }

    pub(super) fn compile(schema: &Value) -> Self {
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let is = |name: &str| schema["type"] == name || list("type").any(|kind| kind == name);
        let format = schema["format"].as_str().unwrap_or_default();
        if let Some(present) = list("anyOf").next() {
            Self::compile(present)
        } else if is("string") {
            let choices = list("enum").filter_map(Value::as_str).map(String::from).collect();
            Self::Text(Text { format: format.into(), choices, or_integer: is("integer") })
        } else if is("boolean") {
            Self::Flag
        } else if is("integer") {
            // Go's counts are 32 bits wide.
            let widest = if format == "uint32" { i32::MAX.into() } else { i64::MAX };
            let min = schema["minimum"].as_i64().unwrap_or(i64::MIN);
            Self::Integer { min, max: schema["maximum"].as_i64().unwrap_or(widest) }
        } else if is("array") {
            Self::List(Box::new(Self::compile(&schema["items"])))
        } else if schema["additionalProperties"].is_object() {
            Self::Map(Box::new(Self::compile(&schema["additionalProperties"])))
        } else if is("object") || schema["oneOf"].is_array() {
            Self::Block(Block::compile(schema))
        } else {
            Self::Any
        }
    }

    /// The shape of what stands under `key`, if anything may.
    pub fn child(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Block(block) => block.fields.get(key).map(Field::shape),
            Self::Map(values) => Some(values),
            Self::Any => Some(self),
            _ => None,
        }
    }

    /// Gives each scalar the type that is wanted in its place, where it can be read so.
    pub fn read(&self, node: &Node) -> Value {
        match (self, &node.data) {
            (_, Data::Plain(text)) => self.read_plain(text),
            (Self::List(shape), Data::List(items)) => items.iter().map(|i| shape.read(i)).collect(),
            (_, Data::Map(entries)) => entries
                .iter()
                .map(|e| (&e.key, self.child(&e.key).unwrap_or(&Self::Any).read(&e.node)))
                .collect(),
            _ => node.to_value(Scalars::KeepDigits),
        }
    }

    pub fn read_plain(&self, text: &str) -> Value {
        let value = scalar::plain_value(text, Scalars::KeepDigits);
        match self {
            Self::Text(wanted) if !(value.is_null() || wanted.or_integer && value.is_i64()) => {
                text.into()
            }
            // A Go template prints a million so.
            Self::Integer { .. } if text.contains("e+") => {
                scalar::plain_value(text, Scalars::AsKubectl)
            }
            _ => value,
        }
    }
}

impl Block {
    fn compile(schema: &Value) -> Self {
        let variants = schema["oneOf"].as_array();
        let mut block = Self { exclusive: variants.is_some(), ..Self::default() };
        for part in variants.into_iter().flatten().chain([schema]) {
            for (name, field) in part["properties"].as_object().into_iter().flatten() {
                block.fields.insert(name.clone(), Field::Used(Shape::compile(field)));
                let described = if block.exclusive { part } else { field };
                let description = described["description"].as_str();
                block.descriptions.extend(description.map(|text| (name.clone(), text.into())));
            }
        }
        let names = |key: &str| schema[key].as_str().unwrap_or_default().split_whitespace();
        block.fields.extend(names("foreign").map(|name| (name.into(), Field::Foreign)));
        block.fields.extend(names("ignored").map(|name| (name.into(), Field::Ignored)));
        block.fields.extend(names("refused").map(|name| (name.into(), Field::Refused)));
        block
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    pub fn used_names(&self) -> Vec<&str> {
        self.names().filter(|name| matches!(self.fields.get(*name), Some(Field::Used(_)))).collect()
    }

    /// The paths, at most `depth` blocks down, at which `name` is a field.
    pub fn places_of(&self, name: &str, depth: usize) -> Vec<String> {
        let mut places = Vec::new();
        for (key, field) in &self.fields {
            if key == name {
                places.push(key.clone());
            } else if let (Field::Used(Shape::Block(inner)), 1..) = (field, depth) {
                places
                    .extend(inner.places_of(name, depth - 1).iter().map(|p| format!("{key}.{p}")));
            }
        }
        places
    }
}
