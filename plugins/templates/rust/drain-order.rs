//! Drains the nodes with fewest pods first, and holds back those that have a label.

use nodeward_sdk::drain_order::{Answer, Policy, Request};
use nodeward_sdk::{Context, Result};

/// The fields are those of `settings.yaml`.
#[derive(serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct FewestPods {
    /// A node waits while it has this label, whatever the value.
    hold_label: String,
}

impl Default for FewestPods {
    fn default() -> Self {
        Self { hold_label: "example.com/do-not-drain".into() }
    }
}

nodeward_sdk::export!(drain_order, FewestPods);

impl Policy for FewestPods {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let mut line = Vec::new();
        for member in request.waiting() {
            if member.node().label(&self.hold_label).is_some() {
                answer.wait(&member.name(), &format!("it has the label {}", self.hold_label), None);
            } else {
                line.push((member.name(), member.pod_count()));
            }
        }
        line.sort_by_key(|(_, pods)| *pods);
        for (name, pods) in line {
            answer.go(&name, &format!("pods to evict: {pods}"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use nodeward_sdk::testing::drain_order::*;

    #[test]
    fn the_emptiest_node_goes_first_and_a_held_one_waits() -> Result<(), String> {
        let pool = FakePool::new([
            FakeMember::waiting("busy").pod(FakePod::new("shop", "web")),
            FakeMember::waiting("empty"),
            FakeMember::waiting("held").label("example.com/do-not-drain", "true"),
        ]);
        let decision = load::<super::FewestPods>("{}")?.decide(&pool)?;
        assert_eq!(decision.go, ["empty", "busy"]);
        assert_eq!(decision.wait, ["held"]);
        assert_eq!(decision.reasons["busy"], "pods to evict: 1");
        Ok(())
    }
}
