//! Why an expression is refused, or fails on a node.

use cel::ExecutionError;

/// The longest expression that is accepted, in bytes.
pub const MAX_SOURCE_BYTES: usize = 4096;

/// Why the settings are refused.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("settings.yaml: {path}: line {line}, column {column}: {cause}")]
    At { path: String, line: usize, column: usize, cause: Mistake },
    #[error("settings.yaml: {0}: the expression is longer than {MAX_SOURCE_BYTES} bytes")]
    TooLong(String),
    #[error("settings.yaml: it has no expression; write one under {0}")]
    Empty(&'static str),
}

/// What is wrong at one position in an expression.
#[derive(Debug, thiserror::Error)]
pub enum Mistake {
    #[error("{0}")]
    Syntax(String),
    #[error(
        "unknown name {name}; the variables are {known}, and text needs quotes, as in \"{name}\""
    )]
    Name { name: String, known: String },
    #[error("{variable} has no field {name}; it has {known}")]
    Field { variable: String, name: String, known: String },
    #[error("unknown function {0}")]
    Function(String),
    #[error("{0} cannot be called in this way, or with this many arguments")]
    Arguments(String),
    #[error("now.weekday is never equal to this; it is one of {0}")]
    Weekday(String),
    #[error("an optional value is never equal to this; put .orValue(...) after the optional")]
    Optional,
    #[error("write the map on the right of the comparison")]
    MapOnTheLeft,
}

/// Why an expression gave no usable result for one node.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("there is no key {0:?}; if it may be absent, write [?{0:?}].orValue(...)")]
    NoSuchKey(String),
    #[error("{0}")]
    Function(String),
    #[error("{0}")]
    Execution(ExecutionError),
    #[error("its result is of type {found}, and must be {wanted}")]
    Type { found: String, wanted: &'static str },
}

impl From<ExecutionError> for Cause {
    fn from(error: ExecutionError) -> Self {
        match error {
            ExecutionError::NoSuchKey(key) => Self::NoSuchKey(key.to_string()),
            ExecutionError::FunctionError { message, .. } => Self::Function(message),
            other => Self::Execution(other),
        }
    }
}

/// An expression's failure on one node.
#[derive(Debug, thiserror::Error)]
#[error("{path} failed: {cause}")]
pub struct Failure {
    pub path: String,
    pub cause: Cause,
}
