//! sprig's functions on maps, except those that change one in place.

use gotmpl::Value::{self, Bool};

use super::error::Result;
use super::function::{Args, Function, MANY, list, moves, picks, reads};
use crate::template::data::map;
use crate::template::value::{pay_for_bytes, pay_for_items, to_text};
use crate::text::Text;

pub const ALL: &[Function] = &[
    reads(&["dict"], 0..=MANY, dict),
    picks(&["get"], 2..=2, |a| Ok(a.map(0)?.get(a.text(1)?).cloned().unwrap_or_else(|| "".into()))),
    picks(&["hasKey"], 2..=2, |a| Ok(Bool(a.map(0)?.contains_key(a.text(1)?)))),
    // Go's order is random. Here it is that of the keys.
    moves(&["keys"], 0..=MANY, keys),
    moves(&["values"], 1..=1, |a| Ok(list(a.map(0)?.values().cloned()))),
    moves(&["pluck"], 1..=MANY, pluck),
];

fn dict(a: Args) -> Result<Value> {
    pay_for_items(a.len())?;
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
    pay_for_bytes(a.len(), key.len())?;
    let mut found = Vec::new();
    for place in 1..a.len() {
        found.extend(a.map(place)?.get(key).cloned());
    }
    Ok(found.into())
}
