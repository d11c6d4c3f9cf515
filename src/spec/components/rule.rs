//! What the value of one field must be.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use serde_json::Value;

use super::known::{self, Table};
use crate::spec::{GoDuration, Quantity, flag_text, names};
use crate::yaml::limits::MAX_MISTAKES;

pub struct Violation {
    pub note: String,
    /// Otherwise it is a warning.
    pub is_fatal: bool,
}

impl Violation {
    fn warning(note: impl Into<String>) -> Self {
        Self { note: note.into(), is_fatal: false }
    }

    /// A name that we do not know may be one that a newer minor brought.
    pub fn unknown(note: String, minor: u64) -> Self {
        if known::covers(minor) {
            return note.into();
        }
        Self::warning(format!("it cannot be checked for this version ({note})"))
    }
}

impl From<String> for Violation {
    fn from(note: String) -> Self {
        Self { note, is_fatal: true }
    }
}

impl From<&str> for Violation {
    fn from(note: &str) -> Self {
        note.to_owned().into()
    }
}

pub type Checked = Result<(), Violation>;

pub fn require(holds: bool, note: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(note.into().into()) }
}

/// Like [`require`], but only warns.
pub fn advise(holds: bool, note: impl Into<String>) -> Checked {
    if holds { Ok(()) } else { Err(Violation::warning(note)) }
}

/// A rule for a list holds for each of its items.
pub enum Rule {
    /// Words, separated by white space. `word@32` came with 1.32.
    OneOf(&'static str),
    /// The words that work in a cluster of ours, and why no other does.
    Only(&'static str, &'static str),
    Named(Table),
    Whole(i64, i64),
    /// A quantity, between two numbers.
    Amount(f64, f64),
    /// A duration, between two others.
    Time(&'static str, &'static str),
    /// A zero is allowed too.
    OrZero(&'static Rule),
    /// Text with commas between the items.
    Commas(&'static Rule),
    Address,
    AddressAndPort,
    Cidr,
    Path,
    /// A file to read. Whether it will be there depends on the server.
    File,
    /// The minor that brought the field.
    Since(u64),
    /// Accepted, with this warning.
    Caution(&'static str),
    Text(fn(&str) -> Checked),
    /// For the keys and values of a map.
    Entry(fn(&str, &str, u64) -> Checked),
    /// For what depends on the minor.
    Versioned(fn(&str, u64) -> Checked),
}

/// Go's counts are mostly 32 bits wide.
pub const INT32: Rule = Rule::Whole(i32::MIN as i64, i32::MAX as i64);
pub const COUNT: Rule = at_least(0);
pub const POSITIVE: Rule = at_least(1);
pub const QUANTITY: Rule = Rule::Amount(0.0, f64::MAX);
/// The longest duration that Go can hold.
pub const FOREVER: &str = "2562047h";

pub const fn at_least(least: i64) -> Rule {
    Rule::Whole(least, i32::MAX as i64)
}

/// The violations in a field's value, each with its path below the field.
pub fn violations(rule: &Rule, value: &Value, minor: u64) -> Vec<(String, Violation)> {
    let parts: Vec<(String, &str, &Value)> = match value {
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| (format!(".{key}"), key.as_str(), value)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (format!("[{index}]"), "", item)).collect()
        }
        _ => vec![(String::new(), "", value)],
    };
    let violations = parts.into_iter().filter_map(|(at, key, value)| {
        let outcome = match rule {
            Rule::Entry(check) => check(key, &flag_text(value), minor),
            _ => rule.check(&flag_text(value), minor),
        };
        Some((at, outcome.err()?))
    });
    violations.take(MAX_MISTAKES).collect()
}

pub fn seconds(text: &str) -> Option<f64> {
    Some(text.parse::<GoDuration>().ok()?.0.as_secs_f64())
}

impl Rule {
    pub fn check(&self, text: &str, minor: u64) -> Checked {
        match *self {
            Self::OneOf(words) => one_of(text, words, minor),
            Self::Only(words, why) => require(
                words.split_whitespace().any(|word| word == text),
                format!("expected {}: {why}", names::one_of(words.split_whitespace())),
            ),
            Self::Named(table) => table.look_up(text, minor).map(drop),
            Self::Whole(least, most) => {
                let number: i64 = text.parse().map_err(|_| "expected a whole number")?;
                require(number >= least, format!("expected at least {least}"))?;
                require(number <= most, format!("expected at most {most}"))
            }
            Self::Amount(least, most) => {
                let amount = Quantity::amount(text).ok_or_else(|| not_a_quantity(text))?;
                require(amount >= least, format!("expected at least {least}"))?;
                require(amount <= most, format!("expected at most {most}"))
            }
            Self::Time(least, most) => {
                let time = Some(text.parse::<GoDuration>()?.0.as_secs_f64());
                require(time >= seconds(least), format!("expected at least {least}"))?;
                require(time <= seconds(most), format!("expected at most {most}"))
            }
            Self::OrZero(_) if seconds(text) == Some(0.0) => Ok(()),
            Self::OrZero(rule) => rule.check(text, minor),
            Self::Commas(rule) => text.split(',').try_for_each(|item| rule.check(item, minor)),
            Self::Address => require(text.trim().parse::<IpAddr>().is_ok(), "expected an address"),
            Self::AddressAndPort => require(
                text.parse::<IpAddr>().is_ok()
                    || text.parse::<SocketAddr>().is_ok_and(|socket| socket.port() > 0),
                "expected an address and a port, such as 0.0.0.0:10249",
            ),
            Self::Cidr => require(
                text.trim().parse::<IpNet>().is_ok(),
                "expected a CIDR such as 100.96.0.0/11",
            ),
            Self::Path | Self::File => require(
                text.starts_with('/') && !text.contains(char::is_control),
                "expected an absolute path",
            ),
            Self::Since(first) => require(
                !(known::OLDEST..first).contains(&minor),
                format!("it needs Kubernetes 1.{first}"),
            ),
            Self::Caution(note) => Err(Violation::warning(note)),
            Self::Text(check) => check(text),
            Self::Versioned(check) => check(text, minor),
            Self::Entry(_) => Ok(()),
        }
    }
}

pub fn one_of(text: &str, words: &str, minor: u64) -> Checked {
    let dated = words.split_whitespace().map(|word| match word.split_once('@') {
        Some((word, first)) => (word, first.parse().unwrap_or(0)),
        None => (word, 0),
    });
    if let Some((_, first)) = dated.clone().find(|(word, _)| *word == text) {
        return Rule::Since(first).check(text, minor);
    }
    let words = dated.filter(|(_, first)| *first <= minor.max(known::OLDEST)).map(|(word, _)| word);
    // `1.2` for `VersionTLS12` is too short for edit distance to match.
    let bare = text.replace(|c: char| !c.is_ascii_digit(), "");
    let by_digits = words.clone().find(|word| word.strip_prefix("VersionTLS") == Some(&bare));
    Err(Violation::unknown(names::choose(by_digits.unwrap_or(text), words), minor))
}

fn not_a_quantity(text: &str) -> String {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == ' ');
    let unit = text.get(number.len()..).and_then(|unit| unit.trim_start().chars().next());
    match unit.map(|unit| unit.to_ascii_uppercase()) {
        Some(unit @ ('K' | 'M' | 'G' | 'T')) if number.parse::<f64>().is_ok() => {
            format!("expected a quantity; did you mean `{number}{unit}i`?")
        }
        _ => "expected a quantity such as 200m, 2 or 512Mi".into(),
    }
}
