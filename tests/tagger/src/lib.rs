//! A `labels` policy that sets the labels in its settings, and counts those that it can see. It
//! does what a node's `misbehave` label says.

use std::collections::BTreeMap;

use nodeward_sdk::labels::{Answer, Policy, Request};
use nodeward_sdk::{Context, ObjectRef, Result};

#[derive(serde::Deserialize)]
struct Tagger {
    labels: BTreeMap<String, String>,
}

nodeward_sdk::export!(labels, Tagger);

impl Policy for Tagger {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let node = request.node();
        match node.label("misbehave").unwrap_or_default().as_str() {
            "panic" => panic!("no thanks"),
            "toil" => (0..5_000_000).for_each(|n| _ = std::hint::black_box(n)),
            "flood" => loop {
                answer.label("example.com/again", "", "");
            },
            "cite-a-stranger" => {
                answer.cite("nothing", Some(&ObjectRef { read: "rules".into(), index: 0 }));
            }
            "hedge" => {
                answer.partial("example.com/", "it hedges");
                return Ok(());
            }
            _ => {}
        }
        for (key, value) in &self.labels {
            answer.label(key, &value.replace("COUNT", &node.labels().len().to_string()), "");
        }
        Ok(())
    }
}
