//! What must hold between the fields of one component.

use serde_json::Value;

use super::gates;
use super::rule::{Checked, Violation, require, seconds};
use crate::spec::{Quantity, Settings, flag_text};

/// A component's fields as it will get them.
#[derive(Clone, Copy)]
pub struct Fields<'s> {
    pub settings: &'s Settings,
    pub minor: u64,
}

impl<'s> Fields<'s> {
    /// `key` may be a path into a block. An empty list or map gives no flag.
    pub fn get(self, key: &str) -> Option<&'s Value> {
        let value = match key.split_once('.') {
            Some((block, key)) => self.settings.get(block)?.get(key),
            None => self.settings.get(key),
        };
        value.filter(|value| !flag_text(value).is_empty())
    }

    pub fn text(self, key: &str) -> Option<String> {
        self.get(key).map(flag_text)
    }

    /// Of a list, or of text with commas.
    pub fn items(self, key: &str) -> Vec<String> {
        let text = self.text(key).unwrap_or_default();
        text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
    }

    /// Whether a field is given, or, for `field=item`, has that value or item.
    pub fn has(self, term: &str) -> bool {
        match term.split_once('=') {
            Some((key, item)) => self.items(key).iter().any(|given| given == item),
            None => self.get(term).is_some(),
        }
    }
}

/// A term is a field, or `field=item`. Several terms are separated by white space.
pub enum Relation {
    /// Each of the first terms needs the second.
    Needs(&'static str, &'static str),
    /// Each of the first terms rules the second out.
    Excludes(&'static str, &'static str),
    /// The first field is less than the second. Each comes with its default, if it has one.
    Below((&'static str, &'static str), (&'static str, &'static str)),
    AtMost((&'static str, &'static str), (&'static str, &'static str)),
    /// The term needs a feature gate.
    Gated(&'static str, &'static str),
    /// The check, and the fields that it reads.
    Other(&'static str, fn(Fields) -> Checked),
}

pub struct Conflict {
    /// The fields that take part.
    pub keys: Vec<&'static str>,
    pub violation: Violation,
}

fn key_of(term: &str) -> &str {
    term.split_once('=').map_or(term, |(key, _)| key)
}

fn shown(term: &str) -> String {
    format!("`{}`", term.replacen('=', ": ", 1))
}

impl Relation {
    pub fn broken(&self, view: Fields) -> Option<Conflict> {
        let first = |terms: &'static str| terms.split_whitespace().find(|term| view.has(term));
        let (keys, outcome) = match *self {
            Self::Needs(terms, other) => {
                let term = first(terms)?;
                let note = format!("{} needs {}", shown(term), shown(other));
                (vec![key_of(term), key_of(other)], require(view.has(other), note))
            }
            Self::Excludes(terms, other) => {
                let term = first(terms)?;
                let note = format!("{} cannot be combined with {}", shown(term), shown(other));
                (vec![key_of(term), key_of(other)], require(!view.has(other), note))
            }
            Self::Below(low, high) => (vec![low.0, high.0], order(view, low, high, false)),
            Self::AtMost(low, high) => (vec![low.0, high.0], order(view, low, high, true)),
            Self::Gated(terms, gate) => {
                (vec![key_of(first(terms)?), "featureGates"], gates::require_on(view, gate))
            }
            Self::Other(keys, check) => (keys.split_whitespace().collect(), check(view)),
        };
        Some(Conflict { keys, violation: outcome.err()? })
    }
}

/// Keys and their defaults.
pub fn order(view: Fields, low: (&str, &str), high: (&str, &str), may_equal: bool) -> Checked {
    let read = |(key, default): (&str, &str)| {
        let text = view.text(key).unwrap_or_else(|| default.into());
        // The default shows whether `5m` is a duration or a quantity.
        let is_time = default.ends_with('s');
        let number = if is_time { seconds(&text) } else { Quantity::amount(&text) };
        let origin = if view.has(key) { "" } else { " by default" };
        Some((number?, format!("`{key}` ({text}{origin})")))
    };
    let Some(((low, lower), (high, higher))) = read(low).zip(read(high)) else { return Ok(()) };
    let wanted = if may_equal { "at most" } else { "less than" };
    require(low < high || may_equal && low <= high, format!("{lower} must be {wanted} {higher}"))
}
