//! The engine's answer for one node, kept within the size that the host accepts.

use std::borrow::Cow;
use std::error::Error;
use std::fmt;

use crate::keys::Key;
use crate::text::{Text, clip};

/// The limit on an answer's size. It is well within the host's, which refuses a larger answer as a
/// whole.
const MAX_ITEMS: usize = 4_096;
const MAX_BYTES: usize = 1 << 20;

/// The part of the answer that keys may fill. The rest is left for warnings.
const KEY_QUOTA_ITEMS: usize = 3_584;
const KEY_QUOTA_BYTES: usize = 768 << 10;

const MAX_MESSAGE_BYTES: usize = 1_024;

/// The number of warnings that remain when an answer that is too large is trimmed.
const KEPT_WARNINGS: usize = 128;

const RULE_FAILED: &str = "RuleFailed";

/// The kind of object that holds a rule: NodeFeatureRule or NodeFeatureGroup.
#[derive(Clone, Copy, PartialEq)]
pub enum ObjectKind {
    Rules,
    Groups,
}

impl ObjectKind {
    /// Returns the name of this kind's entry in the policy's `reads.yaml`.
    pub fn read_name(self) -> &'static str {
        match self {
            Self::Rules => "rules",
            Self::Groups => "groups",
        }
    }
}

/// The origin of some keys: a rule, or the `spec.labels` of the node's NodeFeatures. The answer
/// cites it, so that the host can send Events to its object and hold its keys.
pub struct Source {
    pub name: String,
    pub object: Option<SourceObject>,
}

/// The object that holds a rule. The host knows it by its kind and index, and messages by its name.
#[derive(Clone)]
pub struct SourceObject {
    pub kind: ObjectKind,
    pub index: u32,
    pub name: Text,
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)?;
        match &self.object {
            Some(SourceObject { kind: ObjectKind::Rules, name, .. }) => {
                write!(out, " of NodeFeatureRule {name}")
            }
            Some(SourceObject { name, .. }) => write!(out, " of NodeFeatureGroup {name}"),
            None => Ok(()),
        }
    }
}

/// One call to make on the host's `Answer`. Calls are collected first, so that an answer that is
/// too large can be trimmed.
pub enum Entry {
    Set {
        key: Key,
        value: Text,
        reason: Cow<'static, str>,
    },
    /// Puts the node in the source's object.
    JoinGroup {
        reason: &'static str,
    },
    PartialKey {
        key: Text,
        reason: &'static str,
    },
    PartialSource {
        reason: &'static str,
    },
    PartialAll {
        reason: &'static str,
    },
    Warning {
        reason: &'static str,
        message: String,
    },
    Note(String),
}

impl Entry {
    /// Returns the warning for a rule that failed.
    pub fn failure(cause: &dyn Error) -> Self {
        Self::warning(RULE_FAILED, &cause.to_string())
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Warning { reason: RULE_FAILED, .. })
    }

    pub fn warning(reason: &'static str, message: &str) -> Self {
        Self::Warning { reason, message: clip(message, MAX_MESSAGE_BYTES).into() }
    }

    pub fn note(message: &str) -> Self {
        Self::Note(clip(message, MAX_MESSAGE_BYTES).into())
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Set { key, value, reason } => key.name.len() + value.len() + reason.len(),
            Self::PartialKey { key, reason } => key.len() + reason.len(),
            Self::JoinGroup { reason }
            | Self::PartialSource { reason }
            | Self::PartialAll { reason } => reason.len(),
            Self::Warning { reason, message } => reason.len() + message.len(),
            Self::Note(message) => message.len(),
        }
    }
}

/// The entries of an answer that belong to one source.
pub struct Section<'r> {
    pub source: &'r Source,
    pub entries: Vec<Entry>,
}

/// The whole answer for one node, with a section for each source, in order.
pub struct Decision<'r>(Vec<Section<'r>>);

