//! Sprig's functions for maps. `set`, `unset` and `merge` change the map that they are given.

use super::call::Call;
use super::{Function, MANY};
use crate::error::{Error, Result};
use crate::template::value::{Map, Value, Walk};

pub const FUNCTIONS: &[Function] = &[
    ("dict", 0..=MANY, |it| {
        let entry =
            |pair: &[Value]| Ok((pair[0].printed()?, pair.get(1).cloned().unwrap_or("".into())));
        Ok(Value::map(it.values.chunks(2).map(entry).collect::<Result<Vec<_>>>()?))
    }),
    ("get", 2..=2, |it| Ok(it.map(0)?.borrow().get(it.text(1)?).cloned().unwrap_or("".into()))),
    ("hasKey", 2..=2, |it| Ok(it.map(0)?.borrow().contains_key(it.text(1)?).into())),
    ("set", 3..=3, |it| {
        let map = it.map(0)?;
        map.borrow_mut().insert(it.text(1)?.into(), it.values[2].clone());
        Ok(Value::Map(map))
    }),
    ("unset", 2..=2, |it| {
        let map = it.map(0)?;
        map.borrow_mut().remove(it.text(1)?);
        Ok(Value::Map(map))
    }),
    ("keys", 0..=MANY, |it| {
        let maps = it.rest(0, Call::map)?;
        Ok(Value::list(maps.iter().flat_map(|map| map.borrow().clone().into_keys())))
    }),
    ("values", 1..=1, |it| Ok(Value::list(it.map(0)?.borrow().values()))),
    ("pluck", 1..=MANY, |it| {
        let (key, maps) = (it.text(0)?, it.rest(1, Call::map)?);
        Ok(Value::list(maps.iter().filter_map(|map| map.borrow().get(key).cloned())))
    }),
    ("pick", 1..=MANY, |it| selected(it, true)),
    ("omit", 1..=MANY, |it| selected(it, false)),
    ("dig", 3..=MANY, dig),
    ("merge mustMerge", 1..=MANY, |it| merged(it, false)),
    ("mergeOverwrite mustMergeOverwrite", 1..=MANY, |it| merged(it, true)),
];

fn selected(call: &Call, keeps_named: bool) -> Result<Value> {
    let (named, mut entries) = (call.rest(1, Call::text)?, call.map(0)?.borrow().clone());
    entries.retain(|key, _| named.contains(&key.as_str()) == keeps_named);
    Ok(Value::map(entries))
}

/// The keys come first, then the fallback, then the map.
fn dig(call: &Call) -> Result<Value> {
    let fallback = call.values.len() - 2;
    let mut value = Value::Map(call.map(fallback + 1)?);
    for index in 0..fallback {
        let Value::Map(map) = &value else {
            return Err(Error::new(format!("key {index} leads to {}, not a map", value.kind())));
        };
        let Some(found) = map.borrow().get(call.text(index)?).cloned() else {
            return Ok(call.values[fallback].clone());
        };
        value = found;
    }
    Ok(value)
}

fn merged(call: &Call, overwrites: bool) -> Result<Value> {
    let target = call.map(0)?;
    for source in call.rest(1, Call::map)? {
        merge(&target, &source, overwrites, &mut Walk::default(), 0)?;
    }
    Ok(Value::Map(target))
}

/// Without `overwrites`, an empty value such as `false` or 0 still gives way.
fn merge(
    target: &Map,
    source: &Map,
    overwrites: bool,
    walk: &mut Walk,
    depth: usize,
) -> Result<()> {
    // The two may be one map, or hold each other, so neither stays borrowed.
    let entries = source.borrow().clone();
    for (key, value) in entries {
        walk.visit(depth, key.len())?;
        let present = Value::from(target.borrow().get(&key));
        match (&present, &value) {
            (Value::Map(inner), Value::Map(upper)) if present.is_true() => {
                merge(inner, upper, overwrites, walk, depth + 1)?;
            }
            (_, Value::Nil) if !overwrites => {}
            _ if overwrites || !present.is_true() => drop(target.borrow_mut().insert(key, value)),
            _ => {}
        }
    }
    Ok(())
}
