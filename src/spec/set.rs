//! `--set PATH=VALUE` and `--unset PATH`.

use serde_json::{Map, Value};

use super::shape::Shape;
use super::{Document, Kind, names, v1alpha3};
use crate::error::{Context, Error, Result};
use crate::yaml::scalar::{self, Scalars};
use crate::yaml::tree::{self, Strictness};

const MAX_STEPS: usize = 32;

impl Document {
    /// Sets a field, appends to a list, or adds `key=value` to a map. Whether the value makes
    /// sense is checked with the rest of the document, by [`Input::apply`](super::Input::apply).
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let Some((path, text)) = assignment.split_once('=') else {
            return Err(Error::new(format!("--set takes PATH=VALUE, not {assignment:?}")));
        };
        self.change(path, Some(text)).context(|| format!("cannot set {path}"))
    }

    /// Removes a field, a map's entry or a list's item, if it is there.
    pub fn unset(&mut self, path: &str) -> Result<()> {
        self.change(path, None).context(|| format!("cannot unset {path}"))
    }

    pub(super) fn change(&mut self, path: &str, text: Option<&str>) -> Result<()> {
        let path = yaml_path(self.kind(), path);
        if path.is_empty() || path.matches(['.', '[']).count() > MAX_STEPS {
            return Err(Error::new("expected a path such as spec.kubelet.maxPods"));
        }
        let opposite = v1alpha3::OPPOSITES.iter().find(|it| it.0.eq_ignore_ascii_case(&path));
        let (path, text) = match opposite {
            Some((_, shown)) => (*shown, text.map(negated)),
            None => (path.as_str(), text),
        };
        let mut value = self.value().clone();
        descend(&mut value, self.kind().shape(), path, text)?;
        let changed = Self::with_value(value);
        self.check_same_identity(&changed)?;
        *self = changed;
        Ok(())
    }
}

fn negated(text: &str) -> &str {
    scalar::boolean(text).map_or(text, |is_on| if is_on { "false" } else { "true" })
}

fn yaml_path(kind: Kind, path: &str) -> String {
    let path = path.strip_prefix(&format!("{kind}.")).unwrap_or(path);
    // kops's own paths follow its internal layout. A field may move within a block that moves.
    v1alpha3::moves(kind).iter().fold(path.to_owned(), |path, (internal, shown)| {
        let moved = path.split_at_checked(internal.len()).and_then(|(head, rest)| {
            let fits = head.eq_ignore_ascii_case(internal)
                && (rest.is_empty() || rest.starts_with(['.', '[']));
            fits.then(|| format!("{shown}{rest}"))
        });
        moved.unwrap_or(path)
    })
}

/// Sets what `path` leads to from `value`, or, without `text`, leaves null in its place for the
/// map or list around it to drop.
fn descend(value: &mut Value, shape: &Shape, path: &str, text: Option<&str>) -> Result<()> {
    if path.is_empty() {
        return assign(value, shape, text);
    }
    if let Some(rest) = path.strip_prefix('[') {
        let (index, rest) = rest.split_once(']').ok_or_else(|| Error::new("a `]` is missing"))?;
        return descend_list(value, shape, index, rest.strip_prefix('.').unwrap_or(rest), text);
    }
    // A document from elsewhere may have a field that is unknown here.
    if text.is_none() && value.as_object_mut().is_some_and(|map| map.remove(path).is_some()) {
        return Ok(());
    }
    let (key, rest) = split_key(shape, path)?;
    let inner = shape.child(key).ok_or_else(|| match shape {
        Shape::List(_) => {
            Error::new(format!("expected an index such as [0] or [*] before `{key}`"))
        }
        _ => Error::new(format!("there is no field `{key}` below a plain value")),
    })?;
    let mut child = value.get_mut(key).map(Value::take).unwrap_or_default();
    descend(&mut child, inner, rest, text)?;
    match (value, child) {
        (Value::Object(map), Value::Null) => drop(map.remove(key)),
        (Value::Object(map), child) => drop(map.insert(key.into(), child)),
        (_, Value::Null) => {}
        (other, child) => *other = Map::from_iter([(key.into(), child)]).into(),
    }
    Ok(())
}

