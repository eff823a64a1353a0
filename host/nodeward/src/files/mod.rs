//! Reads Kubernetes objects from a user's files, and checks them against their schemas.

mod object;
mod place;
mod schema;
mod text;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use nodeward_output as output;
use nodeward_policies::yaml;
use nodeward_runtime::source::Document;
use object::Collector;
use serde_json::Value;
pub use text::manifests_in;

/// Reads the objects in these files and folders, and prints any warnings. Two differing copies of
/// one object are an error.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>> {
    let mut collector = Collector::default();
    let mut empty = Vec::new();
    for path in paths {
        for (file, text) in text::read(path).with_context(|| path.display().to_string())? {
            let before = collector.documents.len();
            collector.add_file(&file, text)?;
            empty.extend((collector.documents.len() == before).then_some(file));
        }
    }
    let Collector { documents, remarks, .. } = collector;
    remarks.lines().for_each(|line| output::warn(&line));

    // Empty input most likely comes from a failed export, and must not be mistaken for an empty
    // cluster.
    ensure!(paths.is_empty() || !documents.is_empty(), "there is no object in what was given");
    empty.iter().for_each(|file| output::warn(&format!("there is no object in {file}")));

    let mut seen = HashMap::new();
    for document in documents.iter().filter(|document| document.is_known) {
        if let Some(first) = seen.insert(
            (&document.api_version, &document.kind, &document.namespace, &document.name),
            document,
        ) && first.json != document.json
        {
            bail!("{document} differs from the one at {}; keep one of them", first.place);
        }
    }
    Ok(documents)
}

/// Reads the objects in a text, and prints no warnings. `file` names the text in errors.
pub fn from_text(file: &str, text: &str) -> Result<Vec<Document>> {
    let mut collector = Collector::default();
    collector.add_file(file, text.into())?;
    Ok(collector.documents)
}

/// Parses a program's configuration file. A number such as `0200` keeps its spelling, as a string.
pub fn settings(text: &str) -> Result<Value> {
    /// The most that a ConfigMap holds.
    const MAX_BYTES: usize = 1 << 20;
    ensure!(text.len() <= MAX_BYTES, "it is larger than the limit of 1 MiB");
    Ok(yaml::to_json(text, MAX_BYTES)?
        .map(|json| serde_json::from_str(&json))
        .transpose()?
        .unwrap_or_default())
}

/// Returns every YAML or JSON document in these files and folders, whether or not it is a Kubernetes
/// object. A list gives its items.
pub fn values(paths: &[PathBuf]) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    for path in paths {
        for (file, text) in text::read(path).with_context(|| path.display().to_string())? {
            for (place, mut value) in place::parse(&file, text)? {
                place.respell(&mut value);
                let items = match value.get_mut("items").map(Value::take) {
                    Some(Value::Array(items)) => items,
                    _ => vec![value],
                };
                values.extend(items.into_iter().filter(Value::is_object));
            }
        }
    }
    Ok(values)
}
