//! sprig's defaults and conditions. What it calls empty is what a template calls false.

use gotmpl::Value::{self, Bool, Nil};

use super::error::FunctionError;
use super::function::{Function, MANY, picks};

pub const ALL: &[Function] = &[
    picks(&["default"], 1..=MANY, |a| {
        Ok(a.get(1).filter(|given| given.is_truthy()).unwrap_or(&a[0]).clone())
    }),
    picks(&["empty"], 1..=1, |a| Ok(Bool(!a[0].is_truthy()))),
    picks(&["coalesce"], 0..=MANY, |a| {
        Ok(a.iter().find(|it| it.is_truthy()).cloned().unwrap_or(Nil))
    }),
    picks(&["all"], 0..=MANY, |a| Ok(Bool(a.iter().all(Value::is_truthy)))),
    picks(&["any"], 0..=MANY, |a| Ok(Bool(a.iter().any(Value::is_truthy)))),
    picks(&["ternary"], 3..=3, |a| match a[2] {
        Bool(true) => Ok(a[0].clone()),
        Bool(false) => Ok(a[1].clone()),
        _ => Err(a.mismatch(2, "bool")),
    }),
    picks(&["fail"], 1..=1, |a| Err(FunctionError::Fail(a.text(0)?.into()))),
];
