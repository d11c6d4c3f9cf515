//! What an unquoted scalar means. The rules are YAML 1.1's, in which `0644` is octal and `yes` true.

use serde_json::{Number, Value};

/// How to read an unquoted scalar when no type is asked for.
#[derive(Clone, Copy, PartialEq)]
pub enum Scalars {
    /// Everything but null is text.
    Text,
    /// A number that would not print as it was written, such as `1.30` or `0644`, is text.
    KeepDigits,
    AsKubectl,
}

pub fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~" | "null" | "Null" | "NULL")
}

/// The spellings that kops, kubectl and the `openstack` client all read.
pub fn boolean(plain: &str) -> Option<bool> {
    match plain {
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

pub fn plain_value(text: &str, scalars: Scalars) -> Value {
    let number = match (scalars, text) {
        _ if is_null(text) => return Value::Null,
        (Scalars::Text, _) => return text.into(),
        (Scalars::AsKubectl, "y" | "Y") => return true.into(),
        (Scalars::AsKubectl, "n" | "N") => return false.into(),
        (Scalars::AsKubectl, _) => kubectl_number(text),
        (Scalars::KeepDigits, _) => text.parse().ok().filter(|it: &Number| it.to_string() == text),
    };
    number.map(Value::Number).or(boolean(text).map(Value::Bool)).unwrap_or_else(|| text.into())
}

fn kubectl_number(text: &str) -> Option<Number> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let text = text.replace('_', "").to_ascii_lowercase();
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let integer = prefixed.into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|it| !it.starts_with(['+', '-']))?;
        Number::from_i128(i128::from_str_radix(&format!("{sign}{digits}"), radix).ok()?)
    });
    integer.or_else(|| {
        let real: f64 = text.parse().ok()?;
        // Helm prints large integers as 1e+06, and the API server refuses 1000000.0 for one.
        let whole = Number::from_i128(real as i128).filter(|_| real.fract() == 0.0);
        whole.or(Number::from_f64(real))
    })
}
