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

pub struct Function {
    /// A name, and any aliases.
    pub names: &'static [&'static str],
    arity: RangeInclusive<usize>,
    work: Work,
    run: Run,
}

pub type Run = fn(Args) -> Result<Value>;

#[derive(Clone, Copy)]
enum Work {
    /// It returns a part of its arguments, or a fact about them, without walking a list or a map.
    Picks,
    /// It moves items between lists and maps, without looking into them.
    Moves,
    /// It may read its arguments in full.
    Reads,
}

pub const fn picks(names: &'static [&str], arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { names, arity, work: Work::Picks, run }
}

pub const fn moves(names: &'static [&str], arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { names, arity, work: Work::Moves, run }
}

pub const fn reads(names: &'static [&str], arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { names, arity, work: Work::Reads, run }
}

impl Function {
    pub fn call(&self, arguments: &[Value]) -> Result<Value> {
        if !self.arity.contains(&arguments.len()) {
            return Err(FunctionError::WrongArgumentCount(arguments.len()));
        }
        let shallow_price = |argument: &Value| match (argument, self.work) {
            (Value::String(text), _) => text.len() as u64 * FUEL_TO_COMPARE_BYTE,
            (_, Work::Moves) => argument.len().unwrap_or(0) as u64 * FUEL_TO_MOVE_ITEM,
            _ => 0,
        };
        fuel::burn(FUEL_PER_CALL + arguments.iter().map(shallow_price).sum::<u64>())?;
        if let Work::Reads = self.work {
            Size::of(arguments)?.pay()?;
        }
        let result = (self.run)(Args(arguments))?;
        if let Work::Moves | Work::Reads = self.work {
            Size::of(slice::from_ref(&result))?;
        }
        Ok(result)
    }
}

/// As many arguments as the function's arity allows. Go does not convert between their types.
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

    /// A negative count means no limit.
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
