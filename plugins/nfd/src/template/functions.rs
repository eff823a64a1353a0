//! The functions that a template can call: Go's own, and the common ones of sprig 3.3 that read
//! nothing but their arguments. Each call is charged fuel, and its result is limited in size.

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

/// Returns the function of this name, in the form in which gotmpl calls it.
pub fn find(name: &str) -> Option<ValueFunc> {
    for function in TABLES.into_iter().flatten() {
        if let Some(name) = function.names.iter().find(|known| **known == name) {
            return Some(adapt(function, name));
        }
    }
    None
}

fn adapt(function: &'static Function, name: &'static str) -> ValueFunc {
    Arc::new(move |arguments| {
        function.call(arguments).map_err(|cause| {
            // Running out of fuel is no one function's fault, and an author calls no internal one.
            if fuel::is_exhausted() || matches!(name, CHARGE | FIELD | SHOW) {
                TemplateError::Exec(cause.to_string())
            } else {
                TemplateError::Exec(format!("{name}: {cause}"))
            }
        })
    })
}
