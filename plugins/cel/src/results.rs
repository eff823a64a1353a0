//! Converts an expression's result to what an answer needs.

use std::cmp::Ordering;

use cel::Value;
use cel::common::types::{CelBool, CelList, CelOptional};
use cel::common::value::Val;
use nodeward_sdk::Version;

use crate::error::Cause;
use crate::functions::CelVersion;

pub fn boolean(value: &dyn Val) -> Result<bool, Cause> {
    value.downcast_ref::<CelBool>().map(|it| *it.inner()).ok_or_else(|| wrong(value, "a bool"))
}

/// Returns the value as text, or None for null and for an empty optional.
pub fn text(value: &dyn Val) -> Result<Option<String>, Cause> {
    if let Some(optional) = value.downcast_ref::<CelOptional>() {
        return optional.inner().map_or(Ok(None), text);
    }
    if let Some(CelVersion(version)) = value.downcast_ref() {
        return Ok(Some(version.to_string()));
    }
    match Value::try_from(value) {
        Ok(Value::Null) => Ok(None),
        Ok(Value::String(it)) => Ok(Some(it.to_string())),
        Ok(Value::Bool(it)) => Ok(Some(it.to_string())),
        Ok(Value::Int(it)) => Ok(Some(it.to_string())),
        Ok(Value::UInt(it)) => Ok(Some(it.to_string())),
        Ok(Value::Float(it)) if it.is_finite() => Ok(Some(it.to_string())),
        _ => Err(wrong(value, "a string, a finite number, a bool or null")),
    }
}

/// Returns the items of a list as text. Any other value counts as a list of one.
pub fn texts(value: &dyn Val) -> Result<Vec<String>, Cause> {
    items(value).into_iter().filter_map(|it| text(it).transpose()).collect()
}

/// One part of a sort key. Parts of different types sort in the order of these variants.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum SortPart {
    Bool(bool),
    Number(Number),
    Version(Version),
    Text(String),
}

/// Returns the items of a list as a sort key. Any other value counts as a list of one.
pub fn sort_key(value: &dyn Val) -> Result<Vec<SortPart>, Cause> {
    let part = |value: &dyn Val| match (value.downcast_ref(), Value::try_from(value)) {
        (Some(CelVersion(version)), _) => Ok(SortPart::Version(*version)),
        (_, Ok(Value::Bool(it))) => Ok(SortPart::Bool(it)),
        (_, Ok(Value::Int(it))) => Ok(SortPart::Number(Number(it as f64))),
        (_, Ok(Value::UInt(it))) => Ok(SortPart::Number(Number(it as f64))),
        (_, Ok(Value::Float(it))) => Ok(SortPart::Number(Number(it))),
        (_, Ok(Value::String(it))) => Ok(SortPart::Text(it.to_string())),
        _ => Err(wrong(value, "a number, a string, a bool, a version or a list of those")),
    };
    items(value).into_iter().map(part).collect()
}

fn items<'a, 'v>(value: &'a (dyn Val + 'v)) -> Vec<&'a (dyn Val + 'v)> {
    match value.downcast_ref::<CelList>() {
        Some(list) => list.inner().iter().map(AsRef::as_ref).collect(),
        None => vec![value],
    }
}

fn wrong(value: &dyn Val, wanted: &'static str) -> Cause {
    Cause::Type { found: value.get_type().name().into(), wanted }
}

/// A number with a total order, which sorting needs.
pub struct Number(f64);

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}
