//! What a plan means for the exit code.

use nodeward_api::Problem;
use nodeward_model::text::{counted, printable};

use super::Report;

/// The reasons of the problems that mean that something as written is not used, or fails. The
/// others, such as an overlap or a full range, are about the cluster and not its configuration.
const REFUSALS: [&str; 11] = [
    "InvalidClusterCIDR",
    "RuleInvalid",
    "RuleFailed",
    "ReferenceFailed",
    "InvalidTaint",
    "KeyClash",
    "KeyRefused",
    "ValueRefused",
    "Invalid",
    "Unsupported",
    "Refused",
];

/// Why a plan that was made and printed does not exit with 0.
#[derive(Debug, thiserror::Error)]
pub enum Objection {
    #[error("{first}{}", if *.others > 0 { format!(" (and {others} more)") } else { String::new() })]
    Refused { first: String, others: usize },
    #[error("the plan has {}, for a person to approve", counted(*.0, "hold"))]
    Held(usize),
}

impl Objection {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Refused { .. } => 3,
            Self::Held(_) => 4,
        }
    }
}

/// `warned` are the refusals that were only warnings, since an earlier version still decides.
pub(super) fn judge(report: &Report, warned: Vec<String>) -> Result<(), Objection> {
    let mut refusals = of_candidates(report);
    refusals.extend(of_jobs(report));
    refusals.extend(warned);
    // A policy that is held gives no answers, and says so with its hold's digest.
    refusals.retain(|why| !report.policy_holds.iter().any(|hold| why.contains(&hold.digest)));
    if let Some((first, others)) = refusals.split_first() {
        return Err(Objection::Refused { first: printable(first, 1000), others: others.len() });
    }
    let labels = report.labels.as_ref().map_or(0, |labels| labels.holds.len());
    let sriov = report.sriov.as_ref().map_or(0, |sriov| sriov.holds.len());
    match report.cidr.holds.len() + labels + sriov + report.policy_holds.len() {
        0 => Ok(()),
        holds => Err(Objection::Held(holds)),
    }
}

fn of_candidates(report: &Report) -> Vec<String> {
    let refusals = report.candidates.iter().filter_map(|candidate| {
        let name = &candidate.name;
        match (&candidate.error, &candidate.comparison) {
            (Some(_), _) => Some(format!("policy {name} would be refused")),
            (None, Some(it)) if it.failed > 0 => {
                Some(format!("policy {name} fails on {} of {}", it.failed, it.subjects))
            }
            (None, _) => None,
        }
    });
    refusals.collect()
}

fn of_jobs(Report { cidr, labels, drain, sriov, .. }: &Report) -> Vec<String> {
    let mut refusals = Vec::from_iter(cidr.policy_error.clone());
    let mut problems: Vec<_> = cidr.problems.iter().chain(&cidr.waiting).collect();
    if let Some(labels) = labels {
        refusals.extend_from_slice(&labels.policy_errors);
        problems.extend(&labels.problems);
    }
    if let Some(drain) = drain {
        let stopped = drain.pools.iter().filter_map(|it| Some((&it.name, it.error.as_ref()?)));
        refusals.extend(stopped.map(|(name, error)| format!("pool {name} is stopped: {error}")));
        let failed = drain.cannot_drain.iter().filter(|node| is_refusal(&node.reason));
        refusals.extend(failed.map(|node| format!("node {}: {}", node.node, node.message)));
    }
    if let Some(sriov) = sriov {
        problems.extend(&sriov.problems);
    }
    let refused = problems.into_iter().filter(|problem| is_refusal(&problem.reason));
    refusals.extend(
        refused.map(|Problem { kind, name, message, .. }| format!("{kind} {name}: {message}")),
    );
    refusals
}

/// Every way in which a policy gives no answer has a reason that begins with `Policy`.
fn is_refusal(reason: &str) -> bool {
    REFUSALS.contains(&reason) || (reason.starts_with("Policy") && reason != "PolicyWarning")
}
