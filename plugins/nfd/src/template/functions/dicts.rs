//! sprig's functions on maps, except those that change one in place.

use gotmpl::Value::{self, Bool};

use super::error::Result;
use super::function::{Args, Function, MANY, deep, list, lookup, shallow};
use crate::template::data::map;
use crate::template::value::{charge_bytes, charge_items, to_text};
use crate::text::Text;

pub const ALL: &[Function] = &[
    deep(&["dict"], 0..=MANY, dict),
    lookup(&["get"], 2..=2, |a| {
        Ok(a.map(0)?.get(a.text(1)?).cloned().unwrap_or_else(|| "".into()))
    }),
    lookup(&["hasKey"], 2..=2, |a| Ok(Bool(a.map(0)?.contains_key(a.text(1)?)))),
    // Go's order is random. Here it is that of the keys.
    shallow(&["keys"], 0..=MANY, keys),
    shallow(&["values"], 1..=1, |a| Ok(list(a.map(0)?.values().cloned()))),
    shallow(&["pluck"], 1..=MANY, pluck),
];

fn dict(a: Args) -> Result<Value> {
    charge_items(a.len())?;
    let entry =
        |pair: &[Value]| (to_text(&pair[0]), pair.get(1).cloned().unwrap_or_else(|| "".into()));
    Ok(map(a.chunks(2).map(entry)))
}

fn keys(a: Args) -> Result<Value> {
    let mut keys = Vec::<Text>::new();
    for place in 0..a.len() {
        keys.extend(a.map(place)?.keys().cloned());
    }
    Ok(list(keys))
}

fn pluck(a: Args) -> Result<Value> {
    let key = a.text(0)?;
    charge_bytes(a.len(), key.len())?;
    let mut found = Vec::new();
    for place in 1..a.len() {
        found.extend(a.map(place)?.get(key).cloned());
    }
    Ok(found.into())
}
