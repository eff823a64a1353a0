//! The error of an answer that fails a check which the fakes share with the host.

use std::fmt;

use crate::ObjectRef;
use crate::fake::prefix::{Blocks, InvalidPrefix, Prefix};

/// The reason why the host would refuse a policy's whole answer.
#[derive(Debug)]
pub enum InvalidAnswer {
    UnknownRange(String),
    InvalidPrefix(InvalidPrefix),
    OutsideRange { prefix: Prefix, range: String },
    BlockDoesNotFit { blocks: Blocks, range: String },
    BlockTooLarge { length: u8, own: u8, max: u32, range: String },
    UnknownObject(ObjectRef),
}

impl fmt::Display for InvalidAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownRange(name) => write!(f, "there is no range named {name:?}"),
            Self::InvalidPrefix(cause) => cause.fmt(f),
            Self::OutsideRange { prefix, range } => write!(f, "{prefix} is outside range {range}"),
            Self::BlockDoesNotFit { blocks: Blocks { prefix, length }, range } => {
                write!(f, "a /{length} block does not fit in {prefix} of range {range}")
            }
            Self::BlockTooLarge { length, own, max, range } => write!(
                f,
                "a /{length} block is more than {max} times the /{own} of range {range} (--max-cidr-block-multiple)"
            ),
            Self::UnknownObject(ObjectRef { read, index }) => {
                write!(f, "it reads no object {index} of {read:?}")
            }
        }
    }
}
