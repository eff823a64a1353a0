//! Reasons to take a node out of service, whoever has them.

use crate::UnixTime;
use crate::text::{Pairs, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// Never reused, so that "drained" can say which need it answers.
    pub token: Text,
    /// The node's name. A demand outlives a Node that is deleted and made again.
    pub node: Text,
    /// The DrainRequest's name, if it is one.
    pub request: Option<Text>,
    pub labels: Pairs,
    pub reason: Text,
    pub requestor: Option<Text>,
    /// It need not wait for a window.
    pub is_urgent: bool,
    pub disruption: Disruption,
    pub since: UnixTime,
}

/// How much of the node a demand needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Disruption {
    #[default]
    AllPods,
}

impl Disruption {
    pub fn name(self) -> &'static str {
        match self {
            Self::AllPods => "all-pods",
        }
    }
}
