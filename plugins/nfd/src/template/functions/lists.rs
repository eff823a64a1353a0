//! sprig's functions on lists. A `must` form differs only in how Go reports its error.

use std::collections::BTreeSet;

use gotmpl::Value::{self, Bool, Int, List, Nil};

use super::error::{FunctionError, Result};
use super::function::{Args, Function, MANY, deep, list, lookup, shallow};
use crate::template::value::{Size, charge_items, texts, to_int, to_text};

pub const ALL: &[Function] = &[
    shallow(&["list", "tuple"], 0..=MANY, |a| Ok(copy(a.iter()))),
    lookup(&["first", "mustFirst"], 1..=1, |a| Ok(a.list(0)?.first().cloned().unwrap_or(Nil))),
    lookup(&["last", "mustLast"], 1..=1, |a| Ok(a.list(0)?.last().cloned().unwrap_or(Nil))),
    shallow(&["rest", "mustRest"], 1..=1, |a| Ok(copy(a.list(0)?.iter().skip(1)))),
    shallow(&["initial", "mustInitial"], 1..=1, |a| {
        Ok(copy(a.list(0)?.split_last().map_or(&[][..], |(_, initial)| initial)))
    }),
    shallow(&["append", "mustAppend", "push", "mustPush"], 2..=2, |a| {
        Ok(copy(a.list(0)?.iter().chain(&a[1..])))
    }),
    shallow(&["prepend", "mustPrepend"], 2..=2, |a| Ok(copy(a[1..].iter().chain(a.list(0)?)))),
    shallow(&["concat"], 0..=MANY, |a| {
        let lists = (0..a.len()).map(|place| a.list(place));
        Ok(lists.collect::<Result<Vec<_>>>()?.concat().into())
    }),
    shallow(&["reverse", "mustReverse"], 1..=1, |a| Ok(copy(a.list(0)?.iter().rev()))),
    shallow(&["compact", "mustCompact"], 1..=1, |a| {
        Ok(copy(a.list(0)?.iter().filter(|item| item.is_truthy())))
    }),
    // It hides Go's own, which also takes a string.
    shallow(&["slice", "mustSlice"], 1..=MANY, slice),
    deep(&["has", "mustHas"], 2..=2, |a| Ok(Bool(a[1] != Nil && a.list(1)?.contains(&a[0])))),
    deep(&["without", "mustWithout"], 1..=MANY, without),
    deep(&["uniq", "mustUniq"], 1..=1, uniq),
    deep(&["sortAlpha"], 1..=1, sort_alpha),
    shallow(&["until"], 1..=1, |a| until(0, a.int(0)?, a.int(0)?.signum())),
    shallow(&["untilStep"], 3..=3, |a| until(a.int(0)?, a.int(1)?, a.int(2)?)),
];

/// Go's `items[start:end]`.
pub fn part<T>(items: &[T], start: i64, end: i64) -> Result<&[T]> {
    if let (Ok(start), Ok(end)) = (usize::try_from(start), usize::try_from(end))
        && let Some(part) = items.get(start..end)
    {
        return Ok(part);
    }
    Err(FunctionError::SliceOutOfRange { start, end, length: items.len() })
}

fn copy<'a>(items: impl IntoIterator<Item = &'a Value>) -> Value {
    List(items.into_iter().cloned().collect())
}

fn slice(a: Args) -> Result<Value> {
    let items = a.list(0)?;
    if items.is_empty() {
        return Ok(Nil);
    }
    part(items, a.get(1).map_or(0, to_int), a.get(2).map_or(items.len() as i64, to_int)).map(copy)
}

fn without(a: Args) -> Result<Value> {
    let (items, unwanted) = (a.list(0)?, &a[1..]);
    charge_passes(items, unwanted.len() / 4)?;
    Ok(copy(items.iter().filter(|item| !unwanted.contains(item))))
}

fn uniq(a: Args) -> Result<Value> {
    let items = a.list(0)?;
    charge_sorting(items)?;
    let mut seen = BTreeSet::new();
    Ok(copy(items.iter().filter(|item| seen.insert((to_text(item), item.type_name())))))
}

fn sort_alpha(a: Args) -> Result<Value> {
    let List(items) = &a[0] else { return Ok(list([to_text(&a[0])])) };
    charge_sorting(items)?;
    let mut texts = texts(&a[0]);
    texts.sort();
    Ok(list(texts))
}

/// Charges for a sort. One pass covers several comparisons of each item.
fn charge_sorting(items: &[Value]) -> Result<()> {
    charge_passes(items, (items.len() + 1).ilog2() as usize / 3)
}

fn charge_passes(items: &[Value], passes: usize) -> Result<()> {
    let size = Size::of(items)?;
    for _ in 0..passes {
        size.charge()?;
    }
    Ok(())
}

fn until(start: i64, stop: i64, step: i64) -> Result<Value> {
    let reaches_stop = step != 0 && (step > 0) == (stop > start);
    let count = if reaches_stop { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    charge_items(usize::try_from(count).unwrap_or(usize::MAX))?;
    Ok(list((0..count as i64).map(|turn| Int(start.wrapping_add(turn.wrapping_mul(step))))))
}
