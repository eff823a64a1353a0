//! Merges the outputs of all sources: it decides which source wins each key, resolves `@`
//! references, and holds the keys of failed rules.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::backrefs;
use crate::decision::{Entry, KeyQuota, QuotaExceeded, Section, Source};
use crate::keys::{DesiredKey, Key, Kind};
use crate::node::Node;
use crate::text::{Excerpt, Text, excerpt};

const MAX_REPORTED_CONFLICTS: usize = 512;

/// The reason why a value such as `@cpu.model.id` could not be resolved.
#[derive(Debug, thiserror::Error)]
enum ReferenceError {
    #[error("it is not of the form @domain.feature.element")]
    Malformed,
    #[error("the node has no attribute feature \"{0}\"")]
    NoFeature(Excerpt),
    #[error("the feature has no attribute \"{0}\"")]
    NoAttribute(Excerpt),
    #[error(transparent)]
    Quota(#[from] QuotaExceeded),
}

/// The result of one source for one node, before it is merged with the others.
pub struct SourceOutput<'r> {
    pub source: &'r Source,
    pub status: SourceStatus,
    /// The keys that the source wants. For a failed rule, these are the keys that it lists outside
    /// its templates.
    pub desired_keys: Vec<DesiredKey>,
    pub entries: Vec<Entry>,
}

/// How far a source's output can be trusted. Unless it succeeded, the host keeps the keys that it
/// set earlier.
#[derive(Clone, Copy, PartialEq)]
pub enum SourceStatus {
    Succeeded,
    /// The source may have depended on a rule that failed.
    Uncertain,
    Failed,
}

/// The position of one desired key among the outputs of all sources.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    source: usize,
    key: usize,
}

/// A key that is desired twice. The later source wins, as in nfd-master.
struct Override {
    key: Key,
    loser: Position,
    winning_source: usize,
}

/// The state that merging needs: the node, to resolve references, and the quota that their values
/// count against.
pub struct Merger<'a> {
    pub node: &'a Node<'a>,
    pub quota: &'a mut KeyQuota,
    pub is_explaining: bool,
}

