//! Puts gotmpl's errors into words for a rule's author.

use gotmpl::TemplateError;

pub const MAX_ITERATIONS: u64 = 20_000;

pub fn describe(error: TemplateError) -> String {
    match error {
        TemplateError::Exec(cause) => cause,
        TemplateError::Parse { line: 0, message, .. } => message,
        TemplateError::Parse { line, message, .. } | TemplateError::Lex { line, message, .. } => {
            format!("line {line}: {message}")
        }
        TemplateError::RangeIterLimit => {
            format!("it loops more than the limit of {MAX_ITERATIONS} times")
        }
        // The number is gotmpl's.
        TemplateError::RecursionLimit => "it recurses deeper than the limit of 200 levels".into(),
        other => other.to_string(),
    }
}
