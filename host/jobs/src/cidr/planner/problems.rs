//! What is wrong with the CIDRs that Nodes already have. They cannot be changed, so they are
//! reported and stepped around.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::prefix::Prefix;

use super::{ServiceRange, View};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeProblem {
    pub node: Arc<Node>,
    pub kind: ProblemKind,
    pub message: String,
}

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProblemKind {
    Overlap,
    Unreadable,
    Odd,
    Foreign,
}

impl ProblemKind {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Overlap => "CIDROverlap",
            Self::Unreadable => "NodeUnreadable",
            Self::Odd => "CIDRMalformed",
            Self::Foreign => "CIDROutsideRanges",
        }
    }

    /// Whether traffic or a decision suffers. An odd or foreign CIDR works well enough.
    pub fn is_harmful(self) -> bool {
        self <= Self::Unreadable
    }
}

/// At most one problem of each kind per node; the worst first, and then by name.
pub fn node_problems(view: &View) -> Vec<NodeProblem> {
    let mut found = BTreeMap::new();
    let mut report = |node: &Arc<Node>, kind, message| {
        let problem = NodeProblem { node: node.clone(), kind, message };
        found.entry((kind, node.name.clone())).or_insert(problem);
    };

    for (node, cidr, other) in overlaps(view) {
        let message =
            format!("pod CIDR {cidr} overlaps {other}; delete a node to give it new CIDRs");
        report(node, ProblemKind::Overlap, message);
    }
    for node in &view.nodes {
        if let Some(error) = &node.unreadable {
            report(node, ProblemKind::Unreadable, format!("the Node cannot be read: {error}"));
        }
        for format_error in node.pod_cidrs.iter().filter_map(|cidr| cidr.format_error.as_ref()) {
            report(node, ProblemKind::Odd, format!("pod CIDR {format_error}"));
        }
        // With no ranges at all, as on a first install, every node would be foreign.
        let is_foreign = |cidr: &Prefix| !view.ranges.iter().any(|range| range.contains(*cidr));
        if let Some(cidr) = node.prefixes().find(is_foreign).filter(|_| !view.ranges.is_empty()) {
            let message = format!("pod CIDR {cidr} is not inside any range; it stays booked");
            report(node, ProblemKind::Foreign, message);
        }
    }
    found.into_values().collect()
}

#[derive(Clone, Copy)]
enum Owner<'a> {
    Node(&'a Arc<Node>),
    Services(&'a ServiceRange),
}

/// Pairs each prefix with the widest one around it, which finds everyone who is in any overlap.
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
