//! Parses a selector as kubectl's `-l` takes it, such as `role=worker,zone in (a,b),!spot`.

use crate::names::{NameError, check_key, check_label_value};
use crate::operator::Operator;

/// The first requirement of a selector that does not parse, and what is wrong with it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{requirement:?}: {cause}; write a selector such as role=worker,zone in (a,b),!spot")]
pub struct ParseError {
    pub requirement: String,
    pub cause: SyntaxError,
}

/// The reason why one requirement does not parse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("it has no operator")]
    NoOperator,
    #[error("its values must be in brackets")]
    NoBrackets,
    #[error("it needs a whole number")]
    NotAnInteger,
    #[error(transparent)]
    Name(#[from] NameError),
}

/// How strictly the parser checks the keys and values in a selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validation {
    /// Each must be one that the API server accepts on an object.
    Strict,
    /// Each may be any run of letters, digits, `-`, `_`, `.` and `/`, even one that no label can
    /// have. A key must not be empty.
    CharactersOnly,
}

impl Validation {
    fn key(self, text: &str) -> Result<String, NameError> {
        match self {
            Self::Strict => check_key(text).map(|()| text.into()),
            Self::CharactersOnly if text.trim().is_empty() => Err(NameError::InvalidStartOrEnd),
            Self::CharactersOnly => self.value(text),
        }
    }

    fn value(self, text: &str) -> Result<String, NameError> {
        let value = text.trim();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '/');
        match self {
            Self::Strict => check_label_value(value)?,
            Self::CharactersOnly if value.chars().all(is_allowed) => {}
            Self::CharactersOnly => return Err(NameError::InvalidCharacter),
        }
        Ok(value.into())
    }
}

/// Returns the key and the operator of each requirement. Blank text has none.
pub(crate) fn parse(
    text: &str,
    validation: Validation,
) -> Result<Vec<(String, Operator)>, ParseError> {
    let mut requirements = Vec::new();
    if text.trim().is_empty() {
        return Ok(requirements);
    }
    let mut is_in_brackets = false;
    let parts = text.split(|c| {
        match c {
            '(' => is_in_brackets = true,
            ')' => is_in_brackets = false,
            _ => {}
        }
        c == ',' && !is_in_brackets
    });
    for part in parts.map(str::trim) {
        match requirement(part, validation) {
            Ok(requirement) => requirements.push(requirement),
            Err(cause) => return Err(ParseError { requirement: part.into(), cause }),
        }
    }
    Ok(requirements)
}

fn requirement(text: &str, validation: Validation) -> Result<(String, Operator), SyntaxError> {
    if let Some(key) = text.strip_prefix('!') {
        return Ok((validation.key(key.trim())?, Operator::DoesNotExist));
    }
    let (key, rest) = text.split_at(text.find([' ', '=', '!', '<', '>']).unwrap_or(text.len()));
    let operator = operator(rest.trim(), validation)?;
    Ok((validation.key(key)?, operator))
}

/// Parses what follows the key.
fn operator(text: &str, validation: Validation) -> Result<Operator, SyntaxError> {
    if text.is_empty() {
        Ok(Operator::Exists)
    } else if let Some(value) = text.strip_prefix("==").or(text.strip_prefix('=')) {
        Ok(Operator::In(vec![validation.value(value)?]))
    } else if let Some(value) = text.strip_prefix("!=") {
        Ok(Operator::NotIn(vec![validation.value(value)?]))
    } else if let Some(list) = text.strip_prefix("in") {
        Ok(Operator::In(values(list, validation)?))
    } else if let Some(list) = text.strip_prefix("notin") {
        Ok(Operator::NotIn(values(list, validation)?))
    } else if let Some(bound) = text.strip_prefix('>') {
        Ok(Operator::Gt(integer(bound)?))
    } else if let Some(bound) = text.strip_prefix('<') {
        Ok(Operator::Lt(integer(bound)?))
    } else {
        Err(SyntaxError::NoOperator)
    }
}

fn values(list: &str, validation: Validation) -> Result<Vec<String>, SyntaxError> {
    let inside = list.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let inside = inside.ok_or(SyntaxError::NoBrackets)?;
    inside.split(',').map(|value| Ok(validation.value(value)?)).collect()
}

fn integer(text: &str) -> Result<i64, SyntaxError> {
    text.trim().parse().map_err(|_| SyntaxError::NotAnInteger)
}
