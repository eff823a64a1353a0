//! `printf`, which calls gotmpl's after charging for the most that it could print.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::slice;

use gotmpl::{Template, Value};

use super::error::{FunctionError, Result};
use crate::fuel;
use crate::template::data::map;
use crate::template::value::{Size, charge_bytes};

const MAX_ARGUMENTS: usize = 32;

/// The largest width or precision that a verb may have.
const MAX_WIDTH: u64 = 256;

const FUEL_PER_ARGUMENT: u64 = 3_500;
const FUEL_TO_INSPECT: u64 = 200;
/// Exact digits of a float take arithmetic on big numbers.
const FUEL_PER_FLOAT_VERB: u64 = 20_000;
const FUEL_PER_FLOAT_DIGIT: u64 = 4_000;

pub fn printf(format: &str, arguments: &[Value]) -> Result<Value> {
    if arguments.len() > MAX_ARGUMENTS {
        return Err(FunctionError::TooManyArguments { limit: MAX_ARGUMENTS });
    }
    fuel::charge_each(arguments.len() + 1, FUEL_PER_ARGUMENT)?;
    charge_verbs(format, arguments)?;

    thread_local! {
        /// gotmpl's function can only be reached through a template: one for each arity.
        static CALLERS: RefCell<BTreeMap<usize, Template>> = const { RefCell::new(BTreeMap::new()) };
    }
    let names = || ('a'..='z').chain('A'..='Z').map(String::from);
    let data = map(names().zip([format.into()].into_iter().chain(arguments.iter().cloned())));
    let printed = CALLERS.with_borrow_mut(|callers| {
        let caller = match callers.entry(arguments.len()) {
            Entry::Occupied(caller) => caller.into_mut(),
            Entry::Vacant(slot) => {
                let fields = names().take(arguments.len() + 1).collect::<Vec<_>>().join(" .");
                slot.insert(Template::new("").parse(&["{{printf .", &fields, "}}"].concat())?)
            }
        };
        caller.execute_to_string(&data)
    });
    printed.map(Value::from).map_err(|cause| FunctionError::Gotmpl(cause.into()))
}

fn charge_verbs(format: &str, arguments: &[Value]) -> Result<()> {
    let mut largest = Size::default();
    for argument in arguments {
        let Size { items, bytes } = Size::of(slice::from_ref(argument))?;
        largest = Size { items: largest.items.max(items), bytes: largest.bytes.max(bytes) };
    }
    let numbers = || arguments.iter().filter_map(Value::as_float).map(f64::abs);

    let mut rest = format;
    while let Some((_, verb)) = rest.split_once('%') {
        let letter = verb.trim_start_matches(|next| "+-# .*[]0123456789".contains(next));
        let options = &verb[..verb.len() - letter.len()];
        rest = letter.strip_prefix('%').filter(|_| options.is_empty()).unwrap_or(letter);
        if options.contains('[') {
            // gotmpl searches the rest of the format for the closing bracket.
            charge_bytes(letter.len(), 1)?;
        }
        fuel::charge_each(arguments.len() + options.len() + 4, FUEL_TO_INSPECT)?;

        let written =
            options.split(|next: char| !next.is_ascii_digit()).filter(|it| !it.is_empty());
        let written = written.map(|digits| digits.parse().unwrap_or(u64::MAX));
        let passed = numbers().filter(|_| options.contains('*')).map(|number| number as u64);
        let width = written.chain(passed).max().unwrap_or(0);
        if width > MAX_WIDTH {
            return Err(FunctionError::TooWide { limit: MAX_WIDTH });
        }
        charge_bytes(width as usize, 2)?;
        if letter.starts_with(['e', 'E', 'f', 'g', 'G']) {
            let whole_digits = numbers().fold(1.0, f64::max).log10().min(308.0) as u64;
            fuel::charge(FUEL_PER_FLOAT_VERB + (width + whole_digits) * FUEL_PER_FLOAT_DIGIT)?;
        }
        // Any verb may print any argument, and quoting or hex makes it longer.
        let growth = if letter.starts_with(['q', 'x', 'X']) { 8 } else { 1 };
        Size { items: largest.items, bytes: largest.bytes * growth }.charge()?;
    }
    Ok(())
}
