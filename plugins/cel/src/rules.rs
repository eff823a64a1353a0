//! Lists of conditions, each with a reason, such as `wait` and `unfit`.

use serde::Deserialize;

use crate::error::LoadError;
use crate::expression::{Compiler, Expression};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    when: String,
    /// Plain text. By default, the expression itself is the reason.
    reason: Option<String>,
}

/// Compiles the list under this key of the settings, and returns each condition with its reason.
pub fn compile_rules(
    compiler: &Compiler,
    key: &str,
    rules: Vec<Rule>,
) -> Result<Vec<(Expression, String)>, LoadError> {
    let each = (0..).zip(rules).map(|(place, Rule { when, reason })| {
        let when = compiler.compile(format!("{key}[{place}].when"), &when)?;
        let reason = reason.unwrap_or_else(|| when.source());
        Ok((when, reason))
    });
    each.collect()
}
