//! Finds a node unfit while one of its conditions is True.

use nodeward_sdk::node_health::{Answer, Policy, Request};
use nodeward_sdk::{Context, Result};

/// The fields are those of `settings.yaml`.
#[derive(serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BadCondition {
    /// A node is unfit while this condition is True.
    condition: String,
}

impl Default for BadCondition {
    fn default() -> Self {
        Self { condition: "KernelDeadlock".into() }
    }
}

nodeward_sdk::export!(node_health, BadCondition);

impl Policy for BadCondition {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let found = request.node().condition(&self.condition);
        if let Some(condition) = found.filter(|it| it.status == "True") {
            answer.unfit(&format!("{}: {}", condition.kind, condition.reason));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use nodeward_sdk::testing::node_health::*;

    #[test]
    fn only_a_true_condition_makes_a_node_unfit() -> Result<(), String> {
        let policy = load::<super::BadCondition>("{}")?;
        let with =
            |status| FakeRequest::new(FakeNode::new("a").condition("KernelDeadlock", status));
        assert!(policy.decide(&with("True"))?.unfit.is_some());
        assert!(policy.decide(&with("False"))?.unfit.is_none());
        Ok(())
    }
}
