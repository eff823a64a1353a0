//! Which changes the brake guards, and what each is counted under.

use std::fmt;
use std::sync::Arc;

use nodeward_model::daemon_set::DaemonSet;
use nodeward_model::node::{Node, TaintEffect};
use nodeward_model::quantity;

use super::{Change, Key, Kind, NodeDiff, View};

const NO_EXECUTE: Kind = Kind::Taint(TaintEffect::NoExecute);
const ADDITION: &str = "new ";

/// What the brake counts changes under: a key that is changed or removed, a NoExecute taint that
/// is set, or a label whose addition makes a DaemonSet leave.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub key: Key,
    /// Whether the key is a label that would be added.
    pub is_addition: bool,
}

impl Subject {
    /// Returns the subject of a change, or None if the change can take nothing away from a
    /// workload.
    pub(super) fn of(change: &Change) -> Option<Self> {
        let is_guarded = match (change.key.kind, &change.from, &change.to) {
            (Kind::Label, ..) => !change.is_repair,
            (Kind::Resource, Some(_), None) | (NO_EXECUTE, _, Some(_)) => true,
            (Kind::Resource, Some(from), Some(to)) => quantity::parse(to) < quantity::parse(from),
            _ => false,
        };
        let is_addition = change.key.kind == Kind::Label && change.from.is_none();
        is_guarded.then(|| Self { key: change.key.clone(), is_addition })
    }

    /// Returns the subject under which NoExecute taints are counted together, since many keys can
    /// evict as many pods as one.
    pub(super) fn any_taint() -> Self {
        Self { key: Key { kind: NO_EXECUTE, name: "*".into() }, is_addition: false }
    }

    /// Parses the output of `Display`, which is how the ledger stores a subject.
    pub fn parse(text: &str) -> Option<Self> {
        let added = text.strip_prefix(ADDITION);
        let (noun, spelled) = added.unwrap_or(text).split_once(' ')?;
        Some(Self { key: Key::parse(noun, spelled)?, is_addition: added.is_some() })
    }

    /// Whether a change to this subject could affect the node.
    pub(super) fn concerns(&self, node: &Node, view: &View) -> bool {
        if self.is_addition {
            selecting_by(&self.key, view).any(|daemon_set| daemon_set.selects(node))
        } else {
            self.key.kind.is_taint() || self.key.value_on(node).is_some()
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_addition { ADDITION } else { "" }, self.key)
    }
}

/// Returns the DaemonSets that select nodes by this key.
pub(super) fn selecting_by<'a>(
    key: &'a Key,
    view: &'a View,
) -> impl Iterator<Item = &'a Arc<DaemonSet>> {
    view.daemon_sets.iter().filter(|it| key.kind == Kind::Label && it.selects_by(&key.name))
}

/// Returns the DaemonSets that select by a change's label, and that would leave the node.
pub(super) fn leaving<'a>(
    change: &'a Change,
    diff: &'a NodeDiff,
    view: &'a View,
) -> impl Iterator<Item = &'a Arc<DaemonSet>> {
    selecting_by(&change.key, view)
        .filter(|it| it.selects(&diff.node) && !it.selects(&diff.relabelled()))
}
