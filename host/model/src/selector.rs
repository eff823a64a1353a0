//! Kubernetes' `NodeSelector`: terms are alternatives, and a term's requirements must all hold.

use nodeward_selector::{MatchExpression, ObjectError, Operator};
use serde::Deserialize;

use crate::node::Node;

/// A parsed node selector, with the JSON that it was read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeSelector {
    terms: Vec<Vec<Requirement>>,
    json: String,
}

/// One entry of a term's `matchExpressions` or `matchFields`.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    /// The key of the label to test, or `None` to test the node's name.
    label: Option<String>,
    operator: Operator,
}

/// Why a selector is invalid.
#[derive(Debug, thiserror::Error)]
pub enum SelectorError {
    #[error(transparent)]
    Json(serde_json::Error),
    #[error("matchFields knows only metadata.name, not {0:?}")]
    UnknownField(String),
    #[error(transparent)]
    Operator(#[from] ObjectError),
}

impl NodeSelector {
    pub fn from_json(json: String) -> Result<Self, SelectorError> {
        let written: Written = serde_json::from_str(&json).map_err(SelectorError::Json)?;
        let terms = written.node_selector_terms.into_iter().map(|term| {
            let labels = term.match_expressions.into_iter().map(Requirement::on_label);
            labels.chain(term.match_fields.into_iter().map(Requirement::on_field)).collect()
        });
        Ok(Self { terms: terms.collect::<Result<_, _>>()?, json })
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    /// Whether any requirement is about this label.
    pub fn mentions(&self, label: &str) -> bool {
        self.terms.iter().flatten().any(|requirement| requirement.label.as_deref() == Some(label))
    }

    /// Returns the number of requirements in the longest term that the node meets, or `None` if the
    /// node is not selected. A selector with no terms selects every node, and an empty term selects
    /// none.
    pub fn matches(&self, node: &Node) -> Option<usize> {
        if self.terms.is_empty() {
            return Some(0);
        }
        let is_met = |term: &&Vec<Requirement>| term.iter().all(|each| each.holds(node));
        self.terms.iter().filter(is_met).map(Vec::len).filter(|&count| count > 0).max()
    }
}

impl Requirement {
    fn on_label(written: MatchExpression) -> Result<Self, SelectorError> {
        Ok(Self { operator: written.operator()?, label: Some(written.key) })
    }

    fn on_field(written: MatchExpression) -> Result<Self, SelectorError> {
        if written.key != "metadata.name" {
            return Err(SelectorError::UnknownField(written.key));
        }
        Ok(Self { operator: written.operator()?, label: None })
    }

    fn holds(&self, node: &Node) -> bool {
        match &self.label {
            Some(key) => self.operator.matches(node.labels.get(key)),
            None => self.operator.matches(Some(&node.name)),
        }
    }
}

/// A node selector as its JSON has it, before validation.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    #[serde(default)]
    node_selector_terms: Vec<WrittenTerm>,
}

/// One of `nodeSelectorTerms`, before validation.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenTerm {
    match_expressions: Vec<MatchExpression>,
    match_fields: Vec<MatchExpression>,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn matches(terms: Value) -> Result<Option<usize>, SelectorError> {
        let labels = [("zone", "a"), ("cores", "8")].into_iter().collect();
        let node = Node { name: "n1".into(), labels, ..Node::default() };
        Ok(NodeSelector::from_json(json!({"nodeSelectorTerms": terms}).to_string())?.matches(&node))
    }

    fn is(key: &str, operator: &str, values: &[&str]) -> Value {
        json!({"key": key, "operator": operator, "values": values})
    }

    #[test]
    fn every_operator() {
        for (requirement, holds) in [
            (is("zone", "In", &["b", "a"]), true),
            (is("absent", "In", &[""]), false),
            (is("zone", "NotIn", &["a"]), false),
            (is("absent", "NotIn", &["a"]), true),
            (is("zone", "Exists", &[]), true),
            (is("zone", "DoesNotExist", &[]), false),
            (is("cores", "Gt", &["7"]), true),
            (is("cores", "Gt", &["8"]), false),
            (is("cores", "Lt", &["10"]), true),
            (is("zone", "Lt", &["10"]), false),
            (is("absent", "Lt", &["10"]), false),
        ] {
            let got = matches(json!([{"matchExpressions": [requirement]}]));
            assert_eq!(got.unwrap(), holds.then_some(1), "{requirement}");
        }
    }

    #[test]
    fn terms_are_alternatives_and_the_longest_counts() {
        let (yes, no) = (is("zone", "In", &["a"]), is("zone", "In", &["b"]));
        let name = is("metadata.name", "In", &["n1"]);
        for (terms, want) in [
            (json!([]), Some(0)),
            (json!([{}]), None),
            (json!([{"matchExpressions": [yes, no]}]), None),
            (json!([{"matchExpressions": [no, no]}, {"matchExpressions": [yes]}]), Some(1)),
            (
                json!([{"matchFields": [name]}, {"matchExpressions": [yes], "matchFields": [name]}]),
                Some(2),
            ),
        ] {
            assert_eq!(matches(terms.clone()).unwrap(), want, "{terms}");
        }
    }

    #[test]
    fn a_bad_requirement_is_named() {
        for (field, requirement, want) in [
            ("matchExpressions", is("zone", "Equals", &["a"]), "is not one of"),
            ("matchExpressions", is("zone", "In", &[]), "at least one value"),
            ("matchExpressions", is("zone", "Exists", &["a"]), "takes no values"),
            ("matchExpressions", is("zone", "Gt", &["x"]), "one whole number"),
            ("matchFields", is("zone", "In", &["a"]), "only metadata.name"),
        ] {
            let error = matches(json!([{field: [requirement]}])).unwrap_err().to_string();
            assert!(error.contains(want) && error.contains("zone"), "{error}");
        }
    }
}
