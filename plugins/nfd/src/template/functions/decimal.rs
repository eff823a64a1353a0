//! sprig does arithmetic on floats in decimal, so that `addf 0.1 0.2` is 0.3.

use super::error::{FunctionError, Result};
use crate::fuel;

/// How many places a quotient keeps.
const QUOTIENT_PLACES: i32 = 16;

const FUEL_PER_OPERAND: u64 = 15_000;

/// The arithmetic of `addf`, `subf`, `mulf` or `divf`.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

/// Applies the operation from left to right. It falls back on binary arithmetic where 38 digits are
/// too few.
pub fn reduce(operands: &[f64], operation: Operation) -> Result<f64> {
    fuel::charge_each(operands.len(), FUEL_PER_OPERAND)?;
    let Some((&first, rest)) = operands.split_first() else { return Ok(0.0) };
    if !operands.iter().all(|operand| operand.is_finite()) {
        return Err(FunctionError::NotFinite);
    }
    if operation == Operation::Divide && rest.contains(&0.0) {
        return Err(FunctionError::DivisionByZero);
    }
    let exact = || {
        let apply = |left: Decimal, right: &f64| left.apply(operation, Decimal::new(*right)?);
        let Decimal { digits, power } = rest.iter().try_fold(Decimal::new(first)?, apply)?;
        format!("{digits}e{power}").parse().ok()
    };
    let binary = |left, right: &f64| match operation {
        Operation::Add => left + right,
        Operation::Subtract => left - right,
        Operation::Multiply => left * right,
        Operation::Divide => left / right,
    };
    Ok(exact().unwrap_or_else(|| rest.iter().fold(first, binary)))
}

/// `digits` times ten to the `power`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    power: i32,
}

impl Decimal {
    fn new(number: f64) -> Option<Self> {
        let shortest = format!("{number:e}");
        let (mantissa, power) = shortest.split_once('e')?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat().parse().ok()?;
        Some(Self { digits, power: power.parse::<i32>().ok()? - fraction.len() as i32 })
    }

    fn apply(self, operation: Operation, other: Self) -> Option<Self> {
        let finer = self.power.min(other.power);
        let (digits, power) = match operation {
            Operation::Add => (self.digits_at(finer)?.checked_add(other.digits_at(finer)?)?, finer),
            Operation::Subtract => {
                (self.digits_at(finer)?.checked_sub(other.digits_at(finer)?)?, finer)
            }
            Operation::Multiply => {
                (self.digits.checked_mul(other.digits)?, self.power + other.power)
            }
            Operation::Divide => {
                let scaled = Self { power: self.power + QUOTIENT_PLACES, ..self };
                let finer = scaled.power.min(other.power);
                let (dividend, divisor) = (scaled.digits_at(finer)?, other.digits_at(finer)?);
                // Half the divisor, away from zero, makes the truncation round.
                let nudged = dividend.checked_add(dividend.signum() * (divisor / 2).abs())?;
                (nudged.checked_div(divisor)?, -QUOTIENT_PLACES)
            }
        };
        Some(Self { digits, power })
    }

    /// The digits of the same number at a power that is no higher.
    fn digits_at(self, power: i32) -> Option<i128> {
        self.digits.checked_mul(10_i128.checked_pow(self.power.abs_diff(power))?)
    }
}
