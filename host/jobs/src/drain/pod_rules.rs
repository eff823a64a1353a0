//! Parses the fields by which a request or a pool chooses pods.

use nodeward_model::label_selector::LabelSelector;
use nodeward_model::text::printable;

use super::planner::ResourcePattern;

/// How many regular expressions one request may have.
const MAX_PATTERNS: usize = 32;

/// A field of a spec that cannot be honoured.
#[derive(Debug, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct FieldError {
    field: String,
    cause: String,
}

impl FieldError {
    pub fn new(field: &str, cause: impl ToString) -> Self {
        Self { field: field.into(), cause: cause.to_string() }
    }

    /// Returns the error as text that is safe in a status.
    pub fn describe(&self) -> String {
        printable(&format!("spec.{self}"), 600)
    }
}

impl From<serde_path_to_error::Error<serde_json::Error>> for FieldError {
    fn from(error: serde_path_to_error::Error<serde_json::Error>) -> Self {
        Self::new(&error.path().to_string(), error.inner())
    }
}

/// Parses a label selector. A blank one selects every pod, as kubectl's does, and gives None.
pub fn selector(field: &str, text: &str) -> Result<Option<LabelSelector>, FieldError> {
    let selector = LabelSelector::parse(text).map_err(|error| FieldError::new(field, error))?;
    Ok((selector.specificity() > 0).then_some(selector))
}

pub fn resources(field: &str, patterns: &[String]) -> Result<Vec<ResourcePattern>, FieldError> {
    if patterns.len() > MAX_PATTERNS {
        return Err(FieldError::new(field, format!("it has more than {MAX_PATTERNS} entries")));
    }
    let parse = |text: &String| {
        let invalid =
            |error| FieldError::new(field, format!("{text:?} is no regular expression: {error}"));
        ResourcePattern::parse(text).map_err(invalid)
    };
    patterns.iter().map(parse).collect()
}
