//! What is wrong with the CIDRs that Nodes already have. They cannot be changed, so they are
//! reported, and no other node gets those addresses.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::prefix::Prefix;
use nodeward_model::text::Text;

use super::{Range, ServiceRange, View};

/// Something that is wrong with one Node or its CIDRs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeProblem {
    pub node: Arc<Node>,
    pub kind: ProblemKind,
    pub message: String,
}

impl NodeProblem {
    /// The order in which problems are listed. No two have the same key.
    pub(super) fn key(&self) -> (ProblemKind, Text) {
        (self.kind, self.node.name.clone())
    }
}

/// The kinds of problem, with the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProblemKind {
    Overlap,
    Unreadable,
    Malformed,
    OutsideRanges,
}

impl ProblemKind {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Overlap => "CIDROverlap",
            Self::Unreadable => "NodeUnreadable",
            Self::Malformed => "CIDRMalformed",
            Self::OutsideRanges => "CIDROutsideRanges",
        }
    }

    /// Whether traffic or a decision suffers. A CIDR that is malformed or outside the ranges works
    /// well enough.
    pub fn is_harmful(self) -> bool {
        self <= Self::Unreadable
    }
}

/// Returns at most one problem of each kind for each node, sorted by kind and then by name.
pub fn node_problems(view: &View) -> Vec<NodeProblem> {
    let overlapping = overlaps(view).into_iter().map(|(node, cidr, other)| NodeProblem {
        node: node.clone(),
        kind: ProblemKind::Overlap,
        message: format!("pod CIDR {cidr} overlaps {other}; delete a node to give it new CIDRs"),
    });
    let others = view.nodes.iter().flat_map(|node| own_problems(node, &view.ranges));
    let mut found = BTreeMap::new();
    for problem in overlapping.chain(others) {
        found.entry(problem.key()).or_insert(problem);
    }
    found.into_values().collect()
}

/// Returns the problems of a node that do not depend on any other node, at most one of each kind.
pub(super) fn own_problems(
    node: &Arc<Node>,
    ranges: &[Range],
) -> impl Iterator<Item = NodeProblem> {
    let mut found = Vec::new();
    if let Some(error) = &node.unreadable {
        found.push((ProblemKind::Unreadable, format!("the Node cannot be read: {error}")));
    }
    if let Some(error) = node.pod_cidrs.iter().find_map(|cidr| cidr.format_error.as_ref()) {
        found.push((ProblemKind::Malformed, format!("pod CIDR {error}")));
    }
    // With no ranges at all, as on a first install, every node would be reported.
    let is_outside = |cidr: &Prefix| !ranges.iter().any(|range| range.contains(*cidr));
    if !ranges.is_empty()
        && let Some(cidr) = node.prefixes().find(is_outside)
    {
        let message = format!("pod CIDR {cidr} is not inside any range; it stays booked");
        found.push((ProblemKind::OutsideRanges, message));
    }
    found.into_iter().map(|(kind, message)| NodeProblem { node: node.clone(), kind, message })
}

/// What a prefix belongs to.
#[derive(Clone, Copy)]
enum Owner<'a> {
    Node(&'a Arc<Node>),
    Services(&'a ServiceRange),
}

/// Pairs each prefix with the widest one around it, which finds every node that is in an overlap.
fn overlaps(view: &View) -> Vec<(&Arc<Node>, Prefix, String)> {
    let services = view.services.iter().map(|service| (service.prefix, Owner::Services(service)));
    let nodes =
        view.nodes.iter().flat_map(|n| n.prefixes().map(move |cidr| (cidr, Owner::Node(n))));
    let mut all: Vec<_> = services.chain(nodes).collect();
    all.sort_by_key(|(prefix, _)| *prefix);

    let mut found = Vec::new();
    let mut widest: Option<(Prefix, Owner)> = None;
    for inner in all {
        let Some(outer) = widest.filter(|(outer, _)| outer.contains(inner.0)) else {
            widest = Some(inner);
            continue;
        };
        for ((cidr, owner), (prefix, other)) in [(inner, outer), (outer, inner)] {
            let Owner::Node(node) = owner else { continue };
            let other = match other {
                Owner::Node(node) => format!("{prefix} of node {}", node.name),
                Owner::Services(range) => format!("the service range {prefix} ({})", range.source),
            };
            found.push((node, cidr, other));
        }
    }
    found
}