impl<'r> Decision<'r> {
    /// Takes a section for every source. If they are too large, it drops the least important
    /// entries first.
    pub fn new(sections: Vec<Section<'r>>) -> Self {
        let mut decision = Self(sections);
        for trim in [Self::drop_explanations, Self::drop_later_warnings, Self::hold_everything] {
            if decision.fits() {
                break;
            }
            trim(&mut decision);
        }
        decision
    }

    /// Returns the sections to send to the host.
    pub fn cited(&self) -> impl Iterator<Item = &Section<'r>> {
        // If any source is partial, the host holds each key that it cannot trace to another cited
        // source. So all sources that can set keys are then cited, even those with no entries.
        let cites_all = self.entries().any(|entry| matches!(entry, Entry::PartialSource { .. }));
        self.0.iter().filter(move |Section { source, entries }| {
            let sets_keys = source.object.as_ref().is_none_or(|it| it.kind == ObjectKind::Rules);
            !entries.is_empty() || (cites_all && sets_keys)
        })
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().flat_map(|section| &section.entries)
    }

    fn fits(&self) -> bool {
        let cites = self.cited().map(|section| section.source.name.len());
        let sizes = cites.chain(self.entries().map(Entry::bytes));
        let (items, bytes) = sizes.fold((0, 0), |(items, bytes), size| (items + 1, bytes + size));
        items <= MAX_ITEMS && bytes <= MAX_BYTES
    }

    fn retain(&mut self, mut keep: impl FnMut(&mut Entry) -> bool) {
        self.0.iter_mut().for_each(|section| section.entries.retain_mut(&mut keep));
    }

    fn drop_explanations(&mut self) {
        self.retain(|entry| {
            match entry {
                Entry::Set { reason, .. } => *reason = "".into(),
                Entry::JoinGroup { reason } => *reason = "",
                _ => {}
            }
            !matches!(entry, Entry::Note(_))
        });
    }

    fn drop_later_warnings(&mut self) {
        // A failure matters more than any number of conflicts before it.
        let failures = self.entries().filter(|entry| entry.is_failure()).count();
        let mut failures_left = failures.min(KEPT_WARNINGS);
        let mut others_left = KEPT_WARNINGS - failures_left;
        self.retain(|entry| {
            let left = match entry {
                Entry::Warning { reason: RULE_FAILED, .. } => &mut failures_left,
                Entry::Warning { .. } => &mut others_left,
                _ => return true,
            };
            let is_kept = *left > 0;
            *left = left.saturating_sub(1);
            is_kept
        });
    }

    /// Replaces all entries that mark some keys as partial with one that marks every key.
    fn hold_everything(&mut self) {
        let mut is_replaced = false;
        self.retain(|entry| match entry {
            Entry::PartialKey { .. } | Entry::PartialSource { .. } if is_replaced => false,
            Entry::PartialKey { .. } | Entry::PartialSource { .. } => {
                *entry = Entry::PartialAll { reason: "too many keys are in doubt to list them" };
                is_replaced = true;
                true
            }
            _ => true,
        });
    }
}

/// The limit on the answer's size that a rule's keys would exceed.
#[derive(Debug, thiserror::Error)]
pub enum QuotaExceeded {
    #[error("it would take the node past the limit of {KEY_QUOTA_ITEMS} items")]
    Items,
    #[error("it would take the node past the limit of {KEY_QUOTA_BYTES} bytes")]
    Bytes,
}

/// The part of an answer's size limit that keys have used. Counting it rule by rule lets only the
/// rule that exceeds it fail.
#[derive(Default)]
pub struct KeyQuota {
    items: usize,
    bytes: usize,
}

impl KeyQuota {
    pub fn take(&mut self, items: usize, bytes: usize) -> Result<(), QuotaExceeded> {
        let taken = Self { items: self.items + items, bytes: self.bytes + bytes };
        if taken.items > KEY_QUOTA_ITEMS {
            return Err(QuotaExceeded::Items);
        }
        if taken.bytes > KEY_QUOTA_BYTES {
            return Err(QuotaExceeded::Bytes);
        }
        *self = taken;
        Ok(())
    }
}
