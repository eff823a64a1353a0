//! sprig's defaults and conditions. What it calls empty is what a template calls false.

use gotmpl::Value::{self, Bool, Nil};

use super::error::FunctionError;
use super::function::{Function, MANY, lookup};

pub const ALL: &[Function] = &[
    lookup(&["default"], 1..=MANY, |a| {
        Ok(a.get(1).filter(|given| given.is_truthy()).unwrap_or(&a[0]).clone())
    }),
    lookup(&["empty"], 1..=1, |a| Ok(Bool(!a[0].is_truthy()))),
    lookup(&["coalesce"], 0..=MANY, |a| {
        Ok(a.iter().find(|it| it.is_truthy()).cloned().unwrap_or(Nil))
    }),
    lookup(&["all"], 0..=MANY, |a| Ok(Bool(a.iter().all(Value::is_truthy)))),
    lookup(&["any"], 0..=MANY, |a| Ok(Bool(a.iter().any(Value::is_truthy)))),
    lookup(&["ternary"], 3..=3, |a| match a[2] {
        Bool(true) => Ok(a[0].clone()),
        Bool(false) => Ok(a[1].clone()),
        _ => Err(a.mismatch(2, "bool")),
    }),
    lookup(&["fail"], 1..=1, |a| Err(FunctionError::Fail(a.text(0)?.into()))),
];
