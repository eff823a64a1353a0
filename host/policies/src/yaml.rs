//! Parses YAML within limits on its size, and records the line and the original text of each value.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{DeserializeOwned, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::{Options, Spanned};

/// Why a text is not the YAML that was expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum YamlError {
    #[error("its size, its aliases or its nesting go past the limit{}", .line.map(|line| format!(" at line {line}")).unwrap_or_default())]
    OverLimit { line: Option<u64> },
    /// The parser's own message.
    #[error("{0}")]
    Syntax(String),
    /// A no-break space looks like a space, and comes with text that is copied from a web page.
    #[error("{detail}; line {line} has a no-break space")]
    NoBreakSpace { detail: String, line: usize },
    #[error("a second document begins on line {line}; keep one")]
    SecondDocument { line: u64 },
    #[error("the document on line {line} and those before it must all be maps")]
    NotAllMaps { line: u64 },
    #[error("{key} is set on line {first} and on line {second}")]
    DuplicateKey { key: String, first: u64, second: u64 },
}

/// A value that remembers its place in the text.
#[derive(Debug)]
pub struct SpannedValue {
    /// The line that it begins on. For a field, that is the line of its key.
    pub line: u64,
    bytes: std::ops::Range<usize>,
    shape: Shape,
}

/// The contents of a value.
#[derive(Debug)]
enum Shape {
    Scalar(Value),
    List(Vec<SpannedValue>),
    Map(BTreeMap<String, SpannedValue>),
}

/// Returns the parser's options for a text of up to this size. Only what can be out of proportion
/// to the size has a limit of its own: the depth, and the values that aliases expand to.
pub fn options(max_bytes: usize) -> Options {
    let budget = serde_saphyr::budget! {
        enforce_alias_anchor_ratio: false,
        max_aliases: max_bytes,
        max_anchors: max_bytes,
        max_merge_keys: max_bytes,
        max_documents: max_bytes,
        max_events: max_bytes,
        max_nodes: max_bytes,
        max_total_scalar_bytes: max_bytes,
    };
    // The parser would otherwise keep comments, and refuse more than 32 lines of them in a row.
    serde_saphyr::options! { budget: budget, emit_comments: false, with_snippet: false }
}

/// Parses every document that is not empty.
pub fn documents<T: DeserializeOwned>(text: &str, max_bytes: usize) -> Result<Vec<T>, YamlError> {
    let mut options = options(max_bytes);
    // So that a zone named `no` stays a string.
    options.strict_booleans = true;
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let detail = error.to_string();
        if detail.contains("budget breached") {
            return YamlError::OverLimit { line: error.location().map(|it| it.line()) };
        }
        match text.lines().position(|line| line.contains('\u{a0}')) {
            Some(index) => YamlError::NoBreakSpace { detail, line: index + 1 },
            None => YamlError::Syntax(detail),
        }
    })
}

/// Parses the one document that is not empty, if there is one.
pub fn document<T: DeserializeOwned>(text: &str, max_bytes: usize) -> Result<Option<T>, YamlError> {
    let mut all = documents::<Spanned<T>>(text, max_bytes)?.into_iter();
    match (all.next(), all.next()) {
        (_, Some(second)) => Err(YamlError::SecondDocument { line: second.referenced.line() }),
        (first, None) => Ok(first.map(|it| it.value)),
    }
}

/// Converts YAML to JSON. Several documents are joined, provided that they are maps with no key in
/// common.
///
/// A number keeps its spelling, so that a policy that wants a string can have `1.10`. One such as
/// `0200` or `0x10de`, which JSON cannot spell, is a string.
pub fn to_json(text: &str, max_bytes: usize) -> Result<Option<String>, YamlError> {
    let mut all = documents::<SpannedValue>(text, max_bytes)?.into_iter();
    let Some(mut whole) = all.next() else { return Ok(None) };
    for next in all {
        let (Shape::Map(fields), Shape::Map(more)) = (&mut whole.shape, next.shape) else {
            return Err(YamlError::NotAllMaps { line: next.line });
        };
        for (key, value) in more {
            let line = value.line;
            if let Some(first) = fields.insert(key.clone(), value) {
                return Err(YamlError::DuplicateKey { key, first: first.line, second: line });
            }
        }
    }
    Ok(Some(whole.json(text)))
}

