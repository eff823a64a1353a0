//! What the RunLedger holds.

use std::collections::BTreeSet;

use nodeward_model::UnixTime;
use nodeward_model::text::Text;
use serde::{Deserialize, Serialize};

use super::{Task, short_hash};
use crate::drain::planner::RunRequests;

/// The contents of the RunLedger, which is what a new leader needs in order to carry on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    pub progress: Progress,
    /// What the drain job is asked for. It follows from the progress and the cluster.
    pub requests: RunRequests,
}

/// How far every run and every task has got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Progress {
    pub runs: Vec<Record>,
    /// At most one for each node.
    pub tasks: Vec<Task>,
}

/// How far one run has got. It outlives the run, so that one which is deleted and made again, as
/// by a restore, does not repeat its work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub name: Text,
    pub(super) uid: Text,
    /// The run's digests as they were last seen, or as they were when it succeeded.
    pub(super) digest: Text,
    pub(super) selector_digest: Text,
    /// The first part of its tokens. No other record has it.
    pub(super) id: Text,
    /// How many tokens it has issued. It is the second part of each.
    pub(super) serial: u64,
    /// The token of the nodes in its queue.
    pub(super) token: Text,
    /// How many times work has been begun.
    pub attempts: u64,
    /// The digest whose pods the API server last accepted. A new leader checks them again, and
    /// keeps the run's queue meanwhile, so that no node which is being drained is given back.
    pub(super) accepted_digest: Text,
    /// The digest with which a node has last succeeded.
    pub(super) proven_digest: Text,
    /// The nodes that have succeeded or were skipped. It is emptied once the run has succeeded.
    pub(super) done: NodeSet,
    pub succeeded: usize,
    pub skipped: usize,
    pub(super) is_finished: bool,
    /// Whether it was finished by an earlier object of this name.
    pub is_inherited: bool,
    /// Whether the run neither reboots nor verifies, so that a node is done when its work is.
    pub(super) is_work_only: bool,
    /// Some of the nodes that were given back unfinished, because the run was deleted.
    pub(super) interrupted: Vec<Text>,
    /// The run's retry annotation when it halted so as not to repeat work, because its progress
    /// was lost or it was interrupted. A later annotation ends the halt.
    pub(super) retry_at_halt: Option<Text>,
    /// When the run was first seen to be deleted.
    pub(super) deleted: Option<UnixTime>,
}

/// A set of nodes, by the hashes of their names. It is stored as one string, so that a run over
/// thousands of nodes keeps the ledger small and quick to write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(from = "String", into = "String")]
pub(super) struct NodeSet(BTreeSet<u64>);

impl Record {
    pub(super) fn new_token(&mut self) -> Text {
        self.serial += 1;
        format!("{}-{}", self.id, self.serial).into()
    }
}

impl NodeSet {
    pub fn contains(&self, node: &str) -> bool {
        !self.0.is_empty() && Self::key(&short_hash(node)).is_some_and(|it| self.0.contains(&it))
    }

    pub fn insert(&mut self, node: &str) {
        self.0.extend(Self::key(&short_hash(node)));
    }

    fn key(hash: &str) -> Option<u64> {
        u64::from_str_radix(hash, 16).ok()
    }
}

impl From<String> for NodeSet {
    fn from(text: String) -> Self {
        Self(text.split(' ').filter_map(Self::key).collect())
    }
}

impl From<NodeSet> for String {
    fn from(set: NodeSet) -> Self {
        Vec::from_iter(set.0.iter().map(|hash| format!("{hash:x}"))).join(" ")
    }
}
