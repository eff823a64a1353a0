//! Template values: how large they may be, and how Go prints and converts them.

use gotmpl::Value;

use crate::fuel::{self, OutOfFuel};
use crate::text::Text;

const MAX_BYTES: usize = 256 << 10;
const MAX_DEPTH: usize = 16;

/// The size that each value counts for, in addition to its text.
const BYTES_PER_ITEM: usize = 8;

/// The number of items that a float counts for, because floats are slow to print.
const ITEMS_PER_FLOAT: usize = 16;

const FUEL_TO_MEASURE_ITEM: u64 = 120;
const FUEL_TO_HANDLE_ITEM: u64 = 1_200;
const FUEL_TO_HANDLE_BYTE: u64 = 60;

/// The reason why a value is too large for a template to handle.
#[derive(Debug, thiserror::Error)]
pub enum SizeError {
    #[error(transparent)]
    OutOfFuel(#[from] OutOfFuel),
    #[error("a value is larger than the limit of {MAX_BYTES} bytes")]
    TooLarge,
    #[error("a value nests deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

/// The size of template values, from which the cost of handling them follows. A shared part counts
/// each time that it occurs, as it would when printed.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub items: usize,
    pub bytes: usize,
}

impl Size {
    pub fn of(values: &[Value]) -> Result<Self, SizeError> {
        let mut size = Self::default();
        let measured = values.iter().try_for_each(|value| size.add(value, 0));
        // The walk is charged even if it stopped at a limit.
        fuel::charge_each(size.items, FUEL_TO_MEASURE_ITEM)?;
        measured?;
        Ok(size)
    }

    /// Charges for reading or writing values of this size. A function whose result can be far
    /// larger than its arguments calls this before it builds the result.
    pub fn charge(self) -> Result<(), SizeError> {
        self.check()?;
        fuel::charge(
            self.items as u64 * FUEL_TO_HANDLE_ITEM + self.bytes as u64 * FUEL_TO_HANDLE_BYTE,
        )?;
        Ok(())
    }

    fn check(self) -> Result<(), SizeError> {
        if self.items.saturating_mul(BYTES_PER_ITEM).saturating_add(self.bytes) > MAX_BYTES {
            return Err(SizeError::TooLarge);
        }
        Ok(())
    }

    fn add(&mut self, value: &Value, depth: usize) -> Result<(), SizeError> {
        if depth > MAX_DEPTH {
            return Err(SizeError::TooDeep);
        }
        self.items += 1;
        match value {
            Value::String(text) => self.bytes += text.len(),
            Value::Float(_) => self.items += ITEMS_PER_FLOAT,
            Value::List(items) => items.iter().try_for_each(|item| self.add(item, depth + 1))?,
            Value::Map(map) => map.iter().try_for_each(|(key, item)| {
                self.bytes += key.len();
                self.add(item, depth + 1)
            })?,
            _ => {}
        }
        self.check()
    }
}

pub fn charge_bytes(count: usize, each: usize) -> Result<(), SizeError> {
    Size { items: 0, bytes: count.saturating_mul(each) }.charge()
}

pub fn charge_items(items: usize) -> Result<(), SizeError> {
    Size { items, bytes: 0 }.charge()
}

/// Formats a value as Go's `%v` does.
pub fn to_text(value: &Value) -> Text {
    let spaced = |items: Vec<Text>| items.join(" ");
    match value {
        Value::String(text) => text.clone(),
        Value::Float(number) => float_text(*number).into(),
        Value::List(items) => format!("[{}]", spaced(items.iter().map(to_text).collect())).into(),
        Value::Map(map) => {
            let entries = map.iter().map(|(key, item)| format!("{key}:{}", to_text(item)).into());
            format!("map[{}]", spaced(entries.collect())).into()
        }
        other => other.to_string().into(),
    }
}

/// The text of each item that is not nil. Anything but a list is one item.
pub fn texts(value: &Value) -> Vec<Text> {
    let items = match value {
        Value::List(items) => items,
        other => std::slice::from_ref(other),
    };
    items.iter().filter(|item| **item != Value::Nil).map(to_text).collect()
}

fn float_text(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.into();
    }
    let scientific = format!("{number:e}");
    match scientific.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power))) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => number.to_string(),
    }
}

/// Converts a value to an integer as sprig does, for which anything unreadable is zero.
pub fn to_int(value: &Value) -> i64 {
    match value {
        Value::String(text) => parse_go_int(text).unwrap_or(0),
        Value::Bool(is_true) => (*is_true).into(),
        other => other.as_int().unwrap_or(0),
    }
}

/// Converts a value to a float as sprig does, for which anything unreadable is zero.
pub fn to_float(value: &Value) -> f64 {
    match value {
        Value::String(text) => text.parse().unwrap_or(0.0),
        Value::Bool(is_true) => (*is_true).into(),
        other => other.as_float().unwrap_or(0.0),
    }
}

/// Parses a Go integer literal, so that `0300` is octal. It may end in `.0`.
fn parse_go_int(text: &str) -> Option<i64> {
    let text = match text.split_once('.') {
        Some((whole, zeros)) if !zeros.is_empty() && zeros.bytes().all(|b| b == b'0') => whole,
        _ => text,
    };
    let (sign, unsigned) = text.split_at(text.starts_with(['+', '-']).into());
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        [b'_', ..] => return None,
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) || digits.ends_with('_') || digits.contains("__") {
        return None;
    }
    i64::from_str_radix(&[sign, &digits.replace('_', "")].concat(), radix).ok()
}
