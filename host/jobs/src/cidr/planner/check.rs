//! Checks a policy's answer, and finds the blocks that it leads to.
//!
//! A policy never names an address to hand out. It narrows where to look, and the host looks.

use nodeward_model::prefix::Prefix;
use nodeward_model::text::Text;

use super::hook::Choice;
use super::{AddressBook, Answer, Blocks};

/// One of the policy's choices, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Considered {
    pub range: Text,
    pub reason: String,
    /// Where to look, for every family of the range.
    pub windows: Vec<Blocks>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It gave blocks that nobody had lately.
    Taken,
    /// It gave back what a node of this name had.
    TakenBack,
    /// It gave cooling blocks, as nothing else was free.
    TakenWhileCooling,
    Full,
    NotNeeded,
}

/// An answer whose every choice lies inside a range that gives out blocks.
#[derive(Debug)]
pub(super) struct Checked {
    pub choices: Vec<Considered>,
    pub why_wait: String,
    pub notes: Vec<String>,
}

pub(super) fn check(answer: Answer, book: &AddressBook) -> Result<Checked, String> {
    let choices = answer.choices.into_iter().map(|choice| check_choice(choice, book));
    Ok(Checked {
        choices: choices.collect::<Result<_, _>>()?,
        why_wait: answer.why_wait,
        notes: answer.notes,
    })
}

fn check_choice(choice: Choice, book: &AddressBook) -> Result<Considered, String> {
    let range = book.ranges().iter().find(|range| *range.name == choice.range);
    let range = range.ok_or_else(|| format!("there is no range named \"{}\"", choice.range))?;

    let mut windows = range.families.clone();
    for text in &choice.within {
        let within: Prefix = text.parse().map_err(|error| format!("{error}"))?;
        let narrowed = windows.iter_mut().find_map(|w| Some((w.prefix.intersection(within)?, w)));
        let (prefix, window) =
            narrowed.ok_or_else(|| format!("{within} is outside range {}", range.name))?;
        window.prefix = prefix;
    }
    for Blocks { prefix, length } in &mut windows {
        *length = choice.lengths.get(&prefix.family()).copied().unwrap_or(*length);
        if !(prefix.length()..=prefix.family().width()).contains(length) {
            return Err(format!(
                "a /{length} block does not fit in {prefix} of range {}",
                range.name
            ));
        }
    }
    let outcome = Outcome::NotNeeded;
    Ok(Considered { range: range.name.clone(), reason: choice.reason, windows, outcome })
}

impl Checked {
    /// Finds free blocks for all the families of one choice, or none at all.
    pub fn place(&mut self, node: &str, book: &AddressBook) -> Option<(Text, Vec<Prefix>)> {
        let left = book.left_by(node).unwrap_or_default();
        let take_back = |window: Blocks| {
            let fits =
                |cidr: &Prefix| window.prefix.contains(*cidr) && cidr.length() == window.length;
            left.iter().copied().find(fits)
        };

        let all_back = |windows: &[Blocks]| windows.iter().copied().map(take_back).collect();
        // A node that comes back to a range that has gained a family keeps the block that it had.
        let some_back = |windows: &[Blocks]| {
            windows.iter().copied().find_map(take_back)?;
            windows.iter().map(|w| take_back(*w).or_else(|| book.first_free(*w))).collect()
        };
        let cold = |windows: &[Blocks]| windows.iter().map(|w| book.first_cold(*w)).collect();
        let cooling = |windows: &[Blocks]| windows.iter().map(|w| book.first_free(*w)).collect();

        let placed = self
            .first_with(Outcome::TakenBack, all_back)
            .or_else(|| self.first_with(Outcome::TakenBack, some_back))
            .or_else(|| self.first_with(Outcome::Taken, cold))
            .or_else(|| self.first_with(Outcome::TakenWhileCooling, cooling));
        for choice in &mut self.choices {
            if !choice.windows.iter().all(|window| book.has_room(*window)) {
                choice.outcome = Outcome::Full;
            }
        }
        placed
    }

    fn first_with(
        &mut self,
        outcome: Outcome,
        find: impl Fn(&[Blocks]) -> Option<Vec<Prefix>>,
    ) -> Option<(Text, Vec<Prefix>)> {
        self.choices.iter_mut().find_map(|choice| {
            let cidrs = find(&choice.windows)?;
            choice.outcome = outcome;
            Some((choice.range.clone(), cidrs))
        })
    }
}
