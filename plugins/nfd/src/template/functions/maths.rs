//! sprig's functions on numbers. They convert their arguments, and integers wrap around as in Go.

use gotmpl::Value::{self, Float, Int};

use super::decimal::{self, Operation};
use super::error::{FunctionError, Result};
use super::function::{Args, Function, MANY, deep};
use crate::template::value::{to_float, to_int};

pub const ALL: &[Function] = &[
    deep(&["int", "int64"], 1..=1, |a| Ok(Int(to_int(&a[0])))),
    deep(&["float64"], 1..=1, |a| Ok(Float(to_float(&a[0])))),
    deep(&["atoi"], 1..=1, |a| Ok(Int(atoi(a.text(0)?)))),
    deep(&["add"], 0..=MANY, |a| integers(a, i64::wrapping_add)),
    deep(&["add1"], 1..=1, |a| Ok(Int(to_int(&a[0]).wrapping_add(1)))),
    deep(&["sub"], 2..=2, |a| integers(a, i64::wrapping_sub)),
    deep(&["mul"], 1..=MANY, |a| integers(a, i64::wrapping_mul)),
    deep(&["div"], 2..=2, |a| divide(a, i64::wrapping_div)),
    deep(&["mod"], 2..=2, |a| divide(a, i64::wrapping_rem)),
    deep(&["max", "biggest"], 1..=MANY, |a| integers(a, i64::max)),
    deep(&["min"], 1..=MANY, |a| integers(a, i64::min)),
    deep(&["addf"], 0..=MANY, |a| decimals(&a, Operation::Add)),
    deep(&["add1f"], 1..=1, |a| decimals(&[a[0].clone(), Int(1)], Operation::Add)),
    deep(&["subf"], 1..=MANY, |a| decimals(&a, Operation::Subtract)),
    deep(&["mulf"], 1..=MANY, |a| decimals(&a, Operation::Multiply)),
    deep(&["divf"], 1..=MANY, |a| decimals(&a, Operation::Divide)),
    deep(&["maxf"], 1..=MANY, |a| Ok(Float(a.iter().map(to_float).fold(f64::NAN, f64::max)))),
    deep(&["minf"], 1..=MANY, |a| Ok(Float(a.iter().map(to_float).fold(f64::NAN, f64::min)))),
    deep(&["floor"], 1..=1, |a| Ok(Float(to_float(&a[0]).floor()))),
    deep(&["ceil"], 1..=1, |a| Ok(Float(to_float(&a[0]).ceil()))),
    deep(&["round"], 2..=MANY, round),
];

fn atoi(text: &str) -> i64 {
    use std::num::IntErrorKind::{NegOverflow, PosOverflow};
    text.parse::<i64>().unwrap_or_else(|error| match error.kind() {
        PosOverflow => i64::MAX,
        NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn integers(a: Args, operation: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Int(a.iter().map(to_int).reduce(operation).unwrap_or(0)))
}

fn divide(a: Args, operation: fn(i64, i64) -> i64) -> Result<Value> {
    if to_int(&a[1]) == 0 { Err(FunctionError::DivisionByZero) } else { integers(a, operation) }
}

fn decimals(values: &[Value], operation: Operation) -> Result<Value> {
    decimal::reduce(&values.iter().map(to_float).collect::<Vec<_>>(), operation).map(Float)
}

/// Rounds up from a fraction of one half, or of the third argument. So a negative number, whose
/// fraction is negative, always rounds down.
fn round(a: Args) -> Result<Value> {
    let threshold = match a.get(2) {
        Some(given) => given.as_float().ok_or_else(|| a.mismatch(2, "float64"))?,
        None => 0.5,
    };
    let scale = 10_f64.powf(a.int(1)? as f64);
    let scaled = to_float(&a[0]) * scale;
    Ok(Float(if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale))
}
