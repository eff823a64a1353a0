//! nfd-worker's custom rules, which the agent runs natively on its own node's features.

use std::collections::BTreeMap;

use crate::features::Features;
use crate::fuel::Budget;
use crate::load::{self, LoadError};
use crate::node::Node;
use crate::rule::{Outcome, Rule, RuleError};

/// Why a custom rule cannot be used, or has failed on a node.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct CustomRuleError(#[from] Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Evaluate(#[from] RuleError),
}

/// Returns any error in a rule's JSON that can be found without a node.
pub fn check(json: &str) -> Result<(), CustomRuleError> {
    let check = || Ok::<_, Cause>(load::decode::<Rule>(json)?.check()?);
    Ok(Budget::split_among(1).run_with_all_spare(check)?)
}

/// Runs the rules in order, and returns each one's labels. A rule sees what earlier ones have set.
pub fn run<'a>(
    rules: impl ExactSizeIterator<Item = &'a str>,
    features: &dyn Features,
) -> Vec<Result<BTreeMap<String, String>, CustomRuleError>> {
    let (mut node, mut budget) = (Node::new(features), Budget::split_among(rules.len()));
    let mut run_one = |json| -> Result<_, Cause> {
        let (rule, mut labels) = (load::decode::<Rule>(json)?, BTreeMap::new());
        if let Outcome::Matched(output) = rule.evaluate(&mut node)? {
            node.backrefs.extend(&output.labels, true);
            node.backrefs.extend(&output.vars, true);
            labels.extend(
                output.labels.iter().map(|(key, value)| (key.to_string(), value.to_string())),
            );
        }
        node.backrefs.finish_rule();
        Ok(labels)
    };
    rules.map(|json| Ok(budget.run_limited(|| run_one(json))?)).collect()
}
