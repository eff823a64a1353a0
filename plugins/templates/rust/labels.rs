//! Labels each node as large or small, by its CPUs.

use nodeward_sdk::labels::{Answer, Policy, Request};
use nodeward_sdk::{Context, Result};

const SIZE: &str = "example.com/size";

/// The fields are those of `settings.yaml`.
#[derive(serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Size {
    /// A node with at least so many is large.
    min_cpus: f64,
}

impl Default for Size {
    fn default() -> Self {
        Self { min_cpus: 32.0 }
    }
}

nodeward_sdk::export!(labels, Size);

impl Policy for Size {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let Some(cpus) = request.node().capacity("cpu") else {
            // Saying nothing would remove the label.
            answer.partial_key(SIZE, "the node reports no CPUs yet");
            return Ok(());
        };
        let size = if cpus >= self.min_cpus { "large" } else { "small" };
        answer.label(SIZE, size, &format!("it has {cpus} CPUs"));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use nodeward_sdk::testing::labels::*;

    use super::{SIZE, Size};

    #[test]
    fn a_node_with_enough_cpus_is_large() -> Result<(), String> {
        let request = FakeRequest::new(FakeNode::new("worker-1").capacity("cpu", 16.0));
        assert_eq!(load::<Size>("{}")?.decide(&request)?.labels[SIZE], "small");

        let decision = load::<Size>(r#"{"minCpus": 16}"#)?.decide(&request)?;
        assert_eq!(decision.labels[SIZE], "large");
        assert_eq!(decision.reasons[SIZE], "it has 16 CPUs");
        Ok(())
    }
}
