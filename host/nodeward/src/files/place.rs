//! Parses a file, and maps each value back to its line number and its original text.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use nodeward_policies::yaml::{self, SpannedValue};
use nodeward_runtime::text_file::MAX_BYTES;
use serde_json::Value;

/// The location of a value in a file. It is displayed as `FILE:LINE`.
#[derive(Clone, Debug)]
pub struct Place {
    part: Arc<Part>,
    /// The index of the YAML document within the part.
    document: usize,
    /// The path from the root of the document to the value.
    pub steps: Vec<Step>,
}

/// One step of a path into a document, which is a map's key or a list's index.
#[derive(Clone, Debug)]
pub enum Step {
    Field(String),
    Item(usize),
}

/// A YAML file, or one of the values in a JSON file.
#[derive(Debug)]
struct Part {
    /// The name and the text of the whole file.
    file: Arc<(String, String)>,
    bytes: Range<usize>,
    /// The documents with the positions of their values. This second, slower parse runs only when a
    /// line number or a value's original text is needed.
    written: OnceLock<Vec<SpannedValue>>,
}

/// Parses a JSON or YAML file, and returns each document with its location.
pub fn parse(name: &str, text: String) -> Result<Vec<(Place, Value)>> {
    let file = Arc::new((name.to_owned(), text));
    let part = |bytes| Arc::new(Part { file: file.clone(), bytes, written: OnceLock::new() });
    let place = |part, document| Place { part, document, steps: Vec::new() };

    // JSON is also valid YAML, but the JSON parser is far quicker, and accepts the consecutive
    // objects that `jq` prints.
    let mut stream = serde_json::Deserializer::from_str(&file.1).into_iter();
    let values = std::iter::from_fn(|| {
        let (start, value) = (stream.byte_offset(), stream.next()?);
        Some(value.map(|value| (place(part(start..stream.byte_offset()), 0), value)))
    });
    if let Ok(values) = values.collect() {
        return Ok(values);
    }
    let values = yaml::documents(&file.1, MAX_BYTES).map_err(|why| anyhow!("{name}: {why}"))?;
    let whole = part(0..file.1.len());
    Ok((0..).map(|document| place(whole.clone(), document)).zip(values).collect())
}

impl Place {
    /// Returns the location that these steps lead to from this one.
    pub fn and(&self, steps: impl IntoIterator<Item = Step>) -> Self {
        let mut place = self.clone();
        place.steps.extend(steps);
        place
    }

    /// Returns the path to this location from an enclosing object, such as `spec.taints[0]`.
    pub fn path_from(&self, object: &Self) -> String {
        let steps = self.steps[object.steps.len()..].iter().map(|step| match step {
            Step::Field(key) => format!(".{key}"),
            Step::Item(index) => format!("[{index}]"),
        });
        steps.collect::<String>().trim_start_matches('.').into()
    }

    /// Returns the original text of the scalar at this location. Parsing loses that text for
    /// numbers such as `1.10` and `0200`.
    pub fn spelling(&self) -> Option<&str> {
        self.trail().nth(self.steps.len())?.spelling(self.text())
    }

    /// Turns each number in the value at this location that was written with a leading zero, such as the
    /// PCI class `0200`, into that text.
    pub fn respell(&self, value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, it)| self.and([(&**key).into()]).respell(it))
            }
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .for_each(|(index, it)| self.and([Step::Item(index)]).respell(it)),
            Value::Number(_) => {
                let padded = self
                    .spelling()
                    .filter(|it| it.len() > 1 && it.starts_with('0') && !it.contains('.'));
                *value = padded.map_or(value.take(), Value::from);
            }
            _ => {}
        }
    }

    fn text(&self) -> &str {
        &self.part.file.1[self.part.bytes.clone()]
    }

    /// Returns the document and then each value along the path, as far as the path exists in the
    /// file.
    fn trail(&self) -> impl Iterator<Item = &SpannedValue> {
        let parse = || yaml::documents(self.text(), MAX_BYTES).unwrap_or_default();
        let mut steps = self.steps.iter();
        let document = self.part.written.get_or_init(parse).get(self.document);
        std::iter::successors(document, move |written| match steps.next()? {
            Step::Field(key) => written.field(key),
            Step::Item(index) => written.item(*index),
        })
    }
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Field(key.into())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, text) = &*self.part.file;
        let before = text[..self.part.bytes.start].matches('\n').count() as u64;
        write!(f, "{name}:{}", before + self.trail().last().map_or(1, |it| it.line))
    }
}