/// The first key of `path` as the document spells it, and the rest.
fn split_key<'a>(shape: &'a Shape, path: &'a str) -> Result<(&'a str, &'a str)> {
    // The keys of a map, such as labels, may hold dots.
    let ends: &[char] = if matches!(shape, Shape::Map(_)) { &['['] } else { &['.', '['] };
    let (key, rest) = path.split_at(path.find(ends).unwrap_or(path.len()));
    let rest = rest.strip_prefix('.').unwrap_or(rest);
    let Shape::Block(block) = shape else { return Ok((key, rest)) };
    let exact = block.names().find(|name| *name == key);
    match exact.or_else(|| block.names().find(|name| name.eq_ignore_ascii_case(key))) {
        Some(name) => Ok((name, rest)),
        None => {
            Err(names::suggest(Error::new(format!("unknown field `{key}`")), key, block.names()))
        }
    }
}

fn descend_list(
    value: &mut Value,
    shape: &Shape,
    index: &str,
    rest: &str,
    text: Option<&str>,
) -> Result<()> {
    let inner = match shape {
        Shape::List(inner) => inner,
        Shape::Any => shape,
        _ => return Err(Error::new(format!("[{index}] follows a field that is not a list"))),
    };
    let mut items = take_list(value);
    let chosen = match index.parse::<usize>() {
        _ if index == "*" && items.is_empty() && text.is_some() => {
            return Err(Error::new("[*] matches nothing: the list is empty"));
        }
        _ if index == "*" => 0..items.len(),
        Ok(index) if index < items.len() => index..index + 1,
        Ok(index) if index == items.len() && text.is_some() => {
            items.push(Value::Null);
            index..index + 1
        }
        _ => {
            let count = items.len();
            return Err(Error::new(format!("there is no item [{index}] in a list of {count}")));
        }
    };
    for item in items.get_mut(chosen).into_iter().flatten() {
        descend(item, inner, rest, text)?;
    }
    items.retain(|item| !item.is_null());
    if !items.is_empty() {
        *value = items.into();
    }
    Ok(())
}

fn take_list(value: &mut Value) -> Vec<Value> {
    if let Value::Array(items) = value.take() { items } else { Vec::new() }
}

fn assign(value: &mut Value, shape: &Shape, text: Option<&str>) -> Result<()> {
    let Some(text) = text else {
        *value = Value::Null;
        return Ok(());
    };
    *value = match shape {
        Shape::Text(wanted) if !wanted.or_integer => text.into(),
        Shape::Text(_) | Shape::Flag | Shape::Integer { .. } if scalar::is_null(text) => {
            return Err(Error::new("a value is missing"));
        }
        Shape::Text(_) | Shape::Flag | Shape::Integer { .. } => shape.read_plain(text),
        _ if text.starts_with(['{', '[']) => match tree::parse(text, Strictness::Strict) {
            (nodes, errors) if errors.is_empty() => {
                nodes.first().map(|n| shape.read(n)).unwrap_or_default()
            }
            _ => return Err(Error::new("the value is not valid YAML")),
        },
        Shape::List(inner) => {
            let mut items = take_list(value);
            for text in text.split(',').filter(|text| !text.is_empty()) {
                let mut item = Value::Null;
                assign(&mut item, inner, Some(text))?;
                items.push(item);
            }
            items.into()
        }
        Shape::Map(_) => {
            let entry = text.split_once('=').filter(|(key, _)| !key.is_empty());
            let (key, text) =
                entry.ok_or_else(|| Error::new("expected PATH=key=value for a map"))?;
            return descend(value, shape, key, Some(text));
        }
        // kops's `topology.dns` is the type itself.
        Shape::Block(block) if block.names().eq(["type"]) => {
            return descend(value, shape, "type", Some(text));
        }
        Shape::Block(_) if text.is_empty() && value.is_object() => value.take(),
        Shape::Block(_) if text.is_empty() => Map::new().into(),
        Shape::Block(_) => {
            return Err(Error::new("this is a block; set one of its fields, or give {…}"));
        }
        Shape::Any => scalar::plain_value(text, Scalars::KeepDigits),
    };
    Ok(())
}
