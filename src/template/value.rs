//! What a Go template computes with, and how Go prints it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;
use semver::Version;
use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::yaml::limits::{MAX_BYTES, MAX_VALUES};

const MAX_DEPTH: usize = 128;

/// As in Go, a map is shared: whoever holds it sees what `set` does to it.
pub type Map = Rc<RefCell<BTreeMap<String, Value>>>;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<Vec<Value>>),
    Map(Map),
    Time(Timestamp),
    /// With the text that it was read from.
    Version(Rc<(Version, String)>),
}

/// Refuses a text before it is built.
pub fn check_bytes(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(Error::new(format!("the text would exceed {} MiB", MAX_BYTES >> 20)));
    }
    Ok(())
}

pub fn check_items(items: usize) -> Result<()> {
    if items > MAX_VALUES {
        return Err(Error::new(format!("that makes more than {MAX_VALUES} items")));
    }
    Ok(())
}

/// Bounds a walk through a value, which may hold itself or hold one list a million times.
#[derive(Default)]
pub struct Walk {
    items: usize,
    bytes: usize,
}

impl Walk {
    pub fn visit(&mut self, depth: usize, bytes: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            let problem = format!("a value holds itself, or is more than {MAX_DEPTH} levels deep");
            return Err(Error::new(problem));
        }
        self.items += 1;
        self.bytes += bytes;
        check_items(self.items).and(check_bytes(self.bytes))
    }
}

impl Value {
    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(Rc::new(items.into_iter().map(Into::into).collect()))
    }

    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value));
        Self::Map(Rc::new(RefCell::new(entries.collect())))
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(value) => *value != 0,
            Self::Float(value) => *value != 0.0,
            _ => self.length() != Some(0),
        }
    }

    pub fn length(&self) -> Option<usize> {
        match self {
            Self::Text(text) => Some(text.len()),
            Self::List(items) => Some(items.len()),
            Self::Map(map) => Some(map.borrow().len()),
            _ => None,
        }
    }

    /// Errors name a value's kind, and never the value: it may be a secret.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Time(_) => "a time",
            Self::Version(_) => "a version",
        }
    }

    /// What Go's `%v` prints.
    pub fn printed(&self) -> Result<String> {
        Ok(match self {
            Self::Float(number) => float(*number),
            Self::Time(time) => time.strftime("%F %T%.f +0000 UTC").to_string(),
            _ => printed(&self.to_json()?),
        })
    }

    pub fn to_json(&self) -> Result<Json> {
        self.json_within(&mut Walk::default(), 0)
    }

    fn json_within(&self, walk: &mut Walk, depth: usize) -> Result<Json> {
        walk.visit(depth, self.length().unwrap_or_default())?;
        Ok(match self {
            Self::Nil => Json::Null,
            Self::Bool(value) => (*value).into(),
            Self::Int(value) => (*value).into(),
            Self::Float(value) => (*value).into(),
            Self::Text(text) => (**text).into(),
            Self::Time(time) => time.to_string().into(),
            Self::Version(version) => version.0.to_string().into(),
            Self::List(items) => {
                items.iter().map(|it| it.json_within(walk, depth + 1)).collect::<Result<_>>()?
            }
            Self::Map(map) => {
                let mut object = serde_json::Map::new();
                for (key, value) in map.borrow().iter() {
                    walk.bytes += key.len();
                    object.insert(key.clone(), value.json_within(walk, depth + 1)?);
                }
                object.into()
            }
        })
    }

    /// Hands over the items that nothing else holds.
    fn release(&mut self, into: &mut Vec<Self>) {
        match self {
            Self::List(items) => {
                into.extend(Rc::get_mut(items).into_iter().flat_map(std::mem::take))
            }
            Self::Map(map) => {
                into.extend(Rc::get_mut(map).into_iter().flat_map(|it| it.take().into_values()));
            }
            _ => {}
        }
    }
}

/// A loop can nest values deeper than a recursive drop has stack for.
impl Drop for Value {
    fn drop(&mut self) {
        let mut open = Vec::new();
        self.release(&mut open);
        while let Some(mut value) = open.pop() {
            value.release(&mut open);
        }
    }
}

fn printed(json: &Json) -> String {
    match json {
        Json::Null => "<nil>".into(),
        Json::String(text) => text.clone(),
        Json::Number(number) if number.is_f64() => float(number.as_f64().unwrap_or_default()),
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(printed)).join(" ")),
        Json::Object(map) => {
            let entries = map.iter().map(|(key, value)| format!("{key}:{}", printed(value)));
            format!("map[{}]", Vec::from_iter(entries).join(" "))
        }
        _ => json.to_string(),
    }
}

/// Go turns to an exponent at a million, so `1000000` in a values file prints as `1e+06`.
fn float(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, it)| Some((digits, it.parse().ok()?))) {
        Some((digits, exponent @ (..-4 | 6i32..))) => format!("{digits}e{exponent:+03}"),
        _ if number.is_infinite() => format!("{number:+}").replace('i', "I"),
        _ => number.to_string(),
    }
}

pub fn change_numbers(json: &mut Json, change: fn(&Json) -> Option<Json>) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|it| change_numbers(it, change)),
        Json::Object(map) => map.values_mut().for_each(|it| change_numbers(it, change)),
        _ => {
            if let Some(changed) = change(json) {
                *json = changed;
            }
        }
    }
}

/// Go reads every number of a JSON or YAML file as a float.
pub fn with_floats(mut json: Json) -> Json {
    change_numbers(&mut json, |number| Some(number.as_f64()?.into()));
    json
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Nil,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => {
                number.as_i64().map_or(Self::Float(number.as_f64().unwrap_or_default()), Self::Int)
            }
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items),
            Json::Object(map) => Self::map(map.iter().map(|(key, value)| (key, value.into()))),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $make:expr,)*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                $make(value)
            }
        }
    )*};
}

conversions! {
    bool => Self::Bool,
    i64 => Self::Int,
    f64 => Self::Float,
    &str => |text: &str| Self::Text(text.into()),
    String => |text: String| Self::Text(text.into()),
    &Value => Self::clone,
    Option<&Value> => |value: Option<&Self>| value.cloned().unwrap_or_default(),
}
