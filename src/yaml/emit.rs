//! Prints YAML in kops's layout, such that YAML 1.1 and 1.2 readers agree on every value.
//!
//! serde_yaml's own output leaves `no`, `on` and `12:30` unquoted, which kubectl misreads.

use serde_json::Value;

use super::scalar::{Scalars, plain_value};

/// YAML limits a key without the `?` mark to 1024 characters.
const MAX_SIMPLE_KEY: usize = 1000;

pub fn document(value: &Value) -> String {
    let mut out = String::new();
    match value {
        Value::String(text) => out = scalar(text) + "\n",
        _ => node(&mut out, value, 0),
    }
    out
}

/// Writes from the cursor, which stands at column `indent`, to the end of the node's last line.
fn node(out: &mut String, value: &Value, indent: usize) {
    let margin = |index| " ".repeat(if index == 0 { 0 } else { indent });
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, value)) in map.iter().enumerate() {
                let key = scalar(key);
                *out += &margin(index);
                *out += &match key.len() {
                    ..MAX_SIMPLE_KEY => format!("{key}:"),
                    _ => format!("? {key}\n{:indent$}:", ""),
                };
                let (next_line, inner) = match value {
                    Value::Array(items) if !items.is_empty() => (true, indent),
                    Value::Object(map) if !map.is_empty() => (true, indent + 2),
                    _ => (false, indent + 2),
                };
                *out += &if next_line { format!("\n{:inner$}", "") } else { " ".into() };
                node(out, value, inner);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                *out += &(margin(index) + "- ");
                node(out, item, indent + 2);
            }
        }
        Value::String(text) if fits_block(text) => {
            *out += if text.ends_with('\n') { "|\n" } else { "|-\n" };
            for line in text.lines() {
                let indent = if line.is_empty() { 0 } else { indent };
                *out += &format!("{:indent$}{line}\n", "");
            }
        }
        Value::String(text) => *out += &(scalar(text) + "\n"),
        _ => *out += &format!("{value}\n"),
    }
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// A block cannot show leading or trailing blank space without marks that editors easily break.
fn fits_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n')
        && !body.is_empty()
        && body.trim() == body
        && !text.contains(|c| needs_escape(c) && c != '\n' && c != '\t')
}

fn scalar(text: &str) -> String {
    if fits_plain(text) {
        return text.into();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => c.escape_default().to_string(),
        c if needs_escape(c) => format!("\\u{:04X}", u32::from(c)),
        c => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn fits_plain(text: &str) -> bool {
    let digits_and = |others: &str| text.chars().all(|c| c.is_ascii_digit() || others.contains(c));
    let base_60 = text.contains(':') && digits_and("+-:._");
    let timestamp = text.get(4..5) == Some("-") && digits_and("+-:.TtZ ");
    let special = matches!(text, "=" | "<<");
    !(base_60 || timestamp || special || text.contains(needs_escape))
        && plain_value(text, Scalars::AsKubectl).is_string()
        && serde_yaml::to_string(text).is_ok_and(|yaml| yaml.strip_suffix('\n') == Some(text))
}
