//! Sprig's arithmetic. It takes whatever is no number for 0, and integers wrap around as in Go.

use super::call::Call;
use super::{Function, MANY};
use crate::error::{Error, Result};
use crate::template::value::{Value, check_items};
use crate::yaml::limits::MAX_VALUES;

pub const FUNCTIONS: &[Function] = &[
    ("int int64", 1..=1, |it| Ok(to_int(&it.values[0]).into())),
    ("float64", 1..=1, |it| Ok(to_float(&it.values[0]).into())),
    ("atoi", 1..=1, |it| Ok(it.text(0)?.parse().unwrap_or(0i64).into())),
    ("toDecimal", 1..=1, |it| {
        Ok(i64::from_str_radix(&it.values[0].printed()?, 8).unwrap_or(0).into())
    }),
    ("add1", 1..=1, |it| Ok(to_int(&it.values[0]).wrapping_add(1).into())),
    ("add", 0..=MANY, |it| integers(it, i64::wrapping_add)),
    ("sub", 2..=2, |it| integers(it, i64::wrapping_sub)),
    ("mul", 1..=MANY, |it| integers(it, i64::wrapping_mul)),
    ("div", 2..=2, |it| {
        check_divisors(to_int(&it.values[1]) != 0).and_then(|()| integers(it, i64::wrapping_div))
    }),
    ("mod", 2..=2, |it| {
        check_divisors(to_int(&it.values[1]) != 0).and_then(|()| integers(it, i64::wrapping_rem))
    }),
    ("max biggest", 1..=MANY, |it| integers(it, i64::max)),
    ("min", 1..=MANY, |it| integers(it, i64::min)),
    ("add1f", 1..=1, |it| Ok(sum(to_float(&it.values[0]), 1.0).into())),
    ("addf", 0..=MANY, |it| floats(it, sum)),
    ("subf", 1..=MANY, |it| floats(it, |left, right| sum(left, -right))),
    ("mulf", 1..=MANY, |it| {
        floats(it, |left, right| rounded(left * right, places(left) + places(right)))
    }),
    ("divf", 1..=MANY, |it| {
        check_divisors(it.values[1..].iter().all(|it| to_float(it) != 0.0))?;
        floats(it, quotient)
    }),
    ("maxf", 1..=MANY, |it| floats(it, f64::max)),
    ("minf", 1..=MANY, |it| floats(it, f64::min)),
    ("floor", 1..=1, |it| Ok(to_float(&it.values[0]).floor().into())),
    ("ceil", 1..=1, |it| Ok(to_float(&it.values[0]).ceil().into())),
    ("round", 2..=3, |it| {
        let scale = 10f64.powf(it.int(1)? as f64);
        let scaled = to_float(&it.values[0]) * scale;
        let goes_up = scaled.fract() >= it.values.get(2).map_or(0.5, to_float);
        Ok((if goes_up { scaled.ceil() } else { scaled.floor() } / scale).into())
    }),
    ("until", 1..=1, |it| Ok(Value::list(steps(0, it.int(0)?, it.int(0)?.signum())?))),
    ("untilStep", 3..=3, |it| Ok(Value::list(steps(it.int(0)?, it.int(1)?, it.int(2)?)?))),
    ("seq", 0..=3, sequence),
    ("randInt", 2..=2, |it| {
        let span = it.int(1)?.saturating_sub(it.int(0)?).max(0);
        Ok((it.int(0)? + it.random_below(span as usize)? as i64).into())
    }),
];

/// Text is read as a Go literal, so `010` is 8.
pub fn to_int(value: &Value) -> i64 {
    let Value::Text(text) = value else {
        return if let Value::Int(number) = value { *number } else { to_float(value) as i64 };
    };
    let whole = match text.split_once('.') {
        Some((whole, zeros)) if !zeros.is_empty() && zeros.bytes().all(|it| it == b'0') => whole,
        _ => text,
    };
    let literal = whole.replace('_', "").to_ascii_lowercase();
    let (sign, digits) = literal.split_at(usize::from(literal.starts_with(['+', '-'])));
    let mut prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)].into_iter();
    let prefixed = prefixes.find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)));
    let (digits, radix) = prefixed.unwrap_or((digits, 10));
    i64::from_str_radix(&format!("{sign}{digits}"), radix).unwrap_or(0)
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Bool(value) => f64::from(*value),
        Value::Int(number) => *number as f64,
        Value::Float(number) => *number,
        Value::Text(text) => text.parse().unwrap_or(0.0),
        _ => 0.0,
    }
}

fn check_divisors(are_fit: bool) -> Result<()> {
    are_fit.then_some(()).ok_or_else(|| Error::new("division by zero"))
}

fn integers(call: &Call, join: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(call.values.iter().map(to_int).reduce(join).unwrap_or(0).into())
}

fn floats(call: &Call, join: fn(f64, f64) -> f64) -> Result<Value> {
    Ok(call.values.iter().map(to_float).reduce(join).unwrap_or(0.0).into())
}

/// Sprig computes in decimals, so that 0.1 and 0.2 make 0.3.
fn sum(left: f64, right: f64) -> f64 {
    rounded(left + right, places(left).max(places(right)))
}

/// Sprig keeps 16 decimal places.
fn quotient(left: f64, right: f64) -> f64 {
    let scale = 10f64.powi(places(left).max(places(right)).min(15) as i32);
    rounded(rounded(left * scale, 0) / rounded(right * scale, 0), 16)
}

fn places(number: f64) -> usize {
    number.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len())
}

fn rounded(number: f64, places: usize) -> f64 {
    // Adding 0 turns -0 into 0.
    format!("{number:.places$}").parse().unwrap_or(number) + 0.0
}

fn steps(start: i64, stop: i64, step: i64) -> Result<Vec<i64>> {
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    let is_short = |number: &i64| (step > 0 && *number < stop) || (step < 0 && *number > stop);
    let numbers = Vec::from_iter(numbers.take_while(is_short).take(MAX_VALUES + 1));
    check_items(numbers.len()).map(|()| numbers)
}

/// Like the `seq` of the shell, it includes the end.
fn sequence(call: &Call) -> Result<Value> {
    let (start, step, end) = match call.rest(0, Call::int)?[..] {
        [end] => (1, None, end),
        [start, end] => (start, None, end),
        [start, step, end] => (start, Some(step), end),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(start, end.saturating_add(direction), step.unwrap_or(direction))?;
    Ok(Vec::from_iter(numbers.iter().map(i64::to_string)).join(" ").into())
}
