//! Kubernetes objects from a user's files.

mod object;
mod text;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

pub use text::{manifests_in, read_one as read_text};

/// One object, as the API server would have sent it.
#[derive(Debug)]
pub struct Document {
    pub kind: String,
    pub api_version: String,
    /// Whether the host reads this kind. A policy may read others.
    pub is_known: bool,
    pub namespace: String,
    pub name: String,
    pub json: String,
    /// The file, and the line on which the object or its list begins.
    origin: String,
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}: {} {}", self.origin, self.kind, self.name).trim_end())
    }
}

pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for path in paths {
        for (file, text) in text::read(path).with_context(|| path.display().to_string())? {
            documents.extend(from_text(&file, &text)?);
        }
    }

    // Most likely an export that failed, which must not pass for a cluster with nothing in it.
    ensure!(paths.is_empty() || !documents.is_empty(), "there is no object in what was given");

    let mut seen = HashMap::new();
    for document in documents.iter().filter(|document| document.is_known) {
        if let Some(first) =
            seen.insert((&document.kind, &document.namespace, &document.name), document)
            && first.json != document.json
        {
            bail!("{document} differs from the one at {}; keep one of them", first.origin);
        }
    }
    Ok(documents)
}

pub fn from_text(file: &str, text: &str) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for (line, value) in parse(text).with_context(|| file.to_owned())? {
        let origin = format!("{file}:{line}");
        object::collect(value, &origin, &mut documents).context(origin)?;
    }
    Ok(documents)
}

/// Each document, with the line on which it begins.
fn parse(text: &str) -> Result<Vec<(u64, Value)>> {
    // JSON is YAML too, but this is far quicker, and takes the objects that `jq` prints in a row.
    if let Ok(values) =
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>()
    {
        return Ok(values.into_iter().map(|value| (1, value)).collect());
    }
    // The default budget is too small for a dump of a fleet. The limits on aliases and depth stay.
    let budget = serde_saphyr::budget! {
        max_documents: text::MAX_BYTES,
        max_events: text::MAX_BYTES,
        max_nodes: text::MAX_BYTES,
        max_total_scalar_bytes: text::MAX_BYTES,
    };
    let options =
        serde_saphyr::options! { budget: budget, strict_booleans: true, with_snippet: false };
    let documents: Vec<serde_saphyr::Spanned<Value>> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
            match error.to_string() {
                detail if detail.contains("budget breached") => {
                    anyhow!("its aliases or its nesting go past the limit ({detail})")
                }
                detail => anyhow!(detail),
            }
        })?;
    Ok(documents.into_iter().map(|document| (document.referenced.line(), document.value)).collect())
}
