//! The custom source: rules in nfd-worker's configuration.

use nodeward_nfd::custom;
pub use nodeward_nfd::custom::CustomRuleError;
use serde_json::{Map, Value, json};

use super::features::{Attributes, Features};

/// A rule that has been checked, as JSON in the form of a NodeFeatureRule's.
#[derive(Clone, Debug)]
pub(super) struct CustomRule {
    name: String,
    json: String,
}

impl CustomRule {
    pub fn new(mut rule: Value) -> Result<Self, CustomRuleError> {
        expand_matchers(&mut rule);
        if let Some(Value::Array(branches)) = rule.get_mut("matchAny") {
            branches.iter_mut().for_each(expand_matchers);
        }
        for field in ["labels", "vars"] {
            let values = rule
                .get_mut(field)
                .and_then(Value::as_object_mut)
                .into_iter()
                .flat_map(Map::values_mut);
            values.for_each(|value| *value = as_text(value.take()));
        }
        let (name, json) = (rule["name"].as_str().unwrap_or_default().into(), rule.to_string());
        custom::check(&json)?;
        Ok(Self { name, json })
    }
}

/// Returns the labels of the rules, and a message for each rule that failed.
pub(super) fn labels(rules: &[CustomRule], features: &Features) -> (Attributes, Vec<String>) {
    let (mut labels, mut errors) = (Attributes::new(), Vec::new());
    for (rule, result) in rules.iter().zip(custom::run(rules.iter().map(|it| &*it.json), features))
    {
        match result {
            Ok(more) => labels.extend(more),
            Err(error) => errors.push(format!("the custom rule {:?} failed: {error}", rule.name)),
        }
    }
    (labels, errors)
}

/// Writes out the short forms of expressions, which only a custom rule may use.
fn expand_matchers(holder: &mut Value) {
    let Some(Value::Array(terms)) = holder.get_mut("matchFeatures") else { return };
    for term in terms {
        if let Some(expression) = term.get_mut("matchName").filter(|it| !it.is_null()) {
            *expression = expand(expression.take());
        }
        let Some(expressions) = term.get_mut("matchExpressions") else { continue };
        if let Some(items) = expressions
            .as_array()
            .and_then(|all| all.iter().map(Value::as_str).collect::<Option<Vec<_>>>())
        {
            let pair = |item: &str| match item.split_once('=') {
                Some((name, value)) => (name.to_owned(), Value::from(value)),
                None => (item.to_owned(), Value::Null),
            };
            *expressions = items.into_iter().map(pair).collect();
        }
        expressions
            .as_object_mut()
            .into_iter()
            .flat_map(Map::values_mut)
            .for_each(|it| *it = expand(it.take()));
    }
}

fn expand(expression: Value) -> Value {
    let list = |value: Value| match value {
        Value::Null => Value::Null,
        Value::Array(items) => items.into_iter().map(as_text).collect(),
        single => json!([as_text(single)]),
    };
    match expression {
        Value::Null => json!({"op": "Exists"}),
        Value::Object(mut fields) => {
            fields.entry("value").and_modify(|value| *value = list(value.take()));
            fields.into()
        }
        values => json!({"op": "In", "value": list(values)}),
    }
}

fn as_text(value: Value) -> Value {
    if value.is_number() || value.is_boolean() { value.to_string().into() } else { value }
}
