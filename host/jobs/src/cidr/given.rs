//! The annotation that says why a node got its pod CIDRs. It is written in the same patch as they are.

use nodeward_model::node::Node;
use nodeward_model::policy::{MAX_TEXT_BYTES, Rationale};
use nodeward_model::text::{printable, texts};
use serde::{Deserialize, Serialize};

use super::planner::Grant;

pub const ANNOTATION: &str = "nodeward.io/cidr-reason";

/// The annotation's value, which is JSON.
#[derive(Deserialize, Serialize)]
pub struct Given {
    pub cidrs: Vec<String>,
    pub policy: String,
    /// The digest of the policy's version.
    pub version: String,
    pub reason: String,
}

impl Given {
    pub fn of_grant(grant: &Grant) -> Self {
        let Rationale { policy, version, reason } = grant.rationale();
        let [policy, version, reason] = [policy, version, reason].map(ToString::to_string);
        Self { cidrs: texts(&grant.claim().cidrs), policy, version, reason }
    }

    /// Reads the annotation, unless it is about other CIDRs, as on a Node that was copied. Anyone
    /// who may edit the Node could have written it, so its text is made safe to print.
    pub fn of_node(node: &Node) -> Option<Self> {
        let Self { cidrs, policy, version, reason } =
            serde_json::from_str(node.annotations.get(ANNOTATION)?).ok()?;
        let [policy, version, reason] =
            [policy, version, reason].map(|it| printable(&it, 2 * MAX_TEXT_BYTES));
        (cidrs == texts(node.prefixes())).then_some(Self { cidrs, policy, version, reason })
    }
}
