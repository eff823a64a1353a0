//! Decodes a selector as a manifest has it, with `matchLabels` and `matchExpressions`.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::operator::Operator;

/// The reason why a selector in a manifest is invalid.
#[derive(Debug, thiserror::Error)]
pub enum ObjectError {
    #[error(transparent)]
    Decode(#[from] serde_json::Error),
    #[error("operator {operator:?} on {key:?} needs at least one value")]
    MissingValues { key: String, operator: String },
    #[error("operator {operator:?} on {key:?} takes no values")]
    UnexpectedValues { key: String, operator: String },
    #[error("operator {operator:?} on {key:?} needs one whole number as its value")]
    NotOneInteger { key: String, operator: String },
    #[error(
        "operator {operator:?} on {key:?} is not one of In, NotIn, Exists, DoesNotExist, Gt and Lt"
    )]
    UnknownOperator { key: String, operator: String },
}

/// A selector as it is written. Its name appears in serde's message for a value of the wrong type.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Written {
    pub match_labels: BTreeMap<String, String>,
    pub match_expressions: Vec<MatchExpression>,
}

/// One entry of `matchExpressions`, not yet checked. It is public because a node selector has
/// entries of the same form. `expecting` is what users see for a value of the wrong type.
#[derive(Deserialize)]
#[serde(expecting = "struct WrittenRequirement")]
pub struct MatchExpression {
    pub key: String,
    operator: String,
    #[serde(default)]
    values: Vec<String>,
}

impl MatchExpression {
    /// Checks that the operator is known, and that it has the values that it needs.
    pub fn operator(&self) -> Result<Operator, ObjectError> {
        let (key, operator) = (self.key.clone(), self.operator.clone());
        match (self.operator.as_str(), self.values.as_slice()) {
            ("In" | "NotIn", []) => Err(ObjectError::MissingValues { key, operator }),
            ("In", values) => Ok(Operator::In(values.to_vec())),
            ("NotIn", values) => Ok(Operator::NotIn(values.to_vec())),
            ("Exists", []) => Ok(Operator::Exists),
            ("DoesNotExist", []) => Ok(Operator::DoesNotExist),
            ("Exists" | "DoesNotExist", _) => Err(ObjectError::UnexpectedValues { key, operator }),
            ("Gt", [value]) if let Ok(bound) = value.parse() => Ok(Operator::Gt(bound)),
            ("Lt", [value]) if let Ok(bound) = value.parse() => Ok(Operator::Lt(bound)),
            ("Gt" | "Lt", _) => Err(ObjectError::NotOneInteger { key, operator }),
            _ => Err(ObjectError::UnknownOperator { key, operator }),
        }
    }
}
