//! Checks a policy's answer, and finds the blocks that it leads to.
//!
//! A policy never names an address to hand out. It narrows where to look, and the host looks.

use nodeward_model::node_reads::NodeReads;
use nodeward_model::prefix::{Prefix, PrefixError};
use nodeward_model::text::Text;

use super::hook::Choice;
use super::{Allocations, Answer, Blocks};

/// One of the policy's choices, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckedChoice {
    pub range: Text,
    pub reason: String,
    /// The prefix in which to look for a block, for every family of the range.
    pub windows: Vec<Blocks>,
    pub outcome: Outcome,
}

/// What came of one of the policy's choices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It gave free blocks that were not cooling.
    Taken,
    /// It gave back what a node of this name had.
    Reused,
    /// It gave cooling blocks, as nothing else was free.
    TakenWhileCooling,
    /// At least one family has no free block.
    Full,
    /// It has room, but another choice was used.
    NotNeeded,
}

/// An answer whose every choice lies inside a range that gives out blocks.
#[derive(Debug)]
pub(super) struct CheckedAnswer {
    pub choices: Vec<CheckedChoice>,
    /// The policy's reason for the node to wait if no choice has room. It may be empty.
    pub wait_reason: String,
    pub notes: Vec<String>,
    pub node_reads: Option<NodeReads>,
}

/// Why one of a policy's choices is refused, and with it the whole answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum ChoiceError {
    #[error("there is no range named \"{0}\"")]
    UnknownRange(String),
    #[error(transparent)]
    Prefix(#[from] PrefixError),
    #[error("{within} is outside range {range}")]
    OutsideRange { within: Prefix, range: Text },
    #[error("a /{length} block does not fit in {prefix} of range {range}")]
    BlockDoesNotFit { length: u8, prefix: Prefix, range: Text },
    #[error(
        "a /{length} block is more than {max} times the /{own} of range {range} (--max-cidr-block-multiple)"
    )]
    BlockTooLarge { length: u8, own: u8, max: u32, range: Text },
}

/// Refuses an answer unless every choice fits inside a range that the policy was shown.
pub(super) fn check(
    answer: Answer,
    allocations: &Allocations,
) -> Result<CheckedAnswer, ChoiceError> {
    let choices = answer.choices.into_iter().map(|choice| check_choice(choice, allocations));
    Ok(CheckedAnswer {
        choices: choices.collect::<Result<_, _>>()?,
        wait_reason: answer.wait_reason,
        notes: answer.notes,
        node_reads: answer.node_reads,
    })
}

fn check_choice(choice: Choice, allocations: &Allocations) -> Result<CheckedChoice, ChoiceError> {
    let Some(range) = allocations.ranges().iter().find(|range| *range.name == choice.range) else {
        return Err(ChoiceError::UnknownRange(choice.range));
    };

    let mut windows = range.families.clone();
    for text in &choice.within {
        let within: Prefix = text.parse()?;
        let narrowed = windows.iter_mut().find_map(|w| Some((w.prefix.intersection(within)?, w)));
        let Some((prefix, window)) = narrowed else {
            return Err(ChoiceError::OutsideRange { within, range: range.name.clone() });
        };
        window.prefix = prefix;
    }
    for Blocks { prefix, length } in &mut windows {
        let own = *length;
        *length = choice.lengths.get(&prefix.family()).copied().unwrap_or(*length);
        if !(prefix.length()..=prefix.family().width()).contains(length) {
            return Err(ChoiceError::BlockDoesNotFit {
                length: *length,
                prefix: *prefix,
                range: range.name.clone(),
            });
        }
        if !allocations.max_block.allows(*length, own) {
            let (length, max, range) = (*length, allocations.max_block.0, range.name.clone());
            return Err(ChoiceError::BlockTooLarge { length, own, max, range });
        }
    }
    let outcome = Outcome::NotNeeded;
    Ok(CheckedChoice { range: range.name.clone(), reason: choice.reason, windows, outcome })
}

impl CheckedAnswer {
    /// Finds free blocks for all the families of one choice, or none at all.
    pub fn place(&mut self, node: &str, allocations: &Allocations) -> Option<(Text, Vec<Prefix>)> {
        let left = allocations.cooling_for(node).unwrap_or_default();
        let reuse = |window: Blocks| {
            let fits =
                |cidr: &Prefix| window.prefix.contains(*cidr) && cidr.length() == window.length;
            left.iter().copied().find(fits)
        };

        let reuse_all = |windows: &[Blocks]| windows.iter().copied().map(reuse).collect();
        // A node that comes back to a range that has gained a family keeps the block that it had.
        let reuse_some = |windows: &[Blocks]| {
            windows.iter().copied().find_map(reuse)?;
            windows.iter().map(|w| reuse(*w).or_else(|| allocations.first_free(*w))).collect()
        };
        let not_cooling = |windows: &[Blocks]| {
            windows.iter().map(|w| allocations.first_not_cooling(*w)).collect()
        };
        let cooling =
            |windows: &[Blocks]| windows.iter().map(|w| allocations.first_free(*w)).collect();

        let placed = self
            .first_with(Outcome::Reused, reuse_all)
            .or_else(|| self.first_with(Outcome::Reused, reuse_some))
            .or_else(|| self.first_with(Outcome::Taken, not_cooling))
            .or_else(|| self.first_with(Outcome::TakenWhileCooling, cooling));
        for choice in &mut self.choices {
            if !choice.windows.iter().all(|window| allocations.has_room(*window)) {
                choice.outcome = Outcome::Full;
            }
        }
        placed
    }

    /// Returns the policy's reason for the choice that [`Self::place`] has used.
    pub fn reason(&self) -> &str {
        let is_used =
            |choice: &&CheckedChoice| !matches!(choice.outcome, Outcome::Full | Outcome::NotNeeded);
        self.choices.iter().find(is_used).map_or("", |choice| &choice.reason)
    }

    /// Takes the first choice in which `find` finds blocks, and records the outcome on it.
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
