//! One `{op, value, type}`, applied to one element.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use serde::Deserialize;

use crate::fuel::{self, OutOfFuel};
use crate::nullable::nullable;
use crate::pattern::{Pattern, PatternError};
use crate::text::{Excerpt, Text, excerpt, listed, quoted};
use crate::version::Version;

const FUEL_PER_COMPARISON: u64 = 800;
const FUEL_PER_BYTE: u64 = 40;
const FUEL_PER_ERROR: u64 = 5_000;

/// The reason why an expression is invalid, or cannot be applied to a value.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ExpressionError {
    #[error(transparent)]
    OutOfFuel(#[from] OutOfFuel),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error("\"{0}\" is not an operator")]
    UnknownOperator(Excerpt),
    #[error("\"{0}\" is not a type; the only one is version")]
    UnknownType(Excerpt),
    #[error("{op} takes {wanted}, but has {found}")]
    WrongValueCount { op: Excerpt, wanted: &'static str, found: usize },
    #[error("{op} needs {low} to be less than {high}")]
    BoundsOutOfOrder { op: Excerpt, low: i64, high: i64 },
    #[error("\"{0}\" is not an integer")]
    NotAnInteger(Excerpt),
    #[error("\"{0}\" is not a version")]
    NotAVersion(Excerpt),
}

/// The result of looking up one element of a feature on a node.
#[derive(Clone, Copy)]
pub enum Found<'a> {
    Nothing,
    Flag,
    Value(&'a str),
}

impl<'a> From<Option<&'a str>> for Found<'a> {
    fn from(value: Option<&'a str>) -> Self {
        value.map_or(Self::Nothing, Self::Value)
    }
}

/// One match expression of a rule, such as `{op: In, value: [a, b]}`. An invalid one still decodes,
/// because nfd-master fails a rule only when it evaluates the expression.
#[derive(Deserialize)]
#[serde(from = "Spec")]
pub struct Expression {
    spec: Spec,
    /// The parsed operator, or the error to report when the expression is evaluated.
    operator: Result<Operator, ExpressionError>,
}

/// An expression as it is written in the rule.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an expression")]
struct Spec {
    op: String,
    #[serde(deserialize_with = "nullable")]
    value: Vec<Text>,
    #[serde(deserialize_with = "nullable")]
    r#type: String,
}

/// An operator with its values parsed.
enum Operator {
    Any,
    Exists,
    DoesNotExist,
    In(BTreeSet<Text>),
    NotIn(BTreeSet<Text>),
    InRegexp(Vec<Pattern>),
    Equals(&'static str),
    Integers(Range<i64>),
    Versions(Range<Version>),
}

type Range<T> = (Bound<T>, Bound<T>);

impl From<Spec> for Expression {
    fn from(spec: Spec) -> Self {
        Self { operator: spec.operator(), spec }
    }
}

impl Expression {
    /// Whether the element satisfies the expression.
    pub fn holds(&self, found: Found) -> Result<bool, ExpressionError> {
        fuel::charge(FUEL_PER_COMPARISON)?;
        let result = match (&self.operator, found) {
            (Ok(Operator::Any), _) => Ok(true),
            (Ok(Operator::Exists), _) => Ok(!matches!(found, Found::Nothing)),
            (Ok(Operator::DoesNotExist), _) => Ok(matches!(found, Found::Nothing)),
            (Ok(operator), Found::Value(value)) => operator.accepts(value),
            (Err(error), Found::Value(_)) => Err(error.clone()),
            (Err(error), _) if !self.reads_value() => Err(error.clone()),
            (_, Found::Nothing | Found::Flag) => Ok(false),
        };
        if result.is_err() {
            fuel::charge(FUEL_PER_ERROR)?;
        }
        result
    }

    /// Whether the operator looks at more than an element's presence.
    pub fn reads_value(&self) -> bool {
        let op = self.spec.op.as_str();
        matches!(op, "In" | "NotIn" | "InRegexp" | "IsTrue" | "IsFalse")
            || matches!(op, "Gt" | "Ge" | "Lt" | "Le" | "GtLt" | "GeLe")
    }

    pub fn wants_absence(&self) -> bool {
        self.spec.op == "DoesNotExist"
    }

