//! Sprig's functions for versions. Its ranges differ from Cargo's, which the `semver` crate reads.

use std::rc::Rc;

use regex_lite::Regex;
use semver::Version;

use super::Function;
use crate::error::{Error, Result};
use crate::template::value::Value;

pub const FUNCTIONS: &[Function] = &[
    ("semver", 1..=1, |it| Ok(Value::Version(Rc::new((parse(it.text(0)?)?, it.text(0)?.into()))))),
    ("semverCompare", 2..=2, |it| Ok(is_within(it.text(0)?, &parse(it.text(1)?)?)?.into())),
];

pub fn field((version, original): &(Version, String), name: &str) -> Option<Value> {
    Some(match name {
        "Major" => (version.major as i64).into(),
        "Minor" => (version.minor as i64).into(),
        "Patch" => (version.patch as i64).into(),
        "Prerelease" => version.pre.as_str().into(),
        "Metadata" => version.build.as_str().into(),
        "Original" => original.as_str().into(),
        "String" => version.to_string().into(),
        _ => return None,
    })
}

/// Takes `v1.30` for 1.30.0.
pub fn parse(text: &str) -> Result<Version> {
    let core = text.split(['-', '+']).next().unwrap_or_default();
    match partial(text) {
        Some((version, _)) if !core.contains(WILD) => Ok(version),
        _ => Err(Error::new("expected a version such as 1.30.2")),
    }
}

const WILD: [char; 3] = ['x', 'X', '*'];

/// The version with zeros for what it leaves open, and how many numbers it gives.
fn partial(text: &str) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let given = core.split('.').take_while(|part| part.len() != 1 || !part.contains(WILD));
    let numbers: Vec<u64> = given.map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let [major, minor, patch] = [0, 1, 2].map(|at| numbers.get(at).unwrap_or(&0));
    let version = Version::parse(&format!("{major}.{minor}.{patch}{suffix}")).ok()?;
    (numbers.len() <= 3).then_some((version, numbers.len()))
}

fn is_within(ranges: &str, version: &Version) -> Result<bool> {
    let bad = || Error::new("expected a range such as `>=1.30, <1.33` or `~1.30 || ~1.32`");
    let ranges = Regex::new(r"([^\s,|]+)\s+-\s+([^\s,|]+)")?.replace_all(ranges, ">=$1 <=$2");
    let term = Regex::new(r"\s*([=!<>~^]*)\s*([^\s,]+)")?;
    let mut is_within = false;
    for range in ranges.split("||") {
        let (mut verdicts, mut admits) = (Vec::new(), version.pre.is_empty());
        for found in term.captures_iter(range) {
            let (bound, given) = partial(&found[2]).ok_or_else(bad)?;
            // A pre-release is only in a range that names one.
            admits |= !bound.pre.is_empty();
            verdicts.push(holds(version, &found[1], &bound, given).ok_or_else(bad)?);
        }
        is_within |= verdicts.into_iter().reduce(|all, it| all && it).ok_or_else(bad)? && admits;
    }
    Ok(is_within)
}

fn holds(version: &Version, operator: &str, bound: &Version, given: usize) -> Option<bool> {
    let [ours, theirs] = [version, bound].map(|it| [it.major, it.minor, it.patch]);
    let exact = version.cmp_precedence(bound);
    let loose = if given == 3 { exact } else { ours[..given].cmp(&theirs[..given]) };
    let shares = |count: usize| exact.is_ge() && ours[..count] == theirs[..count];
    Some(match operator {
        "" | "=" => exact.is_ge() && loose.is_eq(),
        "!=" => loose.is_ne(),
        ">" => loose.is_gt(),
        "<" => exact.is_lt(),
        ">=" | "=>" => exact.is_ge(),
        "<=" | "=<" => loose.is_le(),
        "~" | "~>" => shares(given.min(2)),
        "^" => shares(given.min(theirs.iter().take_while(|it| **it == 0).count() + 1)),
        _ => return None,
    })
}
