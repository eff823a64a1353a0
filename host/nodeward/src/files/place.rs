//! Parses a file, and finds the way back from a value to its line and its spelling.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use nodeward_policies::yaml::{self, SpannedValue};
use nodeward_runtime::text_file::MAX_BYTES;
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Place {
    part: Arc<Part>,
    document: usize,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Field(String),
    Item(usize),
}

/// A YAML file, or one of the values in a JSON file.
#[derive(Debug)]
struct Part {
    file: Arc<(String, String)>,
    bytes: Range<usize>,
    /// A second, slower parse. A dump that has no mistake never needs it.
    written: OnceLock<Vec<SpannedValue>>,
}

/// Each document, and where it is.
pub fn parse(name: &str, text: String) -> Result<Vec<(Place, Value)>> {
    let file = Arc::new((name.to_owned(), text));
    let part = |bytes| Arc::new(Part { file: file.clone(), bytes, written: OnceLock::new() });
    let place = |part, document| Place { part, document, steps: Vec::new() };

    // JSON is YAML too, but this is far quicker, and takes the objects that `jq` prints in a row.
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
    pub fn and(&self, steps: impl IntoIterator<Item = Step>) -> Self {
        let mut place = self.clone();
        place.steps.extend(steps);
        place
    }

    /// The way here from an object that is around it, such as `spec.taints[0]`.
    pub fn path_from(&self, object: &Self) -> String {
        let steps = self.steps[object.steps.len()..].iter().map(|step| match step {
            Step::Field(key) => format!(".{key}"),
            Step::Item(index) => format!("[{index}]"),
        });
        steps.collect::<String>().trim_start_matches('.').into()
    }

    /// Of the scalar that is here: `1.10` and `0200` are not what their values would print as.
    pub fn spelling(&self) -> Option<&str> {
        self.trail().nth(self.steps.len())?.spelling(self.text())
    }

    fn text(&self) -> &str {
        &self.part.file.1[self.part.bytes.clone()]
    }

    /// The document, and then each value on the way here, as far as they were written.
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
