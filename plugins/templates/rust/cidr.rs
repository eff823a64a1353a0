//! Gives each node a block from the emptiest range that selects it.

use std::cmp::Reverse;

use nodeward_sdk::cidr::{Answer, Policy, Request};
use nodeward_sdk::{Context, Result};

/// The fields are those of `settings.yaml`.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Emptiest {
    /// The names of ranges that are never chosen.
    avoid: Vec<String>,
}

nodeward_sdk::export!(cidr, Emptiest);

impl Policy for Emptiest {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let mut usable = Vec::new();
        for range in request.ranges() {
            if range.selector_matches().is_some() && !self.avoid.contains(&range.name()) {
                let free = range.families().first().map_or(0, |family| range.free_blocks(*family));
                usable.push((range.name(), free));
            }
        }
        usable.sort_by_key(|(_, free)| Reverse(*free));
        for (name, free) in &usable {
            answer.prefer(name, &format!("{free} blocks are free"));
        }
        if usable.is_empty() {
            answer.wait("no range selects this node");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use nodeward_sdk::testing::cidr::*;

    #[test]
    fn the_emptiest_range_that_is_not_avoided_comes_first() -> Result<(), String> {
        let request = FakeRequest::new("worker-1")
            .range(FakeRange::new("a").blocks("10.1.0.0/20", 24))
            .range(FakeRange::new("b").blocks("10.2.0.0/16", 24))
            .range(FakeRange::new("old").blocks("10.16.0.0/12", 24));
        let decision = load::<super::Emptiest>(r#"{"avoid": ["old"]}"#)?.decide(&request)?;
        assert_eq!(decision.preferred, ["b", "a"]);
        assert_eq!(decision.reasons["b"], "256 blocks are free");
        assert_eq!(decision.cidrs, ["10.2.0.0/24"]);
        Ok(())
    }
}
