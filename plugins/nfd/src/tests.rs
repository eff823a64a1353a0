//! Rules and nodes go in as YAML, and the answer comes out as lines of text.

mod explaining;
mod failures;
mod groups;
mod keys;
mod limits;
mod matching;
mod operators;
mod templates;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::decision::{Decision, Entry};
use crate::engine::Engine;
use crate::features::{Features, Kinds, Pairs};
use crate::keys::BareKeys;

const NODE: &str = r#"
flags:
  cpu.cpuid: [AVX, AVX2, SSE4]
  mixed.kinds: [both, flag]
  empty.flags: []
attributes:
  cpu.model: {id: "143", vendor: Intel, sgx.epc: "4096", at: "@cpu.model.id"}
  kernel.version: {full: 6.5.0-14-generic, major: "6"}
  mixed.kinds: {both: "1", attribute: "2"}
  Upper.Case: {a: b}
instances:
  pci.device:
  - {class: "0300", vendor: 10de, vfs: "8"}
  - {class: "0200", vendor: 15b3}
  - {class: "0200", vendor: "8086", vfs: many}
  mixed.kinds: [{instance: "3"}]
  empty.instances: []
"#;

type Strings = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fake {
    flags: BTreeMap<String, Vec<String>>,
    attributes: BTreeMap<String, Strings>,
    instances: BTreeMap<String, Vec<Strings>>,
    labels: Vec<Strings>,
}

impl Fake {
    /// The usual node, with the `spec.labels` of each of its objects.
    fn requesting(labels: &str) -> Self {
        Self { labels: yaml(labels), ..yaml(NODE) }
    }

    fn usual() -> Self {
        Self::requesting("[{}]")
    }
}

impl Features for Fake {
    fn kinds(&self, feature: &str) -> Kinds {
        Kinds {
            flags: self.flags.contains_key(feature),
            attributes: self.attributes.contains_key(feature),
            instances: self.instances.contains_key(feature),
        }
    }

    fn has_flag(&self, feature: &str, name: &str) -> bool {
        self.flag_names(feature).iter().any(|flag| flag == name)
    }

    fn flag_names(&self, feature: &str) -> Vec<String> {
        self.flags.get(feature).cloned().unwrap_or_default()
    }

    fn attribute(&self, feature: &str, name: &str) -> Option<String> {
        self.attributes.get(feature)?.get(name).cloned()
    }

    fn attributes(&self, feature: &str) -> Pairs {
        self.attributes.get(feature).map(pairs).unwrap_or_default()
    }

    fn instance_count(&self, feature: &str) -> u32 {
        self.instances.get(feature).map_or(0, |instances| instances.len() as u32)
    }

    fn instance_attribute(&self, feature: &str, index: u32, name: &str) -> Option<String> {
        self.instances[feature][index as usize].get(name).cloned()
    }

    fn instance_attributes(&self, feature: &str, index: u32) -> Pairs {
        pairs(&self.instances[feature][index as usize])
    }

    fn requested_labels(&self) -> Vec<Pairs> {
        self.labels.iter().map(pairs).collect()
    }
}

fn pairs(map: &Strings) -> Pairs {
    map.clone().into_iter().collect()
}

fn yaml<T: serde::de::DeserializeOwned>(text: &str) -> T {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error} in {text}"))
}

/// One object for each list of rules. They are named `a`, `b` and so on.
fn objects(field: &str, lists: &[Value]) -> Vec<String> {
    let object = |(name, rules)| json!({"metadata": {"name": name}, "spec": {field: rules}});
    ('a'..).zip(lists).map(object).map(|object: Value| object.to_string()).collect()
}

fn engine(rules: Value) -> Engine {
    Engine::new(BareKeys::Kept, &objects("rules", &[rules]), &[])
}

/// One line for each entry, after the source that it is cited under.
fn lines(decision: &Decision) -> Vec<String> {
    let describe = |entry: &Entry| match entry {
        Entry::Set { key, value, reason } if reason.is_empty() => format!("{key}={value}"),
        Entry::Set { key, value, reason } => format!("{key}={value} ({reason})"),
        Entry::JoinGroup { .. } => "joins".into(),
        Entry::PartialKey { key, reason } => format!("holds {key}: {reason}"),
        Entry::PartialSource { reason } => format!("partial: {reason}"),
        Entry::PartialAll { reason } => format!("holds everything: {reason}"),
        Entry::Warning { reason, message } => format!("{reason}: {message}"),
        Entry::Note(message) => format!("note: {message}"),
    };
    let lines = decision.cited().flat_map(|section| {
        let source = section.source.name.trim_start_matches("rule ");
        section.entries.iter().map(move |entry| format!("{source}: {}", describe(entry)))
    });
    lines.collect()
}

/// The answer to these rules for the usual node, with keys as written.
fn answer(rules: &str) -> Vec<String> {
    lines(&engine(yaml(rules)).decide(&Fake::usual(), false))
}

/// Whether a rule with these matchers matches, or why it fails.
fn matches(mut rule: Value, node: &Fake) -> Result<bool, String> {
    rule["name"] = "r".into();
    rule["labels"] = json!({"hit": "yes"});
    let lines = lines(&engine(json!([rule])).decide(node, false));
    match lines.iter().find_map(|line| line.strip_prefix("r: RuleFailed: ")) {
        Some(cause) => Err(cause.into()),
        None => Ok(lines.contains(&"r: label hit=yes".into())),
    }
}

/// The labels that a template yields for these terms, or why it fails.
fn expand_on(node: &Fake, terms: &str, template: &str) -> Result<Vec<String>, String> {
    let terms: Value = yaml(terms);
    let rules = json!([{"name": "r", "labelsTemplate": template, "matchFeatures": terms}]);
    let read = |line: String| match line.strip_prefix("r: label ") {
        Some(label) => Ok(label.into()),
        None => Err(line.trim_start_matches("r: RuleFailed: labelsTemplate: ").into()),
    };
    lines(&engine(rules).decide(node, false)).into_iter().map(read).collect()
}

/// The labels that a template yields for the usual node's PCI devices, or why it fails.
fn expand(template: &str) -> Result<Vec<String>, String> {
    expand_on(&Fake::usual(), "[{feature: pci.device, matchExpressions: {}}]", template)
}

/// The columns of each row of a table, without blank lines and comments.
fn rows<const N: usize>(table: &str) -> impl Iterator<Item = [&str; N]> {
    let rows = table.lines().map(str::trim).filter(|row| !row.is_empty() && !row.starts_with('#'));
    rows.map(|row| row.split("=>").map(str::trim).collect::<Vec<_>>().try_into().expect(row))
}
