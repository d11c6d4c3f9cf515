//! Sprig's functions for regular expressions.

use regex_lite::{Captures, Match, Regex};

use super::Function;
use super::call::Call;
use crate::error::{Error, Result};
use crate::template::value::{Value, check_bytes};

pub const FUNCTIONS: &[Function] = &[
    ("regexMatch mustRegexMatch", 2..=2, |it| Ok(pattern(it)?.is_match(it.text(1)?).into())),
    ("regexFind mustRegexFind", 2..=2, |it| {
        Ok(pattern(it)?.find(it.text(1)?).map_or("", |found| found.as_str()).into())
    }),
    ("regexFindAll mustRegexFindAll", 3..=3, |it| {
        Ok(Value::list(pattern(it)?.find_iter(it.text(1)?).take(most(it)?).map(|it| it.as_str())))
    }),
    ("regexReplaceAll mustRegexReplaceAll", 3..=3, |it| {
        let replacement = it.text(2)?;
        replaced(&pattern(it)?, it.text(1)?, |found| {
            check_bytes(found[0].len().saturating_mul(replacement.matches('$').count()))?;
            let mut text = String::new();
            found.expand(replacement, &mut text);
            Ok(text)
        })
    }),
    ("regexReplaceAllLiteral mustRegexReplaceAllLiteral", 3..=3, |it| {
        replaced(&pattern(it)?, it.text(1)?, |_| Ok(it.text(2)?.into()))
    }),
    ("regexSplit mustRegexSplit", 3..=3, split),
    ("regexQuoteMeta", 1..=1, |it| {
        let escape = |c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        Ok(String::from_iter(it.text(0)?.chars().flat_map(escape)).into())
    }),
];

fn pattern(call: &Call) -> Result<Regex> {
    // Go takes the dash in `[\w-.]` for itself, where the library sees a broken range.
    let escape =
        |text: String, class| text.replace(&format!(r"\{class}-"), &format!(r"\{class}\-"));
    Regex::new(&"wds".chars().fold(call.text(0)?.to_owned(), escape)).map_err(|error| {
        Error::new(format!("the pattern cannot be used: {error}"))
            .hint("put `\\` before a bracket or brace that stands for itself")
    })
}

/// A negative count sets no limit.
fn most(call: &Call) -> Result<usize> {
    Ok(usize::try_from(call.int(2)?).unwrap_or(usize::MAX))
}

/// Stops as soon as the text gets too long, which the library's own would not.
pub fn replaced(
    pattern: &Regex,
    text: &str,
    replacement: impl Fn(&Captures) -> Result<String>,
) -> Result<Value> {
    let (mut out, mut done) = (String::new(), 0);
    for found in pattern.captures_iter(text) {
        let whole = found.get(0).map_or(done..done, |whole| whole.range());
        out.extend([&text[done..whole.start], &replacement(&found)?]);
        check_bytes(out.len())?;
        done = whole.end;
    }
    Ok((out + &text[done..]).into())
}

/// In Go, an empty match at either end makes no empty part.
fn split(call: &Call) -> Result<Value> {
    let (pattern, text, most) = (pattern(call)?, call.text(1)?, most(call)?);
    let splits = |found: &Match| found.end() > 0 && found.start() < text.len();
    let (mut parts, mut done) = (Vec::new(), 0);
    for found in pattern.find_iter(text).filter(splits).take(most.saturating_sub(1)) {
        parts.push(&text[done..found.start()]);
        done = found.end();
    }
    Ok(Value::list(parts.into_iter().chain([&text[done..]]).take(most)))
}
