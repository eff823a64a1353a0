//! How a template function is declared, and how each call of one is checked and charged.

use std::collections::BTreeMap;
use std::ops::{Deref, RangeInclusive};
use std::slice;

use gotmpl::Value;

use super::error::{FunctionError, Result};
use crate::fuel;
use crate::template::value::Size;
use crate::text::Text;

const FUEL_PER_CALL: u64 = 1_800;
const FUEL_TO_COMPARE_BYTE: u64 = 12;
const FUEL_TO_MOVE_ITEM: u64 = 100;

/// The upper end of the arity of a variadic function.
pub const MANY: usize = usize::MAX;

/// One entry in a table of template functions.
pub struct Function {
    /// The function's name, followed by any aliases.
    pub names: &'static [&'static str],
    arity: RangeInclusive<usize>,
    cost_class: CostClass,
    run: Run,
}

/// The body of a template function.
pub type Run = fn(Args) -> Result<Value>;

/// How much of its arguments a function visits, which decides what a call is charged.
#[derive(Clone, Copy)]
enum CostClass {
    /// It returns a part of its arguments, or a fact about them, without walking a list or a map.
    Lookup,
    /// It moves items between lists and maps, without looking into them.
    Shallow,
    /// It may read its arguments in full.
    Deep,
}

pub const fn lookup(names: &'static [&str], arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { names, arity, cost_class: CostClass::Lookup, run }
}

pub const fn shallow(names: &'static [&str], arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { names, arity, cost_class: CostClass::Shallow, run }
}

pub const fn deep(names: &'static [&str], arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { names, arity, cost_class: CostClass::Deep, run }
}

impl Function {
    pub fn call(&self, arguments: &[Value]) -> Result<Value> {
        if !self.arity.contains(&arguments.len()) {
            return Err(FunctionError::WrongArgumentCount(arguments.len()));
        }
        let shallow_cost = |argument: &Value| match (argument, self.cost_class) {
            (Value::String(text), _) => text.len() as u64 * FUEL_TO_COMPARE_BYTE,
            (_, CostClass::Shallow) => argument.len().unwrap_or(0) as u64 * FUEL_TO_MOVE_ITEM,
            _ => 0,
        };
        fuel::charge(FUEL_PER_CALL + arguments.iter().map(shallow_cost).sum::<u64>())?;
        if let CostClass::Deep = self.cost_class {
            Size::of(arguments)?.charge()?;
        }
        let result = (self.run)(Args(arguments))?;
        if let CostClass::Shallow | CostClass::Deep = self.cost_class {
            Size::of(slice::from_ref(&result))?;
        }
        Ok(result)
    }
}

/// The arguments of one call, whose number has been checked. The accessors fail on a wrong type,
/// because Go does not convert arguments.
#[derive(Clone, Copy)]
pub struct Args<'a>(&'a [Value]);

impl Deref for Args<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.0
    }
}

impl<'a> Args<'a> {
    pub fn text(self, place: usize) -> Result<&'a str> {
        self.0[place].as_str().ok_or_else(|| self.mismatch(place, "string"))
    }

    pub fn int(self, place: usize) -> Result<i64> {
        match self.0[place] {
            Value::Int(number) => Ok(number),
            _ => Err(self.mismatch(place, "int")),
        }
    }

    /// Reads a count, of which a negative one means no limit.
    pub fn limit(self, place: usize) -> Result<usize> {
        Ok(usize::try_from(self.int(place)?).unwrap_or(usize::MAX))
    }

    pub fn list(self, place: usize) -> Result<&'a [Value]> {
        match &self.0[place] {
            Value::List(items) => Ok(items),
            _ => Err(self.mismatch(place, "list")),
        }
    }

    pub fn map(self, place: usize) -> Result<&'a BTreeMap<Text, Value>> {
        match &self.0[place] {
            Value::Map(map) => Ok(map),
            _ => Err(self.mismatch(place, "map")),
        }
    }

    pub fn mismatch(self, place: usize, wanted: &'static str) -> FunctionError {
        FunctionError::WrongType { number: place + 1, found: self.0[place].type_name(), wanted }
    }
}

pub fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Value::List(items.into_iter().map(Into::into).collect())
}
