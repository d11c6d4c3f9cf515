//! Go's own functions, and Sprig's for defaults, types and the environment.

use std::cmp::Ordering;

use regex_lite::Regex;

use super::call::{Call, joined, out_of_range};
use super::patterns::replaced;
use super::printf::printf;
use super::{Function, MANY};
use crate::error::{Error, Result};
use crate::template::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("not empty", 1..=1, |it| Ok((!it.values[0].is_true()).into())),
    ("eq", 2..=MANY, |it| Ok(equals(it)?.into())),
    ("ne", 2..=2, |it| Ok((!equals(it)?).into())),
    ("lt", 2..=2, |it| ordered(it, Ordering::is_lt)),
    ("le", 2..=2, |it| ordered(it, Ordering::is_le)),
    ("gt", 2..=2, |it| ordered(it, Ordering::is_gt)),
    ("ge", 2..=2, |it| ordered(it, Ordering::is_ge)),
    ("len", 1..=1, |it| {
        let length = it.values[0].length().ok_or_else(|| it.wrong(0, "a list, map or string"))?;
        Ok((length as i64).into())
    }),
    ("index", 1..=MANY, index),
    ("print", 0..=MANY, |it| Ok(print(it)?.into())),
    ("println", 0..=MANY, |it| {
        Ok((joined(it.values.iter().map(Value::printed), " ")? + "\n").into())
    }),
    ("printf", 1..=MANY, |it| Ok(printf(it.text(0)?, &it.values[1..])?.into())),
    ("html", 0..=MANY, |it| Ok(gotmpl::html_escape(&print(it)?).into())),
    ("js", 0..=MANY, |it| Ok(gotmpl::js_escape(&print(it)?).into())),
    ("urlquery", 0..=MANY, |it| Ok(gotmpl::url_encode(&print(it)?).replace("%20", "+").into())),
    ("default", 1..=MANY, |it| {
        Ok(it.values.get(1).filter(|given| given.is_true()).unwrap_or(&it.values[0]).clone())
    }),
    ("coalesce", 0..=MANY, |it| Ok(it.values.iter().find(|value| value.is_true()).into())),
    ("all", 0..=MANY, |it| Ok(it.values.iter().all(Value::is_true).into())),
    ("any", 0..=MANY, |it| Ok(it.values.iter().any(Value::is_true).into())),
    ("ternary", 3..=3, |it| match it.values[2] {
        Value::Bool(holds) => Ok(it.values[usize::from(!holds)].clone()),
        _ => Err(it.wrong(2, "a boolean")),
    }),
    ("fail", 1..=1, |it| Err(Error::new(it.text(0)?))),
    ("deepEqual", 2..=2, |it| Ok((it.values[0].to_json()? == it.values[1].to_json()?).into())),
    ("deepCopy mustDeepCopy", 1..=1, |it| Ok((&it.values[0].to_json()?).into())),
    ("kindOf", 1..=1, |it| Ok(go_names(&it.values[0]).0.into())),
    ("typeOf", 1..=1, |it| Ok(go_names(&it.values[0]).1.into())),
    ("kindIs", 2..=2, |it| is_named(it, go_names(&it.values[1]).0)),
    ("typeIs typeIsLike", 2..=2, |it| is_named(it, go_names(&it.values[1]).1)),
    ("env", 1..=1, |it| Ok(variable(it, it.text(0)?).into())),
    ("expandenv", 1..=1, |it| {
        let pattern = Regex::new(r"\$(?:\{([^}]*)\}|([*#$@!?0-9-]|\w+))")?;
        replaced(&pattern, it.text(0)?, |found| {
            Ok(variable(it, found.get(1).or(found.get(2)).map_or("", |name| name.as_str())))
        })
    }),
    ("hello", 0..=0, |_| Ok("Hello!".into())),
];

fn variable(call: &Call, name: &str) -> String {
    call.outside.environment.get(name).cloned().unwrap_or_default()
}

/// Go refuses to compare a float with an integer, though a values file has only floats.
fn compare(left: &Value, right: &Value) -> Result<Option<Ordering>> {
    Ok(match (left, right) {
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        (Value::Int(left), Value::Float(right)) => (*left as f64).partial_cmp(right),
        (Value::Float(left), Value::Int(right)) => left.partial_cmp(&(*right as f64)),
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(right),
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        _ => {
            let (left, right) = (left.kind(), right.kind());
            return Err(Error::new(format!("cannot compare {left} with {right}"))
                .hint("convert with `toString` or `int`; `deepEqual` compares lists and maps"));
        }
    })
}

fn equals(call: &Call) -> Result<bool> {
    for other in &call.values[1..] {
        let is_equal = match (&call.values[0], other) {
            (Value::Nil, other) | (other, Value::Nil) => matches!(other, Value::Nil),
            (Value::Bool(left), Value::Bool(right)) => left == right,
            (left, right) => compare(left, right)? == Some(Ordering::Equal),
        };
        if is_equal {
            return Ok(true);
        }
    }
    Ok(false)
}

fn ordered(call: &Call, holds: fn(Ordering) -> bool) -> Result<Value> {
    Ok(compare(&call.values[0], &call.values[1])?.is_some_and(holds).into())
}

fn index(call: &Call) -> Result<Value> {
    (1..call.values.len()).try_fold(call.values[0].clone(), |value, at| match &value {
        Value::Map(map) => Ok(map.borrow().get(call.text(at)?).into()),
        Value::List(items) => items.get(call.count(at)?).cloned().ok_or_else(out_of_range),
        Value::Text(text) => {
            Ok(i64::from(*text.as_bytes().get(call.count(at)?).ok_or_else(out_of_range)?).into())
        }
        other => Err(Error::new(format!("cannot look into {}", other.kind()))
            .hint("give it a list or a map; `dig` has a fallback for missing keys")),
    })
}

/// A space goes between two values only if neither is a string.
fn print(call: &Call) -> Result<String> {
    let is_text = |index: usize| matches!(call.values[index], Value::Text(_));
    let parts = call.values.iter().enumerate().map(|(index, value)| {
        let gap = if index == 0 || is_text(index - 1) || is_text(index) { "" } else { " " };
        Ok(gap.to_owned() + &value.printed()?)
    });
    joined(parts, "")
}

/// The kind and the type.
pub fn go_names(value: &Value) -> (&'static str, &'static str) {
    match value {
        Value::Nil => ("invalid", "<nil>"),
        Value::Bool(_) => ("bool", "bool"),
        Value::Int(_) => ("int", "int"),
        Value::Float(_) => ("float64", "float64"),
        Value::Text(_) => ("string", "string"),
        Value::List(_) => ("slice", "[]interface {}"),
        Value::Map(_) => ("map", "map[string]interface {}"),
        Value::Time(_) => ("struct", "time.Time"),
        Value::Version(_) => ("ptr", "*semver.Version"),
    }
}

/// There is one type of integer here, and it answers to both of Go's names.
fn is_named(call: &Call, name: &str) -> Result<Value> {
    Ok((call.text(0)?.replace("int64", "int") == name).into())
}
