//! An estimate of the fuel that a call has left.
//!
//! When the real fuel runs out, the host discards every rule's answer, and a component cannot read
//! how much is left. So any work whose size a rule controls is first charged against this estimate,
//! and only that rule fails. The costs, named `FUEL_*`, are fitted to what wasmtime counts for the
//! `plugin` profile. The estimate is thread-local because template functions cannot borrow it.

use std::cell::{Cell, OnceCell};

/// The part of a call's 100 million fuel that rules may use. The rest covers work that is not
/// estimated.
const PER_CALL: u64 = 70_000_000;

/// The number of feature elements for which the host grants a call's fuel once more.
const ELEMENTS_PER_GRANT: usize = 1_000;

const PER_TEMPLATE: u64 = 10_000_000;

const PER_TEMPLATE_ELEMENT: u64 = 20_000;

/// The limit that a rule has reached, when its estimated fuel is used up.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum OutOfFuel {
    #[error("it needs more than its share of the {PER_CALL} fuel for all rules")]
    Share,
    #[error(
        "it needs more than the limit of {PER_TEMPLATE} fuel, \
         plus {PER_TEMPLATE_ELEMENT} for each matched element"
    )]
    Template,
}

thread_local! {
    static LEFT: Cell<u64> = const { Cell::new(0) };
    static ACTIVE_LIMIT: Cell<OutOfFuel> = const { Cell::new(OutOfFuel::Share) };
    static CALL: Cell<u64> = const { Cell::new(0) };
}

/// Returns a number that identifies the current call from the host.
pub fn call() -> u64 {
    CALL.get()
}

/// Deducts fuel from the estimate. Once this fails, it keeps failing until the rule ends.
#[inline]
pub fn charge(amount: u64) -> Result<(), OutOfFuel> {
    let Some(left) = LEFT.get().checked_sub(amount) else { return Err(exhaust()) };
    LEFT.set(left);
    Ok(())
}

#[inline]
pub fn charge_each(count: usize, cost: u64) -> Result<(), OutOfFuel> {
    // Every cost fits 32 bits, and a checked multiplication is slow in wasm.
    charge(cost * u64::from(u32::try_from(count).unwrap_or(u32::MAX)))
}

pub fn is_exhausted() -> bool {
    LEFT.get() == 0
}

/// Adds the extra fuel that the host grants for these elements, which must not have been counted
/// before.
pub fn add_input_allowance(elements: usize) {
    LEFT.set(LEFT.get() + (elements / ELEMENTS_PER_GRANT) as u64 * PER_CALL);
}

/// Limits one run of a template that is given so many elements.
pub fn for_template<T>(elements: usize, work: impl FnOnce() -> T) -> T {
    within(PER_TEMPLATE + elements as u64 * PER_TEMPLATE_ELEMENT, OutOfFuel::Template, work)
}

fn within<T>(amount: u64, limit: OutOfFuel, work: impl FnOnce() -> T) -> T {
    let Some(set_aside) = LEFT.get().checked_sub(amount) else { return work() };
    let outer = ACTIVE_LIMIT.replace(limit);
    LEFT.set(amount);
    let result = work();
    LEFT.set(LEFT.get() + set_aside);
    ACTIVE_LIMIT.set(outer);
    result
}

#[cold]
fn exhaust() -> OutOfFuel {
    LEFT.set(0);
    ACTIVE_LIMIT.get()
}

/// The division of a call's fuel among rules, or among objects while they load. Half is reserved in
/// equal shares, so that expensive rules cannot starve a cheap one, however many they are.
pub struct Budget {
    share: u64,
    waiting: u64,
}

impl Budget {
    /// Starts a call, with all its fuel available.
    pub fn split_among(rules: usize) -> Self {
        CALL.set(CALL.get() + 1);
        LEFT.set(PER_CALL);
        Self { share: PER_CALL / 2 / rules.max(1) as u64, waiting: rules as u64 }
    }

    /// Runs the next rule with its share and a third of the unreserved fuel.
    pub fn run_limited<T>(&mut self, work: impl FnOnce() -> T) -> T {
        within(self.share + self.next_spare() / 3, OutOfFuel::Share, work)
    }

    /// Runs the next piece of work with its share and all the unreserved fuel.
    pub fn run_with_all_spare<T>(&mut self, work: impl FnOnce() -> T) -> T {
        within(self.share + self.next_spare(), OutOfFuel::Share, work)
    }

    fn next_spare(&mut self) -> u64 {
        let reserved = self.share * self.waiting;
        self.waiting = self.waiting.saturating_sub(1);
        LEFT.get().saturating_sub(reserved)
    }
}

/// A value that is computed once, but charged to each call that uses it, because an answer must not
/// depend on earlier calls.
pub struct MeteredCell<T> {
    value: OnceCell<T>,
    charged_in: Cell<Option<u64>>,
}

impl<T> MeteredCell<T> {
    pub fn new() -> Self {
        Self { value: OnceCell::new(), charged_in: Cell::new(None) }
    }

    pub fn get(&self, cost: u64, make: impl FnOnce() -> T) -> Result<&T, OutOfFuel> {
        if self.charged_in.get() != Some(call()) {
            charge(cost)?;
            self.charged_in.set(Some(call()));
        }
        Ok(self.value.get_or_init(make))
    }
}
