//! Sprig's functions for lists.

use std::collections::HashSet;

use serde_json::Value as Json;

use super::call::{Call, cut, out_of_range};
use super::numbers::to_int;
use super::{Function, MANY};
use crate::error::{Error, Result};
use crate::template::value::{Value, check_items};

pub const FUNCTIONS: &[Function] = &[
    ("list tuple", 0..=MANY, |it| Ok(Value::list(it.values))),
    ("first mustFirst", 1..=1, |it| Ok(it.list(0)?.first().into())),
    ("last mustLast", 1..=1, |it| Ok(it.list(0)?.last().into())),
    ("rest mustRest", 1..=1, |it| Ok(Value::list(it.list(0)?.iter().skip(1)))),
    ("initial mustInitial", 1..=1, |it| Ok(Value::list(it.list(0)?.iter().rev().skip(1).rev()))),
    ("reverse mustReverse", 1..=1, |it| Ok(Value::list(it.list(0)?.iter().rev()))),
    ("append push mustAppend mustPush", 2..=2, |it| {
        Ok(Value::list(it.list(0)?.iter().chain(&it.values[1..])))
    }),
    ("prepend mustPrepend", 2..=2, |it| Ok(Value::list(it.values[1..].iter().chain(it.list(0)?)))),
    ("concat", 0..=MANY, |it| {
        let lists = it.rest(0, Call::list)?;
        check_items(lists.iter().map(|list| list.len()).sum())?;
        Ok(Value::list(lists.into_iter().flatten()))
    }),
    ("compact mustCompact", 1..=1, |it| {
        Ok(Value::list(it.list(0)?.iter().filter(|it| it.is_true())))
    }),
    ("uniq mustUniq", 1..=1, |it| {
        let mut seen = HashSet::new();
        filtered(it.list(0)?, |item| seen.insert(item))
    }),
    ("without mustWithout", 1..=MANY, |it| {
        let unwanted = comparable(&it.values[1..])?;
        filtered(it.list(0)?, |item| !unwanted.contains(&item))
    }),
    ("has mustHas", 2..=2, |it| match it.values[1] {
        Value::Nil => Ok(false.into()),
        _ => Ok(comparable(it.list(1)?)?.contains(&it.values[0].to_json()?).into()),
    }),
    ("slice mustSlice", 1..=3, slice),
    ("chunk mustChunk", 2..=2, |it| match it.count(0)? {
        0 => Err(Error::new("the size is 0")),
        size => Ok(Value::list(it.list(1)?.chunks(size).map(Value::list))),
    }),
];

/// As in Sprig, the integer 1 differs from the float 1 of a values file.
fn comparable(items: &[Value]) -> Result<Vec<Json>> {
    match Value::list(items).to_json()? {
        Json::Array(items) => Ok(items),
        other => Ok(vec![other]),
    }
}

fn filtered(items: &[Value], mut keeps: impl FnMut(Json) -> bool) -> Result<Value> {
    let pairs = items.iter().zip(comparable(items)?);
    Ok(Value::list(pairs.filter_map(|(item, json)| keeps(json).then_some(item))))
}

/// Sprig's `slice` hides Go's, which cuts strings too. This one does both.
fn slice(call: &Call) -> Result<Value> {
    let bound = |index, usual| match call.values.get(index) {
        Some(given) => usize::try_from(to_int(given)).map_err(|_| out_of_range()),
        None => Ok(usual),
    };
    let (start, end) = (bound(1, 0)?, bound(2, call.values[0].length().unwrap_or_default())?);
    if let Value::Text(text) = &call.values[0] {
        return Ok(cut(text, start, end)?.into());
    }
    match call.list(0)? {
        [] => Ok(Value::Nil),
        items => items.get(start..end).map(Value::list).ok_or_else(out_of_range),
    }
}
