//! Kubernetes' `LabelSelector`, as an object and as kubectl's `-l` spells it.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::names::{check_key, check_label_value};
use crate::selector::{Test, WrittenRequirement};
use crate::text::Pairs;

/// Every requirement must hold, so the default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector(Vec<(String, Test)>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<WrittenRequirement>,
}

impl LabelSelector {
    /// The object's requirements as text, which [`Self::parse`] reads.
    pub fn spell(json: &serde_json::Value) -> Result<String, String> {
        let written = Written::deserialize(json).map_err(|error| error.to_string())?;
        let mut parts: Vec<_> =
            written.match_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        for requirement in &written.match_expressions {
            let key = &requirement.key;
            parts.push(match requirement.test().map_err(|error| error.to_string())? {
                Test::In(values) => format!("{key} in ({})", values.join(",")),
                Test::NotIn(values) => format!("{key} notin ({})", values.join(",")),
                Test::Exists => key.clone(),
                Test::DoesNotExist => format!("!{key}"),
                Test::Gt(bound) => format!("{key}>{bound}"),
                Test::Lt(bound) => format!("{key}<{bound}"),
            });
        }
        Ok(parts.join(","))
    }

    pub fn from_object(json: &serde_json::Value) -> Result<Self, String> {
        let written = Written::deserialize(json).map_err(|error| error.to_string())?;
        let labels =
            written.match_labels.into_iter().map(|(key, value)| Ok((key, Test::In(vec![value]))));
        let expressions = written
            .match_expressions
            .iter()
            .map(|each| Ok((each.key.clone(), each.test().map_err(|error| error.to_string())?)));
        labels.chain(expressions).collect::<Result<_, _>>().map(Self)
    }

    /// How many requirements it has.
    pub fn specificity(&self) -> usize {
        self.0.len()
    }

    /// From text such as `role=worker,zone in (a,b),!spot`.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut is_in_list = false;
        let parts = text.split(|c| {
            is_in_list = (is_in_list || c == '(') && c != ')';
            c == ',' && !is_in_list
        });
        let parsed = parts.map(str::trim).map(|part| {
            requirement(part).map_err(|cause| {
                format!(
                    "{part:?}: {cause}; write a selector such as role=worker,zone in (a,b),!spot"
                )
            })
        });
        parsed.collect::<Result<_, _>>().map(Self)
    }

    /// Whether any requirement is about this label.
    pub fn mentions(&self, label: &str) -> bool {
        self.0.iter().any(|(key, _)| key == label)
    }

    pub fn matches(&self, labels: &Pairs) -> bool {
        self.0.iter().all(|(key, test)| test.passes(labels.get(key)))
    }
}

fn requirement(text: &str) -> Result<(String, Test), &'static str> {
    let (key, test) = match text.strip_prefix('!') {
        Some(key) => (key.trim(), Test::DoesNotExist),
        None => {
            let (key, rest) =
                text.split_at(text.find([' ', '=', '!', '<', '>']).unwrap_or(text.len()));
            (key, test(rest.trim())?)
        }
    };
    check_key(key).map(|()| (key.into(), test))
}

fn test(text: &str) -> Result<Test, &'static str> {
    let value = |value: &str| check_label_value(value.trim()).map(|()| value.trim().to_owned());
    let list = |text: &str| {
        let inside = text.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        inside
            .ok_or("its values must be in brackets")?
            .split(',')
            .map(value)
            .collect::<Result<_, _>>()
    };
    let number = |text: &str| text.trim().parse().map_err(|_| "it needs a whole number");
    let operators = ["==", "=", "!=", "in", "notin", ">", "<"];
    match operators.into_iter().find_map(|operator| Some((operator, text.strip_prefix(operator)?)))
    {
        None if text.is_empty() => Ok(Test::Exists),
        None => Err("it has no operator"),
        Some(("==" | "=", rest)) => Ok(Test::In(vec![value(rest)?])),
        Some(("!=", rest)) => Ok(Test::NotIn(vec![value(rest)?])),
        Some(("in", rest)) => list(rest).map(Test::In),
        Some(("notin", rest)) => list(rest).map(Test::NotIn),
        Some((">", rest)) => number(rest).map(Test::Gt),
        Some((_, rest)) => number(rest).map(Test::Lt),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn selects(text: &str) -> Option<bool> {
        let labels = [("zone", "a"), ("example.com/cores", "8"), ("bare", "")];
        Some(LabelSelector::parse(text).ok()?.matches(&labels.into_iter().collect()))
    }

    #[test]
    fn every_spelling() {
        for text in [
            "",
            "zone=a",
            "zone == a, bare=",
            "zone!=b,absent!=b",
            "zone in (b, a),zone notin(c)",
            "zone,!absent",
            "example.com/cores>7,example.com/cores<9",
        ] {
            assert_eq!(selects(text), Some(true), "{text}");
        }
        for text in ["zone=b", "zone=a,absent", "!zone", "zone notin (a,b)", "zone>1"] {
            assert_eq!(selects(text), Some(false), "{text}");
        }
        for text in ["zone a", "zone in a", "=a", "zone=a,", "zone=a b", "zone>x", "zone in (a"] {
            assert_eq!(selects(text), None, "{text}");
        }
    }

    #[test]
    fn an_object_is_spelled_as_text() {
        let expressions = json!([
            {"key": "zone", "operator": "NotIn", "values": ["b", "c"]},
            {"key": "spot", "operator": "DoesNotExist"},
        ]);
        let object = json!({"matchLabels": {"zone": "a"}, "matchExpressions": expressions});
        assert_eq!(LabelSelector::spell(&object).unwrap(), "zone=a,zone notin (b,c),!spot");
        assert!(LabelSelector::spell(&json!({"zone": "a"})).unwrap_err().contains("unknown field"));
    }
}
