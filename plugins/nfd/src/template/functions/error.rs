//! The errors of template functions.

use crate::fuel::OutOfFuel;
use crate::pattern::PatternError;
use crate::template::gotmpl_error::GotmplError;
use crate::template::value::SizeError;
use crate::text::Excerpt;

/// The result of a template function.
pub type Result<T> = std::result::Result<T, FunctionError>;

/// The reason why a call of a template function failed. The caller adds the function's name.
#[derive(Debug, thiserror::Error)]
pub enum FunctionError {
    #[error(transparent)]
    OutOfFuel(#[from] OutOfFuel),
    #[error(transparent)]
    Size(#[from] SizeError),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Gotmpl(#[from] GotmplError),
    #[error("it cannot take {0} arguments")]
    WrongArgumentCount(usize),
    #[error("it has more than the limit of {limit} arguments")]
    TooManyArguments { limit: usize },
    #[error("argument {number} has type {found}, not {wanted}")]
    WrongType { number: usize, found: &'static str, wanted: &'static str },
    #[error("cannot compare {left} with {right}")]
    Incomparable { left: &'static str, right: &'static str },
    #[error("{container} has no entry for key: {key}")]
    MissingKey { container: &'static str, key: Excerpt },
    #[error("index out of range: {0}")]
    IndexOutOfRange(i64),
    #[error("[{start}:{end}] is out of range for length {length}")]
    SliceOutOfRange { start: i64, end: i64, length: usize },
    #[error("the count is negative")]
    NegativeCount,
    #[error("an argument is not a finite number")]
    NotFinite,
    #[error("division by zero")]
    DivisionByZero,
    #[error("a width or precision is over the limit of {limit}")]
    TooWide { limit: u64 },
    /// The template called sprig's `fail` with this message.
    #[error("{0}")]
    Fail(String),
}
