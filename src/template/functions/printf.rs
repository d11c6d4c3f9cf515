//! Go's `printf`. gotmpl formats the scalars; lists, maps and `%v` are prepared here.

use std::sync::LazyLock;

use gotmpl::{Template, Value as Scalar};
use regex_lite::Regex;
use serde_json::Value as Json;

use super::builtin::go_names;
use super::call::joined;
use crate::error::{Error, Result};
use crate::template::value::{Value, check_bytes};

/// Rust's formatter panics on a precision that is far beyond this.
const MAX_WIDTH: usize = 9999;

pub fn printf(format: &str, values: &[Value]) -> Result<String> {
    static VERB: LazyLock<Result<Regex>> =
        LazyLock::new(|| Ok(Regex::new(r"(?s)%[-+# 0-9.*\[\]]*.")?));
    let verbs = Vec::from_iter(VERB.as_ref().map_err(Error::clone)?.find_iter(format));
    let mut scalars = values.iter().map(scalar).collect::<Result<Vec<_>>>()?;
    check_size(&Vec::from_iter(verbs.iter().map(|verb| verb.as_str())), &scalars)?;
    if verbs.iter().any(|verb| verb.as_str().contains(['*', '['])) {
        return formatted(format, scalars);
    }
    let (mut simpler, mut done) = (String::new(), 0);
    let verbs = verbs.iter().filter(|verb| !verb.as_str().ends_with('%'));
    for ((verb, value), scalar) in verbs.zip(values).zip(&mut scalars) {
        let text = match value {
            _ if verb.as_str() == "%T" => go_names(value).1.into(),
            Value::Nil | Value::Text(_) => continue,
            _ => throughout(verb.as_str(), &value.to_json()?)?,
        };
        *scalar = Scalar::String(text.into());
        simpler.extend([&format[done..verb.start()], "%s"]);
        done = verb.end();
    }
    formatted(&(simpler + &format[done..]), scalars)
}

/// Go applies a verb to each item of a list or map.
fn throughout(verb: &str, json: &Json) -> Result<String> {
    match json {
        Json::Array(items) => {
            Ok(format!("[{}]", joined(items.iter().map(|it| throughout(verb, it)), " ")?))
        }
        Json::Object(map) => {
            let entries = map.iter().map(|(key, value)| {
                Ok(throughout(verb, &key.as_str().into())? + ":" + &throughout(verb, value)?)
            });
            Ok(format!("map[{}]", joined(entries, " ")?))
        }
        _ => {
            let verb = match verb.strip_suffix('v') {
                Some(flags) if json.is_f64() => format!("{flags}g"),
                Some(flags) if json.is_i64() => format!("{flags}d"),
                _ => verb.into(),
            };
            formatted(&verb, vec![scalar(&json.into())?])
        }
    }
}

fn check_size(verbs: &[&str], scalars: &[Scalar]) -> Result<()> {
    let written = verbs.iter().flat_map(|verb| verb.split(|c: char| !c.is_ascii_digit()));
    let mut widths = Vec::from_iter(written.filter_map(|digits| digits.parse::<f64>().ok()));
    if verbs.iter().any(|verb| verb.contains('*')) {
        widths.extend(scalars.iter().filter_map(Scalar::as_float));
    }
    let widest = widths.into_iter().fold(0, |widest, it| widest.max(it.abs() as usize));
    if widest > MAX_WIDTH {
        return Err(Error::new(format!("a width or precision is above {MAX_WIDTH}")));
    }
    let longest = scalars.iter().filter_map(Scalar::len).max().unwrap_or_default();
    // Only a verb with an index can print a value twice.
    let repeats = verbs.iter().filter(|verb| verb.contains('[')).count();
    check_bytes(verbs.len() * widest + repeats * longest)
}

fn scalar(value: &Value) -> Result<Scalar> {
    Ok(match value {
        Value::Nil => Scalar::Nil,
        Value::Bool(value) => Scalar::Bool(*value),
        Value::Int(value) => Scalar::Int(*value),
        Value::Float(value) => Scalar::Float(*value),
        _ => Scalar::String(value.printed()?.into()),
    })
}

/// gotmpl offers its `printf` only to templates.
fn formatted(format: &str, scalars: Vec<Scalar>) -> Result<String> {
    let operands = String::from_iter((0..=scalars.len()).map(|at| format!(" (index . {at})")));
    let data = [Scalar::String(format.into())].into_iter().chain(scalars).collect();
    let template = Template::new("").parse(&format!("{{{{printf{operands}}}}}"))?;
    Ok(template.execute_to_string(&Scalar::List(data))?)
}
