//! The test that one requirement of a selector applies to one label.

/// An operator with its operands. Label selectors and node selectors have the same ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operator {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    DoesNotExist,
    Gt(i64),
    Lt(i64),
}

impl Operator {
    /// Whether a label with this value meets the requirement. `None` is a label that is absent.
    pub fn matches(&self, value: Option<&str>) -> bool {
        let is_among = |values: &[String]| values.iter().any(|each| Some(&**each) == value);
        let number = || value?.parse::<i64>().ok();
        match self {
            Self::In(values) => is_among(values),
            Self::NotIn(values) => !is_among(values),
            Self::Exists => value.is_some(),
            Self::DoesNotExist => value.is_none(),
            Self::Gt(bound) => number().is_some_and(|number| number > *bound),
            Self::Lt(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}
