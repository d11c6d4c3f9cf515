//! What a Go template finds within a value: the field that it names, or all entries for `range`.

use gotmpl::parse::SmolStr;

use super::value::{Value, check_items};
use super::{MISSING_VALUE_CURE, functions, suggest};
use crate::error::{Error, Result};

/// `start` is what stands before the first dot, for errors.
pub fn fields(mut value: Value, start: &str, names: &[SmolStr], is_strict: bool) -> Result<Value> {
    for (index, name) in names.iter().enumerate() {
        let path = || format!("`{start}.{}`", names[..=index].join("."));
        let missing = || Error::new(format!("there is no value {}", path()));
        value = match (functions::field(&value, name), &value) {
            (Some(found), _) => found,
            (_, Value::Map(_) | Value::Nil) if !is_strict => Value::Nil,
            (_, Value::Nil) => return Err(missing().hint(MISSING_VALUE_CURE)),
            (_, Value::Map(map)) => {
                let error = suggest(missing(), name, map.borrow().keys().map(String::as_str));
                return Err(error.hint(MISSING_VALUE_CURE));
            }
            _ => {
                return Err(Error::new(format!("{} looks into {}", path(), value.kind()))
                    .hint("only a map has keys; within `range` or `with`, `$.` leads to the top"));
            }
        };
    }
    Ok(value)
}

pub fn entries(value: &Value) -> Result<Vec<(Value, Value)>> {
    Ok(match value {
        Value::Nil => Vec::new(),
        Value::List(items) => (0..).map(Value::Int).zip(items.iter().cloned()).collect(),
        Value::Map(map) => {
            map.borrow().iter().map(|(key, it)| (key.as_str().into(), it.clone())).collect()
        }
        Value::Int(count) => {
            check_items(usize::try_from(*count).unwrap_or_default())?;
            (0..*count).map(|index| (index.into(), index.into())).collect()
        }
        _ => {
            return Err(Error::new(format!("`range` cannot go through {}", value.kind()))
                .hint("give it a list or a map; `until (int .count)` makes a list of numbers"));
        }
    })
}
