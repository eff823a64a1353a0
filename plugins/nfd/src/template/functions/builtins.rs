//! Go's own functions. They replace gotmpl's, whose work could not be charged.

use std::cmp::Ordering;
use std::slice;

use gotmpl::Value::{self, Bool, Float, Int, List, Map, Nil};

use super::error::{FunctionError, Result};
use super::function::{Args, Function, MANY, deep, lookup};
use super::printf;
use crate::fuel;
use crate::template::value::{Size, charge_bytes, to_int, to_text};
use crate::text::{Excerpt, Text};

// The compiler adds calls to these. A template cannot spell their names.
pub const CHARGE: &str = "#charge";
pub const FIELD: &str = "#field";
pub const SHOW: &str = "#show";

pub const ALL: &[Function] = &[
    lookup(&[CHARGE], 1..=1, |a| {
        fuel::charge(to_int(&a[0]) as u64)?;
        Ok(Text::default().into())
    }),
    lookup(&[FIELD], 2..=MANY, |a| a[1..].iter().try_fold(&a[0], field).cloned()),
    lookup(&[SHOW], 1..=1, |a| show(&a[0])),
    lookup(&["not"], 1..=1, |a| Ok(Bool(!a[0].is_truthy()))),
    lookup(&["eq"], 2..=MANY, |a| equals_any(&a[0], &a[1..]).map(Bool)),
    lookup(&["ne"], 2..=2, |a| Ok(Bool(!equals_any(&a[0], &a[1..])?))),
    lookup(&["lt"], 2..=2, |a| Ok(Bool(order(a)?.is_lt()))),
    lookup(&["le"], 2..=2, |a| Ok(Bool(order(a)?.is_le()))),
    lookup(&["gt"], 2..=2, |a| Ok(Bool(order(a)?.is_gt()))),
    lookup(&["ge"], 2..=2, |a| Ok(Bool(order(a)?.is_ge()))),
    lookup(&["len"], 1..=1, |a| Ok(Int(a[0].len().ok_or_else(|| a.mismatch(0, "list"))? as i64))),
    lookup(&["index"], 1..=MANY, |a| a[1..].iter().try_fold(a[0].clone(), index)),
    lookup(&["call"], 1..=MANY, |a| Err(a.mismatch(0, "func"))),
    deep(&["print"], 0..=MANY, |a| Ok(print(&a).into())),
    deep(&["println"], 0..=MANY, |a| {
        Ok((a.iter().map(to_text).collect::<Vec<_>>().join(" ") + "\n").into())
    }),
    deep(&["printf"], 1..=MANY, |a| printf::printf(a.text(0)?, &a[1..])),
    deep(&["html"], 0..=MANY, |a| escape(a, gotmpl::html_escape)),
    deep(&["js"], 0..=MANY, |a| escape(a, gotmpl::js_escape)),
    deep(&["urlquery"], 0..=MANY, |a| escape(a, gotmpl::url_encode)),
];

fn field<'a>(value: &'a Value, name: &Value) -> Result<&'a Value> {
    let name = name.as_str().unwrap_or_default();
    let missing =
        || FunctionError::MissingKey { container: value.type_name(), key: Excerpt::of(name) };
    value.field(name).ok_or_else(missing)
}

/// What an action prints. gotmpl would not print a float as Go does.
fn show(value: &Value) -> Result<Value> {
    if !matches!(value, Float(_) | List(_) | Map(_)) {
        return Ok(value.clone());
    }
    Size::of(slice::from_ref(value))?.charge()?;
    Ok(to_text(value).into())
}

fn equals_any(left: &Value, candidates: &[Value]) -> Result<bool> {
    for right in candidates {
        let is_equal = match (left, right) {
            (Nil, _) | (_, Nil) | (Bool(_), Bool(_)) | (Float(_), Float(_)) => left == right,
            _ => left.partial_cmp(right).ok_or_else(|| incomparable(left, right))?.is_eq(),
        };
        if is_equal {
            return Ok(true);
        }
    }
    Ok(false)
}

fn order(a: Args) -> Result<Ordering> {
    a[0].partial_cmp(&a[1]).ok_or_else(|| incomparable(&a[0], &a[1]))
}

fn incomparable(left: &Value, right: &Value) -> FunctionError {
    FunctionError::Incomparable { left: left.type_name(), right: right.type_name() }
}

fn index(container: Value, key: &Value) -> Result<Value> {
    match (&container, key) {
        (Map(map), Value::String(key)) => Ok(match map.get(key) {
            Some(found) => found.clone(),
            // Go gives the zero value of the map's type, which only its other values reveal here.
            None => match map.values().next() {
                Some(Value::String(_)) | None => Text::default().into(),
                Some(List(_)) => List([].into()),
                Some(Map(_)) => Map(Default::default()),
                Some(_) => Nil,
            },
        }),
        // gotmpl would cut it down to the 32 bits of a wasm address.
        (_, Int(place)) if u32::try_from(*place).is_err() => {
            Err(FunctionError::IndexOutOfRange(*place))
        }
        _ => container.index(key).map_err(|cause| FunctionError::Gotmpl(cause.into())),
    }
}

/// A space goes between two values of which neither is a string.
fn print(values: &[Value]) -> String {
    let mut text = String::new();
    for (place, value) in values.iter().enumerate() {
        if place > 0 && value.as_str().is_none() && values[place - 1].as_str().is_none() {
            text.push(' ');
        }
        text.push_str(&to_text(value));
    }
    text
}

fn escape(a: Args, escape: fn(&str) -> String) -> Result<Value> {
    let text = print(&a);
    charge_bytes(text.len(), 12)?;
    Ok(escape(&text).into())
}
