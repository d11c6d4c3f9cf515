//! Sprig's functions for strings.

use super::call::{Call, cut, joined};
use super::printf::printf;
use super::{Function, MANY};
use crate::error::Result;
use crate::template::value::{Value, check_bytes, check_items};

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";

pub const FUNCTIONS: &[Function] = &[
    ("toString", 1..=1, |it| Ok(it.values[0].printed()?.into())),
    ("toStrings", 1..=1, |it| Ok(Value::list(strings(&it.values[0])?))),
    ("upper", 1..=1, |it| Ok(it.text(0)?.to_uppercase().into())),
    ("lower", 1..=1, |it| Ok(it.text(0)?.to_lowercase().into())),
    ("trim", 1..=1, |it| Ok(it.text(0)?.trim().into())),
    ("trimAll trimall", 2..=2, |it| {
        let unwanted = it.text(0)?;
        Ok(it.text(1)?.trim_matches(|c| unwanted.contains(c)).into())
    }),
    ("trimPrefix", 2..=2, |it| {
        Ok(it.text(1)?.strip_prefix(it.text(0)?).unwrap_or(it.text(1)?).into())
    }),
    ("trimSuffix", 2..=2, |it| {
        Ok(it.text(1)?.strip_suffix(it.text(0)?).unwrap_or(it.text(1)?).into())
    }),
    ("nospace", 1..=1, |it| Ok(it.text(0)?.replace(char::is_whitespace, "").into())),
    ("contains", 2..=2, |it| Ok(it.text(1)?.contains(it.text(0)?).into())),
    ("hasPrefix", 2..=2, |it| Ok(it.text(1)?.starts_with(it.text(0)?).into())),
    ("hasSuffix", 2..=2, |it| Ok(it.text(1)?.ends_with(it.text(0)?).into())),
    ("quote", 0..=MANY, |it| spaced(it, |text| printf("%q", &[text.into()]))),
    ("squote", 0..=MANY, |it| spaced(it, |text| Ok(format!("'{text}'")))),
    ("cat", 0..=MANY, |it| spaced(it, Ok)),
    ("replace", 3..=3, |it| Ok(replace(it.text(2)?, it.text(0)?, it.text(1)?)?.into())),
    ("repeat", 2..=2, |it| Ok(repeat(it.text(1)?, it.count(0)?)?.into())),
    ("nindent", 2..=2, |it| {
        let newline = format!("\n{}", repeat(" ", it.count(0)?)?);
        Ok(replace(&format!("\n{}", it.text(1)?), "\n", &newline)?.into())
    }),
    ("plural", 3..=3, |it| Ok(it.text(usize::from(it.int(2)? != 1))?.into())),
    ("trunc", 2..=2, |it| {
        let (count, text) = (it.int(0)?, it.text(1)?);
        let kept = text.len().min(count.unsigned_abs() as usize);
        let start = if count < 0 { text.len() - kept } else { 0 };
        Ok(cut(text, start, start + kept)?.into())
    }),
    ("substr", 3..=3, |it| {
        let (start, text) = (it.int(0)?.max(0) as usize, it.text(2)?);
        let end = usize::try_from(it.int(1)?).unwrap_or(usize::MAX).min(text.len());
        Ok(cut(text, start, end)?.into())
    }),
    ("join", 2..=2, |it| {
        Ok(joined(strings(&it.values[1])?.into_iter().map(Ok), it.text(0)?)?.into())
    }),
    ("sortAlpha", 1..=1, |it| {
        let mut texts = strings(&it.values[0])?;
        texts.sort();
        Ok(Value::list(texts))
    }),
    ("splitList", 2..=2, |it| Ok(Value::list(split(it.text(1)?, it.text(0)?, usize::MAX)?))),
    ("split", 2..=2, |it| Ok(numbered(split(it.text(1)?, it.text(0)?, usize::MAX)?))),
    ("splitn", 3..=3, |it| {
        let most = usize::try_from(it.int(1)?).unwrap_or(usize::MAX);
        Ok(numbered(split(it.text(2)?, it.text(0)?, most)?))
    }),
    ("randAlpha", 1..=1, |it| random_text(it, LETTERS.chars())),
    ("randNumeric", 1..=1, |it| random_text(it, DIGITS.chars())),
    ("randAlphaNum", 1..=1, |it| random_text(it, LETTERS.chars().chain(DIGITS.chars()))),
    ("randAscii", 1..=1, |it| random_text(it, ' '..='~')),
    ("shuffle", 1..=1, |it| {
        let mut characters = Vec::from_iter(it.text(0)?.chars());
        for last in (1..characters.len()).rev() {
            characters.swap(last, it.random_below(last + 1)?);
        }
        Ok(String::from_iter(characters).into())
    }),
];

/// The items of a list, or else the value itself, without nulls.
fn strings(value: &Value) -> Result<Vec<String>> {
    // This bounds the size of all items together.
    value.to_json()?;
    match value {
        Value::List(items) => printed(items).collect(),
        _ => printed(std::slice::from_ref(value)).collect(),
    }
}

fn printed(values: &[Value]) -> impl Iterator<Item = Result<String>> {
    values.iter().filter(|value| !matches!(value, Value::Nil)).map(Value::printed)
}

fn spaced(call: &Call, dress: fn(String) -> Result<String>) -> Result<Value> {
    Ok(joined(printed(call.values).map(|text| dress(text?)), " ")?.into())
}

fn repeat(text: &str, count: usize) -> Result<String> {
    check_bytes(text.len().saturating_mul(count))?;
    Ok(text.repeat(count))
}

fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    check_bytes(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new))
}

/// An empty separator splits into characters.
fn split<'a>(text: &'a str, separator: &str, most: usize) -> Result<Vec<&'a str>> {
    check_items(text.matches(separator).count().min(most))?;
    if !separator.is_empty() {
        return Ok(text.splitn(most, separator).collect());
    }
    let mut parts = Vec::from_iter(text.splitn(most.saturating_add(1), "").skip(1));
    parts.retain(|part| !part.is_empty());
    Ok(parts)
}

fn numbered(parts: Vec<&str>) -> Value {
    Value::map(parts.into_iter().enumerate().map(|(at, part)| (format!("_{at}"), part.into())))
}

fn random_text(call: &Call, alphabet: impl Iterator<Item = char>) -> Result<Value> {
    let (alphabet, length) = (Vec::from_iter(alphabet), call.count(0)?);
    check_items(length)?;
    let picks = (0..length).map(|_| Ok(alphabet[call.random_below(alphabet.len())?]));
    Ok(picks.collect::<Result<String>>()?.into())
}
