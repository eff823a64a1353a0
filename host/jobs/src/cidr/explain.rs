//! Explains a node's pod CIDRs, as if the node were next in line.

use std::sync::Arc;

use nodeward_api::Problem;
use nodeward_model::node::Node;
use nodeward_model::text::{joined, texts};
use nodeward_output as output;
use serde::Serialize;

use super::dry_run::CidrDryRun;
use super::given::Given;
use super::planner::{
    self, AddressIndex, CheckedChoice, ClusterSnapshot, Outcome, PolicyOrWhyNot, Verdict,
};
use super::status::Problems;

/// The job's part of `nodeward explain`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CidrExplanation {
    /// The CIDRs that the Node has.
    cidrs: Vec<String>,
    /// Why the Node got them, as that was recorded when nodeward gave them.
    #[serde(skip_serializing_if = "Option::is_none")]
    given: Option<Given>,
    /// The CIDRs that are claimed for the Node, and not yet on it.
    claimed: Vec<String>,
    /// The ranges that contain any of those CIDRs.
    ranges: Vec<String>,
    problems: Vec<Problem>,
    policy: String,
    /// The policy's choices. For a node that has CIDRs, they, the notes and the decision say what
    /// would happen if it registered again.
    choices: Vec<Choice>,
    notes: Vec<String>,
    decision: Decision,
}

/// One of the policy's choices, and what came of it.
#[derive(Serialize)]
struct Choice {
    range: String,
    blocks: Vec<Window>,
    outcome: &'static str,
    reason: String,
}

/// The prefix in which a block of one family was looked for.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Window {
    within: String,
    block_length: u8,
}

/// Whether the node would get CIDRs or wait.
#[derive(Serialize)]
#[serde(tag = "action")]
enum Decision {
    Assign { range: String, cidrs: Vec<String> },
    Wait { reason: &'static str, message: String },
}

pub fn explain(run: &CidrDryRun, node: &Arc<Node>, policy: PolicyOrWhyNot) -> CidrExplanation {
    let ClusterSnapshot { view, ledger, .. } = &run.snapshot;
    let held: Vec<_> = node.prefixes().collect();
    let claims = ledger.claims.iter().filter(|claim| claim.uid == node.uid);
    let claimed: Vec<_> = claims.flat_map(|claim| claim.cidrs.clone()).collect();
    let ranges = view
        .ranges
        .iter()
        .filter(|range| held.iter().chain(&claimed).any(|cidr| range.contains(*cidr)));

    // A bad ClusterCIDR may be just the one that was meant for a node that waits.
    let problems = Problems::new(&run.objects, &AddressIndex::new(view.clone())).all;
    let problems = problems.iter().filter(|problem| {
        if problem.object.kind == "Node" {
            *problem.object.name == *node.name
        } else {
            held.is_empty()
        }
    });

    let decided = planner::explain(view, ledger, node, policy);
    let decision = match decided.verdict {
        _ if node.is_deleting && held.is_empty() => Decision::Wait {
            reason: "NodeDeleting",
            message: "a node that is being deleted gets no CIDRs".into(),
        },
        Verdict::Assign { range, cidrs } => {
            Decision::Assign { range: range.to_string(), cidrs: texts(&cidrs) }
        }
        Verdict::Wait(wait) => Decision::Wait { reason: wait.reason(), message: wait.to_string() },
    };
    CidrExplanation {
        cidrs: texts(&held),
        given: Given::of_node(node),
        claimed: texts(&claimed),
        ranges: ranges.map(|range| range.name.to_string()).collect(),
        problems: problems.map(Problem::from).collect(),
        policy: run.snapshot.policy.to_string(),
        choices: decided.choices.into_iter().map(choice).collect(),
        notes: decided.notes,
        decision,
    }
}

fn choice(CheckedChoice { range, reason, windows, outcome }: CheckedChoice) -> Choice {
    let blocks = windows
        .iter()
        .map(|window| Window { within: window.prefix.to_string(), block_length: window.length });
    let outcome = match outcome {
        Outcome::Taken => "Used",
        Outcome::Reused => "UsedAgain",
        Outcome::TakenWhileCooling => "UsedWhileCooling",
        Outcome::Full => "Full",
        Outcome::NotNeeded => "NotNeeded",
    };
    Choice { range: range.to_string(), blocks: blocks.collect(), outcome, reason }
}

pub fn text(node: &str, cidr: &CidrExplanation) -> Vec<String> {
    let inside = if cidr.ranges.is_empty() { "no range".into() } else { joined(&cidr.ranges) };
    let (state, supposing) = match (&cidr.cidrs[..], &cidr.claimed[..]) {
        ([], []) => ("has no pod CIDRs".into(), "It"),
        ([], claimed) => match &cidr.decision {
            Decision::Assign { cidrs, .. } if cidrs == claimed => {
                (format!("is being given {}, in {inside}", joined(claimed)), "Asked again, it")
            }
            _ => (format!("has no pod CIDRs, and {} is booked for it", joined(claimed)), "It"),
        },
        (held, _) => {
            (format!("has {}, in {inside}", joined(held)), "Were it to register again, it")
        }
    };
    let decision = match &cidr.decision {
        Decision::Assign { range, cidrs } => {
            format!("{supposing} would get {} from {range}.", joined(cidrs))
        }
        Decision::Wait { reason, message } => {
            format!("{supposing} would wait ({reason}): {message}")
        }
    };
    let choices = cidr.choices.iter().map(|choice| {
        let blocks = choice
            .blocks
            .iter()
            .map(|window| format!("/{} in {}", window.block_length, window.within));
        [choice.range.clone(), joined(blocks), choice.outcome.into(), choice.reason.clone()]
    });
    let choices = output::table(["RANGE", "BLOCKS", "OUTCOME", "WHY"], choices);
    let given = cidr.given.iter().map(|Given { policy, version, reason, .. }| {
        let reason = if reason.is_empty() { "it gave no reason" } else { reason };
        format!("Policy {policy} chose that, in version {version}: {reason}\n")
    });
    vec![
        format!("Node {node} {state}.\n{}{decision}", given.collect::<String>()),
        if choices.is_empty() {
            choices
        } else {
            format!("Policy {} chooses, in order:\n{choices}", cidr.policy)
        },
        cidr.notes
            .iter()
            .map(|note| format!("Note: {note}\n"))
            .collect::<String>()
            .trim_end()
            .into(),
        output::problems("PROBLEM", &cidr.problems),
    ]
}
