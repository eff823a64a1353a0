//! Chooses the exit code of `nodeward plan`.

use nodeward_model::text::{counted, printable};

/// Why a plan that was made and printed does not exit with 0.
#[derive(Debug, thiserror::Error)]
pub enum PlanFailure {
    /// The plan shows a refusal. `first` is its message, and `others` counts any further refusals.
    #[error("{first}{}", if *.others > 0 { format!(" (and {others} more)") } else { String::new() })]
    Refused { first: String, others: usize },
    /// The plan has this many holds, and no refusal.
    #[error("the plan has {}, for a person to approve", counted(*.0, "hold"))]
    Held(usize),
}

impl PlanFailure {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Refused { .. } => 3,
            Self::Held(_) => 4,
        }
    }
}

/// Returns an error if the plan has refusals or holds. A refusal takes precedence over a hold.
pub(super) fn judge(refusals: &[String], holds: usize) -> Result<(), PlanFailure> {
    match refusals.split_first() {
        Some((first, others)) => {
            Err(PlanFailure::Refused { first: printable(first, 1000), others: others.len() })
        }
        None if holds > 0 => Err(PlanFailure::Held(holds)),
        None => Ok(()),
    }
}
