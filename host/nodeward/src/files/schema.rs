//! Fits an object to its kind's schema, so that no slip goes unmentioned.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use nodeward_model::text::joined;
use nodeward_runtime::source::Document;
use serde_json::{Map, Value};

use super::place::{Place, Step};

/// What is odd and yet no error. Each is said once, of its first place.
#[derive(Default)]
pub struct Remarks(BTreeMap<String, (String, usize)>);

pub struct Fitter<'a> {
    pub document: &'a Document,
    /// Where the document begins.
    pub root: &'a Place,
    /// Whether an unknown field in the spec is an error, and not perhaps from a later Kubernetes.
    pub has_closed_spec: bool,
    pub remarks: &'a mut Remarks,
    pub place: Place,
}

impl Remarks {
    pub fn lines(self) -> impl Iterator<Item = String> {
        self.0.into_values().map(|(first, count)| match count {
            1 => first,
            _ => format!("{first} (and {} more like it)", count - 1),
        })
    }
}

impl Fitter<'_> {
    /// Drops nulls, and quotes the numbers and booleans that stand for strings.
    pub fn fit(&mut self, value: &mut Value, schema: &Value) -> Result<()> {
        match (wanted(schema), &mut *value) {
            ("object", Value::Object(fields)) => return self.fit_fields(fields, schema),
            ("array", Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.fit_within(Step::Item(index), item, &schema["items"])?;
                }
            }
            ("string", Value::Null) => *value = "".into(),
            ("string", Value::Number(_) | Value::Bool(_)) => {
                *value = self.place.spelling().map_or_else(|| value.to_string(), Into::into).into();
                self.remark(
                    "unquoted".into(),
                    format_args!("read as {value}, which kubectl needs quoted"),
                );
            }
            // As kubectl reads them.
            ("boolean", Value::String(word))
                if ["yes", "on", "no", "off"].contains(&&*word.to_lowercase()) =>
            {
                *value =
                    (!word.eq_ignore_ascii_case("no") && !word.eq_ignore_ascii_case("off")).into();
            }
            ("quantity", Value::Number(number)) => *value = number.to_string().into(),
            ("integer", Value::Number(number)) if !number.is_f64() => {}
            ("", _)
            | ("string" | "quantity", Value::String(_))
            | ("number", Value::Number(_))
            | ("boolean", Value::Bool(_)) => {}
            (wanted, found) => {
                let found = match found {
                    Value::Array(_) => "a list".into(),
                    Value::Object(_) => "a map".into(),
                    scalar => scalar.to_string(),
                };
                return Err(
                    self.error(format_args!("expected {}, found {found}", in_words(wanted)))
                );
            }
        }
        Ok(())
    }

    fn fit_within(&mut self, step: Step, value: &mut Value, schema: &Value) -> Result<()> {
        self.place.steps.push(step);
        self.fit(value, schema)?;
        self.place.steps.pop();
        Ok(())
    }

    fn fit_fields(&mut self, fields: &mut Map<String, Value>, schema: &Value) -> Result<()> {
        let Some(known) = schema["properties"].as_object() else {
            let each = &schema["additionalProperties"];
            return fields
                .iter_mut()
                .try_for_each(|(key, value)| self.fit_within((&**key).into(), value, each));
        };
        for key in fields.keys().filter(|key| !known.contains_key(*key)) {
            self.place.steps.push((&**key).into());
            self.judge_unknown(key, fields, known)?;
            self.place.steps.pop();
        }
        fields.retain(|_, value| !value.is_null());
        let mut pairs =
            fields.iter_mut().filter_map(|(key, value)| Some((key, value, known.get(key)?)));
        pairs.try_for_each(|(key, value, schema)| self.fit_within((&**key).into(), value, schema))
    }

    fn judge_unknown(
        &mut self,
        key: &str,
        given: &Map<String, Value>,
        known: &Map<String, Value>,
    ) -> Result<()> {
        let distance =
            |other: &str| strsim::damerau_levenshtein(&key.to_lowercase(), &other.to_lowercase());
        let absent = known.keys().filter(|other| !given.contains_key(*other));
        let meant = absent
            .min_by_key(|other| distance(other))
            .filter(|other| distance(other) <= 2.min(key.len() / 3));
        let path = self.place.path_from(self.root);
        match meant {
            Some(meant) => Err(self.error(format_args!("unknown field; did you mean {meant}?"))),
            None if path == key || (self.has_closed_spec && path.starts_with("spec.")) => Err(self
                .error(format_args!(
                    "unknown field; the fields there are {}",
                    joined(known.keys())
                ))),
            None => {
                let topic = format!("{} {key}", self.document.kind);
                self.remark(topic, format_args!("unknown field, which is ignored"));
                Ok(())
            }
        }
    }

    pub fn error(&self, cause: std::fmt::Arguments) -> anyhow::Error {
        let Document { kind, name, .. } = self.document;
        anyhow!("{}: {kind} {name}: {}: {cause}", self.place, self.place.path_from(self.root))
    }

    pub fn remark(&mut self, topic: String, text: std::fmt::Arguments) {
        match self.remarks.0.get_mut(&topic) {
            Some((_, count)) => *count += 1,
            None => _ = self.remarks.0.insert(topic, (self.error(text).to_string(), 1)),
        }
    }
}

/// The schema's type, or nothing if it takes several.
fn wanted(schema: &Value) -> &str {
    let is_quantity =
        || schema["description"].as_str().is_some_and(|it| it.starts_with("Quantity is"));
    match &schema["type"] {
        Value::Null if is_quantity() => "quantity",
        Value::String(name) => name,
        // The second is null.
        Value::Array(names) => names.first().and_then(Value::as_str).unwrap_or_default(),
        _ => "",
    }
}

fn in_words(type_: &str) -> String {
    match type_ {
        "object" => "a map".into(),
        "array" => "a list".into(),
        "integer" => "a whole number".into(),
        "boolean" => "true or false".into(),
        other => format!("a {other}"),
    }
}
