//! Checks an object against its kind's schema, so that each typo gets an error or a warning.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use nodeward_model::text::joined;
use nodeward_runtime::source::Document;
use serde_json::{Map, Value};

use super::place::{Place, Step};

/// The warnings about the files, by topic. Each topic is reported once, with its first location and
/// a count.
#[derive(Default)]
pub struct Remarks(BTreeMap<String, (String, usize)>);

/// Walks one object and its schema together, converting values where that is safe and reporting the
/// rest.
pub struct SchemaChecker<'a> {
    pub document: &'a Document,
    /// Where the document begins.
    pub root: &'a Place,
    /// Whether an unknown field in the spec is an error. Otherwise it is a warning, because the
    /// field may come from a later Kubernetes.
    pub has_closed_spec: bool,
    pub remarks: &'a mut Remarks,
    /// The location of the value that is being checked.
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

impl SchemaChecker<'_> {
    /// Checks a value against its schema. Null fields are dropped, and a number or a boolean is
    /// converted where a string is expected.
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
            // kubectl follows YAML 1.1, in which these words are booleans.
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
        let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true;
        for key in fields.keys().filter(|key| !is_open && !known.contains_key(*key)) {
            self.place.steps.push((&**key).into());
            self.judge_unknown(key, fields, known)?;
            self.place.steps.pop();
        }
        // A run's selector is blank if its last label is commented out, and would then select every
        // node.
        if self.document.kind == "MaintenanceRun"
            && known.contains_key("matchLabels")
            && !fields.is_empty()
            && fields.values().all(Value::is_null)
        {
            return Err(self.error(format_args!("it is blank; to select every node, write {{}}")));
        }
        fields.retain(|_, value| !value.is_null());
        let mut pairs =
            fields.iter_mut().filter_map(|(key, value)| Some((key, value, known.get(key)?)));
        pairs.try_for_each(|(key, value, schema)| self.fit_within((&**key).into(), value, schema))
    }

    /// Reports an unknown field. The field is an error if it looks like a typo, is at the top level
    /// or is in a closed spec, and is otherwise a warning.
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

    /// Records a warning at the current location, or only counts it if the topic already has one.
    pub fn remark(&mut self, topic: String, text: std::fmt::Arguments) {
        match self.remarks.0.get_mut(&topic) {
            Some((_, count)) => *count += 1,
            None => _ = self.remarks.0.insert(topic, (self.error(text).to_string(), 1)),
        }
    }
}

/// Returns the type that the schema expects, or an empty string if it accepts several.
fn wanted(schema: &Value) -> &str {
    let is_quantity =
        || schema["description"].as_str().is_some_and(|it| it.starts_with("Quantity is"));
    match &schema["type"] {
        Value::Null if is_quantity() => "quantity",
        Value::String(name) => name,
        // A list of types is a nullable type, whose second entry is "null".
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
