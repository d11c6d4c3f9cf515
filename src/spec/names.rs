//! Rules for names. Each check's error says what was expected.

use crate::error::Error;

type Checked = Result<(), String>;

/// At most `limit` letters, digits and `inner` characters, with a letter or digit at both ends.
fn is_word(text: &str, inner: &str, limit: usize) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= limit
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || inner.contains(c))
}

fn require(holds: bool, expected: &str) -> Checked {
    if holds { Ok(()) } else { Err(format!("expected {expected}")) }
}

pub fn dns(name: &str) -> Checked {
    let valid = name.len() <= 253
        && name.split('.').all(|label| is_word(label, "-", 63))
        && !name.contains(|c: char| c.is_ascii_uppercase());
    require(valid, "a DNS name in lower case")
}

pub fn cluster(name: &str) -> Checked {
    require(
        dns(name).is_ok() && name.contains('.') && name.len() <= 128,
        "a lower-case DNS name with a dot, of at most 128 characters, such as prod.k8s.local",
    )
}

/// The name of a group, a subnet or another part. It goes into resource names and marks.
pub fn part(name: &str) -> Checked {
    short(name, 63)
}

pub fn short(name: &str, limit: usize) -> Checked {
    let kinds = "letters, digits, `-`, `_` and `.`, with a letter or digit at both ends";
    require(is_word(name, "-_.", limit), &format!("at most {limit} {kinds}"))
}

/// A Kubernetes label, or the key and value of a taint.
pub fn label(key: &str, value: &str) -> Checked {
    let name = match key.split_once('/') {
        Some((prefix, name)) => dns(prefix).map(|()| name),
        None => Ok(key),
    };
    name.and_then(part).map_err(|expected| format!("in the key, {expected}"))?;
    if value.is_empty() {
        return Ok(());
    }
    part(value).map_err(|expected| format!("in the value, {expected}"))
}

/// The known name that `word` is most likely a typo of.
pub fn nearest<'k>(word: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    const LONGEST_NAME: usize = 253;
    if word.len() > LONGEST_NAME {
        return None;
    }
    let word = word.to_lowercase();
    let scored = known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// Adds a hint if `word` looks like a typo of a known name.
pub fn suggest<'k>(error: Error, word: &str, known: impl IntoIterator<Item = &'k str>) -> Error {
    match nearest(word, known) {
        Some(name) => error.hint(format!("did you mean `{name}`?")),
        None => error,
    }
}

/// "`a`, `b` or `c`".
pub fn one_of<'k>(names: impl IntoIterator<Item = &'k str>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    match names.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} or {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// Advice for a `word` that is none of `known`.
pub fn choose<'k>(word: &str, known: impl IntoIterator<Item = &'k str> + Clone) -> String {
    match (nearest(word, known.clone()), one_of(known)) {
        (Some(name), _) => format!("did you mean `{name}`?"),
        (None, all) if all.is_empty() => "there is none to choose from".into(),
        (None, all) => format!("expected {all}"),
    }
}