impl SpannedValue {
    pub fn field(&self, key: &str) -> Option<&Self> {
        match &self.shape {
            Shape::Map(fields) => fields.get(key),
            _ => None,
        }
    }

    pub fn item(&self, index: usize) -> Option<&Self> {
        match &self.shape {
            Shape::List(items) => items.get(index),
            _ => None,
        }
    }

    /// Returns a scalar as it is spelled in the text that it was read from.
    pub fn spelling<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.get(self.bytes.clone()).filter(|it| !it.is_empty())
    }

    fn json(&self, text: &str) -> String {
        let join = |parts: Vec<String>| parts.join(",");
        match (&self.shape, self.spelling(text)) {
            (Shape::Scalar(Value::Number(_)), Some(it))
                if it.parse::<serde_json::Number>().is_ok() =>
            {
                it.into()
            }
            (Shape::Scalar(Value::Number(_)), Some(it))
                if it.starts_with('0') && !it.contains('.') =>
            {
                Value::from(it).to_string()
            }
            (Shape::Scalar(value), _) => value.to_string(),
            (Shape::List(items), _) => {
                format!("[{}]", join(items.iter().map(|it| it.json(text)).collect()))
            }
            (Shape::Map(fields), _) => {
                let field = |(key, it): (&String, &Self)| {
                    format!("{}:{}", Value::from(&**key), it.json(text))
                };
                format!("{{{}}}", join(fields.iter().map(field).collect()))
            }
        }
    }
}

impl<'de> Deserialize<'de> for SpannedValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, referenced, defined, .. } =
            Spanned::<Shape>::deserialize(deserializer)?;
        let [start, length] = [defined.span().byte_offset(), defined.span().byte_len()]
            .map(|it| it.unwrap_or(0) as usize);
        Ok(Self { line: referenced.line(), bytes: start..start + length, shape: value })
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ShapeVisitor)
    }
}

/// Builds a [`Shape`] from whatever the parser finds.
struct ShapeVisitor;

macro_rules! scalars {
    ($($visit:ident: $type:ty,)*) => {$(
        fn $visit<E: serde::de::Error>(self, value: $type) -> Result<Shape, E> {
            Value::deserialize(value.into_deserializer()).map(Shape::Scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for ShapeVisitor {
    type Value = Shape;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    scalars! { visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str, }

    fn visit_unit<E>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Shape, E> {
        Ok(Shape::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Shape, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Shape::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Shape, A::Error> {
        let mut fields = BTreeMap::new();
        while let Some((key, value)) = entries.next_entry::<Spanned<String>, SpannedValue>()? {
            fields.insert(key.value, SpannedValue { line: key.referenced.line(), ..value });
        }
        Ok(Shape::Map(fields))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_keep_their_meaning_as_json() {
        for (yaml, json) in [
            ("b: [1.10, 10e0, 7, 1_000, .5]\na: no", r#"{"a":"no","b":[1.10,10e0,7,1000,0.5]}"#),
            (
                "é: &x 0200\nids: [0x10de, *x, 0, ~, true]",
                r#"{"ids":["0x10de","0200",0,null,true],"é":"0200"}"#,
            ),
            ("---\n# none\n---\na: 1\r\n---\r\n7: !!float 2\r\n---\n", r#"{"7":2,"a":1}"#),
            ("\u{feff}{\"a\": 1.50}", r#"{"a":1.50}"#),
        ] {
            assert_eq!(to_json(yaml, 1000), Ok(Some(json.into())));
        }
        assert!(to_json(&format!("a: &a 1\nb: [{}]", "*a, ".repeat(200)), 1000).is_ok());
        assert_eq!(to_json("# nothing\n---\n", 1000), Ok(None));
        assert_eq!(
            to_json("a: 1\n---\na: 2", 1000).unwrap_err().to_string(),
            "a is set on line 1 and on line 3"
        );
    }
}
