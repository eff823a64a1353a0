//! The functions that a template can call: Go's own, and the common ones of sprig 3.3 that read
//! nothing but their arguments. Each call is paid for, and its result is measured.

mod builtins;
mod decimal;
mod dicts;
mod error;
mod function;
mod lists;
mod logic;
mod maths;
mod printf;
mod regexes;
mod strings;

use std::sync::Arc;

use gotmpl::{TemplateError, ValueFunc};

use crate::fuel;
pub use builtins::{CHARGE, FIELD, SHOW};
use function::Function;

const TABLES: [&[Function]; 7] =
    [builtins::ALL, strings::ALL, lists::ALL, logic::ALL, maths::ALL, dicts::ALL, regexes::ALL];

#[cfg(test)]
pub fn names() -> impl Iterator<Item = &'static str> {
    TABLES.into_iter().flatten().flat_map(|function| function.names).copied()
}

pub fn find(name: &str) -> Option<ValueFunc> {
    let (function, name) = TABLES.into_iter().flatten().find_map(|function| {
        Some((function, *function.names.iter().find(|known| **known == name)?))
    })?;
    Some(Arc::new(move |arguments| {
        function.call(arguments).map_err(|cause| {
            // No one function is to blame for the fuel, and the author never called a hidden one.
            let is_named = !fuel::is_exhausted() && !matches!(name, CHARGE | FIELD | SHOW);
            TemplateError::Exec(if is_named {
                format!("{name}: {cause}")
            } else {
                cause.to_string()
            })
        })
    }))
}