    /// Returns any error that can be found without a node.
    pub fn check(&self) -> Result<(), ExpressionError> {
        match &self.operator {
            Ok(Operator::InRegexp(patterns)) => Ok(patterns.iter().try_for_each(Pattern::check)?),
            Ok(_) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }
}

impl Operator {
    fn accepts(&self, value: &str) -> Result<bool, ExpressionError> {
        fuel::charge_each(value.len(), FUEL_PER_BYTE)?;
        Ok(match self {
            Self::Any | Self::Exists => true,
            Self::DoesNotExist => false,
            Self::In(values) => values.contains(value),
            Self::NotIn(values) => !values.contains(value),
            Self::Equals(wanted) => value == *wanted,
            Self::Integers(range) => range.contains(&integer(value)?),
            Self::Versions(range) => range.contains(&version(value)?),
            Self::InRegexp(patterns) => {
                let mut is_found = false;
                for pattern in patterns {
                    fuel::charge(FUEL_PER_COMPARISON)?;
                    // A bad pattern is an error even after one that matches.
                    pattern.check()?;
                    is_found = is_found || pattern.is_match(value)?;
                }
                is_found
            }
        })
    }
}

impl Spec {
    fn operator(&self) -> Result<Operator, ExpressionError> {
        let values = || self.value.iter().cloned();
        let wrong_count = |wanted| {
            let (op, found) = (Excerpt::of(self.op_name()), self.value.len());
            Err(ExpressionError::WrongValueCount { op, wanted, found })
        };
        match (self.op.as_str(), self.value.len()) {
            ("", 0) => Ok(Operator::Any),
            ("Exists", 0) => Ok(Operator::Exists),
            ("DoesNotExist", 0) => Ok(Operator::DoesNotExist),
            ("IsTrue", 0) => Ok(Operator::Equals("true")),
            ("IsFalse", 0) => Ok(Operator::Equals("false")),
            ("" | "Exists" | "DoesNotExist" | "IsTrue" | "IsFalse", _) => wrong_count("no values"),
            ("In" | "NotIn" | "InRegexp", 0) => wrong_count("at least one value"),
            ("In", _) => Ok(Operator::In(values().collect())),
            ("NotIn", _) => Ok(Operator::NotIn(values().collect())),
            ("InRegexp", _) => Ok(Operator::InRegexp(values().map(Pattern::new).collect())),
            ("Gt" | "Ge" | "Lt" | "Le", 1) | ("GtLt" | "GeLe", 2) => self.comparison(),
            ("Gt" | "Ge" | "Lt" | "Le", _) => wrong_count("one value"),
            ("GtLt" | "GeLe", _) => wrong_count("two values"),
            (unknown, _) => Err(ExpressionError::UnknownOperator(Excerpt::of(unknown))),
        }
    }

    fn comparison(&self) -> Result<Operator, ExpressionError> {
        match self.r#type.as_str() {
            // nfd-master checks the order of the bounds for integers only.
            "version" => self.range(version).map(Operator::Versions),
            "" => match self.range(integer)? {
                (Included(low) | Excluded(low), Included(high) | Excluded(high)) if low >= high => {
                    Err(ExpressionError::BoundsOutOfOrder { op: Excerpt::of(&self.op), low, high })
                }
                range => Ok(Operator::Integers(range)),
            },
            unknown => Err(ExpressionError::UnknownType(Excerpt::of(unknown))),
        }
    }

    fn range<T>(
        &self,
        parse: fn(&str) -> Result<T, ExpressionError>,
    ) -> Result<Range<T>, ExpressionError> {
        let first = parse(&self.value[0])?;
        Ok(match self.op.as_str() {
            "Gt" => (Excluded(first), Unbounded),
            "Ge" => (Included(first), Unbounded),
            "Lt" => (Unbounded, Excluded(first)),
            "Le" => (Unbounded, Included(first)),
            "GtLt" => (Excluded(first), Excluded(parse(&self.value[1])?)),
            _ => (Included(first), Included(parse(&self.value[1])?)),
        })
    }

    fn op_name(&self) -> &str {
        if self.op.is_empty() { "Any" } else { &self.op }
    }
}

fn integer(text: &str) -> Result<i64, ExpressionError> {
    text.parse().map_err(|_| ExpressionError::NotAnInteger(Excerpt::of(text)))
}

fn version(text: &str) -> Result<Version, ExpressionError> {
    Version::parse(text).ok_or_else(|| ExpressionError::NotAVersion(Excerpt::of(text)))
}

impl fmt::Display for Expression {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&excerpt(self.spec.op_name()))?;
        if let Ok(Operator::Versions(_)) = self.operator {
            out.write_str(" version")?;
        }
        if !self.spec.value.is_empty() {
            write!(out, " [{}]", listed(&self.spec.value, ", ", |value| quoted(value)))?;
        }
        Ok(())
    }
}
