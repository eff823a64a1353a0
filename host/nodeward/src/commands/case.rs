//! A policy's test case, which is a YAML file of Kubernetes objects plus a `Case` document and an
//! `Expected` document.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use nodeward_jobs::Job;
use nodeward_policies::ReadSpec;
use nodeward_runtime::source::Document;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::jobs::for_each_job;

/// The inputs of a test case other than its Kubernetes objects. Every field is optional.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    /// The policy's name, which overrides the project's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// The one node or pool to ask about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub only: Option<String>,
    /// The time at which the policy is asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub now: Option<Timestamp>,
    /// The namespace of the controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The policy's settings, which override the project's `settings.yaml`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Value>,
    /// The objects that the policy asks to read, which override the project's `reads.yaml`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reads: Option<Vec<ReadSpec>>,
    /// The flags of each job, keyed by [`Job::CASE_FIELD`].
    #[serde(skip)]
    pub flags: Fields,
}

/// The answers that a test case expects, as lines of text for each node or pool.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    pub answers: BTreeMap<String, Vec<String>>,
}

/// The top-level fields of a YAML document.
type Fields = Map<String, Value>;

const CASE: &str = "Case";
const EXPECTED: &str = "Expected";

impl Case {
    /// Parses the `Case` document among these documents, or returns the defaults if there is none.
    pub fn among(documents: &[Document]) -> Result<Self> {
        let Some((document, mut fields)) = one(documents, CASE)? else {
            return Ok(Self::default());
        };
        let mut flags = Map::new();
        for_each_job!(J => if let Some((field, value)) = fields.remove_entry(J::CASE_FIELD) {
            parse::<Option<<J as Job>::Flags>>(&value).with_context(|| format!("{document}: {field}"))?;
            flags.insert(field, value);
        });
        Ok(Self { flags, ..parse(&fields.into()).with_context(|| document.to_string())? })
    }

    pub fn flags<J: Job>(&self) -> Option<J::Flags> {
        parse(self.flags.get(J::CASE_FIELD)?).ok()
    }

    pub fn set_flags<J: Job>(&mut self, flags: &J::Flags) {
        let flags = json!(flags);
        if flags != json!({}) {
            self.flags.insert(J::CASE_FIELD.into(), flags);
        }
    }

    /// Returns whether the document is a `Case` or an `Expected`, and not a Kubernetes object.
    pub fn is_part(document: &Document) -> bool {
        [CASE, EXPECTED].contains(&&*document.kind) && document.api_version.is_empty()
    }

    pub fn to_yaml(&self) -> Result<String> {
        let flags = if self.flags.is_empty() {
            String::new()
        } else {
            serde_saphyr::to_string(&self.flags)?
        };
        Ok(format!("kind: {CASE}\n{}{flags}", serde_saphyr::to_string(self)?))
    }
}

impl Expected {
    /// Parses the `Expected` document among these documents, if there is one.
    pub fn among(documents: &[Document]) -> Result<Option<Self>> {
        let Some((document, fields)) = one(documents, EXPECTED)? else { return Ok(None) };
        parse(&fields.into()).with_context(|| document.to_string())
    }

    /// Formats the answers as YAML without folding long lines, so that a diff is easy to read.
    pub fn to_yaml(&self) -> String {
        let mut yaml = format!(
            "kind: {EXPECTED}\nanswers:{}\n",
            if self.answers.is_empty() { " {}" } else { "" }
        );
        for (subject, lines) in &self.answers {
            yaml +=
                &format!("  {}:{}\n", scalar(subject), if lines.is_empty() { " []" } else { "" });
            yaml.extend(lines.iter().map(|line| format!("    - {}\n", scalar(line))));
        }
        yaml
    }

    /// Returns a case's text with its `Expected` document replaced by this one. The other documents
    /// stay as they were written.
    pub fn written_into(&self, case: &str) -> String {
        let mut documents = vec![String::new()];
        for line in case.split_inclusive('\n') {
            if line.starts_with("---") {
                documents.push(String::new());
            }
            documents.last_mut().into_iter().for_each(|document| document.push_str(line));
        }
        let is_expected = |text: &str| {
            crate::files::from_text("", text)
                .is_ok_and(|all| !all.is_empty() && all.iter().all(|it| it.kind == EXPECTED))
        };
        let rest: String = documents.into_iter().filter(|text| !is_expected(text)).collect();
        let ours = format!("\n---\n{}", self.to_yaml());
        let ours = if case.contains("\r\n") { ours.replace('\n', "\r\n") } else { ours };
        format!("{}{ours}", rest.trim_end())
    }
}

/// Formats a string as a YAML scalar, which is quoted unless it is certain to be read back
/// unchanged.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| c.is_ascii_graphic() || c == ' ')
        && text.contains(' ')
        && !(text.contains(": ") || text.contains(" #") || text.ends_with([':', ' ']));
    if is_plain { text.into() } else { Value::from(text).to_string() }
}

/// Returns the only document of this kind, if there is one, with its fields other than `kind`.
fn one<'a>(documents: &'a [Document], kind: &str) -> Result<Option<(&'a Document, Fields)>> {
    let mut found =
        documents.iter().filter(|document| document.kind == kind && Case::is_part(document));
    let Some(document) = found.next() else { return Ok(None) };
    if let Some(second) = found.next() {
        bail!("{second}: a case has only one, and there is another at {document}");
    }
    let mut fields: Fields = serde_json::from_str(&document.json)?;
    fields.remove("kind");
    Ok(Some((document, fields)))
}

fn parse<T: DeserializeOwned>(value: &Value) -> Result<T> {
    Ok(serde_path_to_error::deserialize(value)?)
}
