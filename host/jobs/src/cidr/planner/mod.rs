//! Pod CIDRs: what is in use, and which block each new node gets.
//!
//! The Nodes are the record. The [`Ledger`] adds only what they cannot show: claims in flight,
//! blocks that are cooling, and ranges that have gone missing. One pass is [`Ledger::settled`],
//! [`Ledger::note_ranges`] and then [`plan`].
//!
//! `settled` and `plan` read every node. The controller keeps an [`AddressIndex`], and gets the same
//! results from [`Ledger::settled_indexed`] and [`plan_indexed`].

mod address_index;
mod address_set;
mod allocations;
mod check;
mod flags;
mod holds;
mod hook;
mod known_ranges;
mod label_index;
mod ledger;
mod plan;
mod problems;
mod range;
mod retries;
mod snapshot;

pub use address_index::AddressIndex;
pub use allocations::{Allocations, Usage};
pub use check::{CheckedChoice, Outcome};
pub use flags::{FlagError, Flags, Network};
pub use holds::{JOB, UnapprovedRange};
pub use hook::{Answer, Cidr, Request};
pub use known_ranges::{KnownRange, KnownService, Missing};
pub use ledger::{COOL_DOWN, Claim, Cooling, Ledger};
pub use plan::{
    Decision, Grant, Limits, Plan, PolicyOrWhyNot, Verdict, Wait, explain, plan, plan_indexed,
};
pub use problems::{NodeProblem, ProblemKind, node_problems};
pub use range::{Blocks, MaxBlock, Range, RangeError, ServiceRange};
pub use retries::RetryState;
pub use snapshot::ClusterSnapshot;

use nodeward_model::list::List;
use nodeward_model::node::Node;

/// The cluster at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub nodes: List<Node>,
    /// The valid ranges, including those that are being deleted, sorted by name.
    pub ranges: Vec<Range>,
    pub services: Vec<ServiceRange>,
    pub max_block: MaxBlock,
}
