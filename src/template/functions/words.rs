//! Sprig's functions that change the case of words, shorten them, or wrap them.

use super::Function;
use super::call::{Call, cut, joined};
use crate::error::Result;
use crate::template::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("title", 1..=1, |it| {
        let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
        recased(it, |before, c| before.is_none_or(is_gap).then(|| c.to_uppercase().collect()))
    }),
    ("untitle", 1..=1, |it| {
        recased(it, |before, c| {
            before.is_none_or(char::is_whitespace).then(|| c.to_lowercase().collect())
        })
    }),
    ("swapcase", 1..=1, |it| {
        recased(it, |_, c| match c.is_uppercase() {
            true => Some(c.to_lowercase().collect()),
            false => Some(c.to_uppercase().collect()),
        })
    }),
    ("initials", 1..=1, |it| {
        Ok(String::from_iter(it.text(0)?.split_whitespace().flat_map(|it| it.chars().next()))
            .into())
    }),
    ("snakecase", 1..=1, |it| Ok(connected(it.text(0)?, '_').into())),
    ("kebabcase", 1..=1, |it| Ok(connected(it.text(0)?, '-').into())),
    ("camelcase", 1..=1, |it| Ok(camel_case(it.text(0)?).into())),
    ("abbrev", 2..=2, |it| Ok(abbreviated(it.text(1)?, 0, it.int(0)?)?.into())),
    ("abbrevboth", 3..=3, |it| Ok(abbreviated(it.text(2)?, it.int(0)?, it.int(1)?)?.into())),
    ("wrap", 2..=2, |it| wrapped(it.text(1)?, it.int(0)?, "\n", false)),
    ("wrapWith", 3..=3, |it| wrapped(it.text(2)?, it.int(0)?, it.text(1)?, true)),
];

/// `change` gets each character with the one before it, and gives nothing to keep it.
fn recased(call: &Call, change: impl Fn(Option<char>, char) -> Option<String>) -> Result<Value> {
    let mut before = None;
    let changed = call.text(0)?.chars().map(|c| change(before.replace(c), c).unwrap_or(c.into()));
    Ok(String::from_iter(changed).into())
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Digits start a word if small letters follow them, as in `http_2xx` but not `zone4_name`.
fn connected(text: &str, connector: char) -> String {
    let (mut out, mut before, mut is_numbered) = (String::new(), ' ', false);
    for (at, c) in text.char_indices() {
        let rest = &text[at + c.len_utf8()..];
        let starts_word = if c.is_uppercase() {
            before.is_alphanumeric()
                && (!before.is_uppercase() || rest.starts_with(char::is_lowercase))
        } else {
            c.is_numeric()
                && before.is_alphabetic()
                && !is_numbered
                && rest.trim_start_matches(char::is_numeric).starts_with(char::is_lowercase)
        };
        out.extend(starts_word.then_some(connector));
        out.extend(if is_connector(c) { connector } else { c }.to_lowercase());
        is_numbered = c.is_numeric() || (is_numbered && c.is_lowercase());
        before = c;
    }
    out
}

/// One connector goes between two words. Any others stay.
fn camel_case(text: &str) -> String {
    let body = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - body.len()].to_owned();
    let (mut before, mut is_shouted) = (None, false);
    for c in body.chars() {
        if !is_connector(c) && before.is_none_or(is_connector) {
            if before.is_some() {
                out.pop();
            }
            is_shouted = c.is_uppercase();
            out.extend(c.to_uppercase());
        } else if is_shouted && c.is_uppercase() {
            out.extend(c.to_lowercase());
        } else {
            is_shouted = false;
            out.push(c);
        }
        before = Some(c);
    }
    out
}

/// At most `width` bytes that show the one at `offset`, with dots for what is left out.
fn abbreviated(text: &str, offset: i64, width: i64) -> Result<String> {
    if width < if offset > 0 { 7 } else { 4 } || text.len() as i64 <= width {
        return Ok(text.into());
    }
    let (shown, length) = (width as usize - 3, text.len());
    Ok(match (offset.max(0) as usize).min(length - shown) {
        ..=4 => cut(text, 0, shown)? + "...",
        start if start + shown < length => {
            format!("...{}...", cut(text, start, start + shown - 3)?)
        }
        start => format!("...{}", cut(text, start, length)?),
    })
}

fn wrapped(text: &str, width: i64, newline: &str, splits_words: bool) -> Result<Value> {
    let (width, mut rest, mut lines) = (width.max(1) as usize, text, Vec::new());
    while rest.len() > width {
        if let Some(shorter) = rest.strip_prefix(' ') {
            rest = shorter;
            continue;
        }
        let space = rest.as_bytes()[..=width].iter().rposition(|byte| *byte == b' ');
        let edge = rest.ceil_char_boundary(width);
        let (end, next) = match space.or_else(|| if splits_words { None } else { rest.find(' ') }) {
            Some(space) => (space, space + 1),
            None if splits_words => (edge, edge),
            None => break,
        };
        lines.push(&rest[..end]);
        rest = &rest[next..];
    }
    let lines = lines.into_iter().chain([rest]).map(|line| Ok(line.into()));
    Ok(joined(lines, if newline.is_empty() { "\n" } else { newline })?.into())
}
