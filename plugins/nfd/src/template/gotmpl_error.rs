//! Puts gotmpl's errors into words for a rule's author.

use gotmpl::TemplateError;

/// The number of loop iterations that one run of a template may make.
pub const MAX_ITERATIONS: u64 = 20_000;

/// An error from gotmpl's parser or interpreter. Unlike gotmpl's own type it can be cloned, so that
/// a template that does not compile reports the same error for every node.
#[derive(Clone, Debug, thiserror::Error)]
pub enum GotmplError {
    #[error("line {line}: {message}")]
    Syntax { line: usize, message: String },
    #[error("it loops more than the limit of {MAX_ITERATIONS} times")]
    TooManyIterations,
    /// The limit is fixed by gotmpl.
    #[error("it recurses deeper than the limit of 200 levels")]
    RecursionTooDeep,
    #[error("{0}")]
    Other(String),
}

impl From<TemplateError> for GotmplError {
    fn from(error: TemplateError) -> Self {
        match error {
            TemplateError::Exec(message) | TemplateError::Parse { line: 0, message, .. } => {
                Self::Other(message)
            }
            TemplateError::Parse { line, message, .. }
            | TemplateError::Lex { line, message, .. } => Self::Syntax { line, message },
            TemplateError::RangeIterLimit => Self::TooManyIterations,
            TemplateError::RecursionLimit => Self::RecursionTooDeep,
            other => Self::Other(other.to_string()),
        }
    }
}
