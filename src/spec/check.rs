//! Checks a document against its shape: every unknown field and wrong value, in one walk.

use serde_json::{Map, Value};

use super::findings::{Findings, printable};
use super::shape::{Block, Field, Shape, Text};
use super::types::check_format;
use super::{alternatives, foreign, names};

/// In one list or map.
const MAX_ENTRIES: usize = 1000;

/// Gives the part of `value` that is valid and takes effect, so that it always fits the typed
/// structs and the checks of meaning can run in the same pass.
pub fn check(value: &Value, shape: &Shape, path: &str, found: &mut Findings) -> Option<Value> {
    if let Some(text) = value.as_str()
        && let Some(consequence) = foreign::consequence(path, text)
    {
        let text = printable(text);
        found.warn(format!("`{text}` in {path} has no effect on OpenStack, so {consequence}"));
        return None;
    }
    let entries = value.as_array().map(Vec::len).or(value.as_object().map(Map::len));
    let checked = match (shape, value) {
        (Shape::Any, _) | (Shape::Flag, Value::Bool(_)) => Ok(value.clone()),
        _ if entries > Some(MAX_ENTRIES) => Err(format!("expected at most {MAX_ENTRIES} entries")),
        (Shape::Flag, _) => Err(expected("true or false", value)),
        (Shape::Integer { min, max }, _) => integer(value, *min, *max),
        (Shape::Text(wanted), _) => text(value, wanted),
        (Shape::List(shape), Value::Array(items)) => {
            let items = items.iter().enumerate().filter_map(|(index, item)| {
                // A stand-in for a bad block keeps the indexes of the others right.
                let stand_in = || matches!(**shape, Shape::Block(_)).then(|| Map::new().into());
                check(item, shape, &format!("{path}[{index}]"), found).or_else(stand_in)
            });
            Ok(items.collect())
        }
        (Shape::List(_), _) => Err(expected("a list", value)),
        (Shape::Map(shape), Value::Object(map)) => {
            let blank = Value::from("");
            let entries = map.iter().filter_map(|(key, value)| {
                let is_blank = value.is_null() && matches!(**shape, Shape::Text(_));
                let value = if is_blank { &blank } else { value };
                Some((key, check(value, shape, &join(path, key), found)?))
            });
            Ok(entries.collect())
        }
        (Shape::Block(block), Value::Object(map)) => return fields(map, block, path, found),
        (Shape::Map(_) | Shape::Block(_), _) => Err(expected("a map", value)),
    };
    checked.map_err(|problem| found.invalid(path, problem)).ok()
}

pub fn join(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}

fn expected(wanted: &str, value: &Value) -> String {
    let found = match value {
        Value::Null => "nothing",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    };
    format!("expected {wanted}, found {found}")
}

fn integer(value: &Value, min: i64, max: i64) -> Result<Value, String> {
    match value.as_i64() {
        Some(number) if number < min => Err(format!("expected at least {min}")),
        Some(number) if number > max => Err(format!("expected at most {max}")),
        Some(_) => Ok(value.clone()),
        None if value.is_number() => Err("expected a whole number".into()),
        None => Err(expected("a whole number", value)),
    }
}

fn text(value: &Value, wanted: &Text) -> Result<Value, String> {
    let text = match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if wanted.or_integer && number.is_i64() => number.to_string(),
        _ => return Err(expected("text", value)),
    };
    check_format(&wanted.format, &text)?;
    if wanted.choices.is_empty() || wanted.choices.contains(&text) {
        return Ok(value.clone());
    }
    Err(names::choose(&text, wanted.choices.iter().map(String::as_str)))
}

fn fields(
    map: &Map<String, Value>,
    block: &Block,
    at: &str,
    found: &mut Findings,
) -> Option<Value> {
    let (mut effective, mut has_foreign) = (Map::new(), false);
    for (key, value) in map {
        let path = join(at, key);
        match block.fields.get(key) {
            None if found.is_full() => {}
            None => {
                let (meant, advice) = guess(key, block, at);
                found.unknown(&path, key, advice, &meant);
            }
            // As in kops, null and "" are the same as leaving a field out.
            Some(_) if value.is_null() || value == "" => {}
            Some(_)
                if path == "spec.authorization" && value.as_object().is_some_and(Map::is_empty) => {
            }
            // The first release stored this block unchecked while it was switched off.
            Some(_) if path == "spec.clusterAutoscaler" && is_off(value) => {}
            Some(Field::Used(shape)) => {
                effective
                    .extend(check(value, shape, &path, found).map(|value| (key.clone(), value)));
            }
            Some(Field::Refused) if is_off(value) && !block.exclusive => {}
            Some(Field::Refused) if block.exclusive => {
                found.refused(&path, format!("use {}", names::one_of(block.used_names())));
            }
            Some(Field::Refused) => {
                let way = alternatives::of(&path).map(|way| format!(", and {way}"));
                found.refused(&path, format!("remove it{}", way.unwrap_or_default()));
            }
            Some(Field::Foreign) if is_off(value) => {}
            Some(Field::Foreign) => {
                has_foreign = true;
                found.foreign(&path);
            }
            Some(Field::Ignored) => found.ignored(&path),
        }
    }
    if at == "spec.networking" && has_foreign && effective.is_empty() {
        return Some(foreign::pod_network(found));
    }
    if block.exclusive && effective.len() != 1 {
        found.error(at, format!("expected exactly one of {}", names::one_of(block.used_names())));
        found.mute(at);
        return None;
    }
    Some(effective.into())
}

/// The path that an unknown `key` of the block `at` may stand for, and advice that says so.
pub fn guess(key: &str, block: &Block, at: &str) -> (String, String) {
    match (names::nearest(key, block.names()), block.places_of(key, 3).as_slice()) {
        (Some(name), _) => (join(at, name), format!("did you mean `{name}`?")),
        (None, [place]) => (join(at, place), format!("it belongs at `{}`", join(at, place))),
        (None, _) => (join(at, key), String::new()),
    }
}

/// Asking not to have a feature is granted, even where the feature is not supported.
fn is_off(value: &Value) -> bool {
    *value == false || value["enabled"] == false || value.as_array().is_some_and(Vec::is_empty)
}
