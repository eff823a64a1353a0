//! A checked selector, and how it is matched against labels.

use serde::Deserialize;

use crate::object::{ObjectError, Written};
use crate::operator::Operator;
use crate::text::{self, ParseError, Validation};

/// The labels of one object. It is a trait because the host borrows a value from its cache,
/// whereas a policy gets a copy from the host.
pub trait Labels {
    /// Returns the value of the label with this key, if the object has one.
    fn value(&self, key: &str) -> Option<impl AsRef<str>>;
}

/// A list of requirements on labels. All of them must hold, so the default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector(Vec<(String, Operator)>);

impl LabelSelector {
    /// Parses text such as `role=worker,zone in (a,b),!spot`. Blank text selects everything.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        Self::parse_with(text, Validation::Strict)
    }

    /// Parses as [`Self::parse`] does, with a choice of how keys and values are checked.
    pub fn parse_with(text: &str, validation: Validation) -> Result<Self, ParseError> {
        text::parse(text, validation).map(Self)
    }

    /// Decodes an object with `matchLabels` and `matchExpressions`.
    pub fn from_object(json: &serde_json::Value) -> Result<Self, ObjectError> {
        let written = Written::deserialize(json)?;
        let mut requirements = Vec::new();
        for (key, value) in written.match_labels {
            requirements.push((key, Operator::In(vec![value])));
        }
        for expression in written.match_expressions {
            let operator = expression.operator()?;
            requirements.push((expression.key, operator));
        }
        Ok(Self(requirements))
    }

    /// Writes such an object as the text that [`Self::parse`] reads.
    pub fn spell(json: &serde_json::Value) -> Result<String, ObjectError> {
        let written = Written::deserialize(json)?;
        let mut parts: Vec<_> =
            written.match_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        for expression in &written.match_expressions {
            let key = &expression.key;
            parts.push(match expression.operator()? {
                Operator::In(values) => format!("{key} in ({})", values.join(",")),
                Operator::NotIn(values) => format!("{key} notin ({})", values.join(",")),
                Operator::Exists => key.clone(),
                Operator::DoesNotExist => format!("!{key}"),
                Operator::Gt(bound) => format!("{key}>{bound}"),
                Operator::Lt(bound) => format!("{key}<{bound}"),
            });
        }
        Ok(parts.join(","))
    }

    /// Returns the number of requirements.
    pub fn specificity(&self) -> usize {
        self.0.len()
    }

    /// Returns each label that an object must have, with the values that are allowed for it.
    pub fn required_values(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.0.iter().filter_map(|(key, operator)| match operator {
            Operator::In(values) => Some((&**key, &**values)),
            _ => None,
        })
    }

    /// Returns the operator of each requirement, for a caller that supports only some of them.
    pub fn operators(&self) -> impl Iterator<Item = &Operator> {
        self.0.iter().map(|(_, operator)| operator)
    }

    /// Whether any requirement is about this label.
    pub fn mentions(&self, label: &str) -> bool {
        self.0.iter().any(|(key, _)| key == label)
    }

    /// Whether these labels meet every requirement.
    pub fn matches(&self, labels: &impl Labels) -> bool {
        self.0.iter().all(|(key, operator)| {
            let value = labels.value(key);
            operator.matches(value.as_ref().map(AsRef::as_ref))
        })
    }
}