impl Merger<'_> {
    /// Returns one section for each output. Where two want the same key, the later one wins.
    pub fn merge<'r>(&mut self, mut outputs: Vec<SourceOutput<'r>>) -> Vec<Section<'r>> {
        hold_keys_of_failed(&mut outputs);
        let mut losers = BTreeSet::new();
        let mut reported = 0;
        for Override { key, loser, winning_source } in overrides(&outputs) {
            losers.insert(loser);
            let is_conflict = outputs[loser.source].source.object.is_some();
            reported += usize::from(is_conflict);
            if reported <= MAX_REPORTED_CONFLICTS {
                self.report_override(&key, loser.source, winning_source, &mut outputs);
            }
        }

        let to_section = |(at, mut output): (usize, SourceOutput<'r>)| {
            for (index, desired) in std::mem::take(&mut output.desired_keys).into_iter().enumerate()
            {
                if !losers.contains(&Position { source: at, key: index }) {
                    self.emit(desired, &mut output);
                }
            }
            let reason = match output.status {
                SourceStatus::Succeeded => None,
                SourceStatus::Uncertain => Some("it refers to a rule that failed"),
                SourceStatus::Failed => Some("it failed"),
            };
            if let Some(reason) = reason {
                output.entries.push(Entry::PartialSource { reason });
            }
            Section { source: output.source, entries: output.entries }
        };
        outputs.into_iter().enumerate().map(to_section).collect()
    }

    fn report_override(
        &self,
        key: &Key,
        loser: usize,
        winner: usize,
        outputs: &mut [SourceOutput],
    ) {
        let conflict = |message: String| Entry::warning("KeyConflict", &message);
        if loser == winner {
            return outputs[loser].entries.push(conflict(format!("it sets {key} more than once")));
        }
        let (earlier, later) = (outputs[loser].source, outputs[winner].source);
        // Overriding `spec.labels` is what rules are for.
        if earlier.object.is_some() {
            outputs[loser]
                .entries
                .push(conflict(format!("{key} is also set by the later {later}")));
            let message = format!("{key} is also set by the earlier {earlier}");
            outputs[winner].entries.push(conflict(message));
        }
        if self.is_explaining {
            outputs[loser].entries.push(Entry::note(&format!("{key} lost to {later}")));
        }
    }

    fn emit(&mut self, DesiredKey { key, value, reason }: DesiredKey, output: &mut SourceOutput) {
        let may_refer = matches!(key.kind, Kind::Label | Kind::Resource);
        let Some(path) = value.strip_prefix('@').filter(|_| may_refer) else {
            let reason = if self.is_explaining { reason } else { "" };
            return output.entries.push(Entry::Set { key, value, reason: reason.into() });
        };
        match self.resolve(path, &mut output.status) {
            Ok(resolved) => {
                let reason = if self.is_explaining {
                    format!("from {}", excerpt(&value)).into()
                } else {
                    "".into()
                };
                output.entries.push(Entry::Set { key, value: resolved, reason });
            }
            Err(cause) => output.entries.extend([
                Entry::warning("ReferenceFailed", &format!("{key}: {}: {cause}", excerpt(&value))),
                Entry::PartialKey { key: key.name, reason: "its reference failed" },
            ]),
        }
    }

    /// Reads the attribute `domain.feature.element`, whose last part may hold dots.
    fn resolve(&mut self, path: &str, status: &mut SourceStatus) -> Result<Text, ReferenceError> {
        let Some((dot, _)) = path.match_indices('.').nth(1) else {
            return Err(ReferenceError::Malformed);
        };
        let (feature, element) = (&path[..dot], &path[dot + 1..]);
        if feature == backrefs::FEATURE && !self.node.backrefs.is_value_certain(element) {
            *status = SourceStatus::Uncertain;
        }
        let value = self.node.attribute(feature, element).ok_or_else(|| {
            if self.node.kinds(feature).attributes {
                ReferenceError::NoAttribute(Excerpt::of(element))
            } else {
                ReferenceError::NoFeature(Excerpt::of(feature))
            }
        })?;
        self.quota.take(0, value.len())?;
        Ok(value)
    }
}

/// Holds each key that a failed rule wants, except where a later rule that succeeded would override
/// it anyway.
fn hold_keys_of_failed(outputs: &mut [SourceOutput]) {
    let Some(first) = outputs.iter().position(|it| it.status == SourceStatus::Failed) else {
        return;
    };
    let mut overridden = HashSet::new();
    for SourceOutput { status, desired_keys, entries, .. } in outputs[first..].iter_mut().rev() {
        match status {
            SourceStatus::Succeeded => {
                overridden.extend(desired_keys.iter().map(|desired| desired.key.clone()))
            }
            SourceStatus::Uncertain => {}
            SourceStatus::Failed => {
                let open =
                    desired_keys.drain(..).filter(|desired| !overridden.contains(&desired.key));
                let hold = |desired: DesiredKey| Entry::PartialKey {
                    key: desired.key.name,
                    reason: "it failed",
                };
                entries.extend(open.map(hold));
            }
        }
    }
}

/// Returns each desired key that is overridden, with the next source that wants it.
fn overrides(outputs: &[SourceOutput]) -> Vec<Override> {
    // Keys share long prefixes, which a tree would compare over and over.
    let mut holders = HashMap::with_capacity(outputs.iter().map(|it| it.desired_keys.len()).sum());
    let mut overrides = Vec::new();
    for (at, output) in outputs.iter().enumerate() {
        for (index, DesiredKey { key, .. }) in output.desired_keys.iter().enumerate() {
            if let Some(loser) = holders.insert(key, Position { source: at, key: index }) {
                overrides.push(Override { key: key.clone(), loser, winning_source: at });
            }
        }
    }
    overrides
}
