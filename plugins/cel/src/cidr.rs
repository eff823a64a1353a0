//! The `cidr` hook: one expression names the node's range.

use nodeward_sdk::cidr::{Answer, Policy, Request};
use nodeward_sdk::{Context, Node, Result};
use serde::Deserialize;

use crate::expression::{Compiler, Expression};
use crate::results;
use crate::variables::Record;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The name of a range, or a list of names in order of preference.
    range: String,
}

pub struct RangeRule {
    compiler: Compiler,
    range: Expression,
}

impl Policy for RangeRule {
    type Settings = Settings;

    fn load(settings: Settings, _: &Context) -> Result<Self> {
        let compiler = Compiler::new(vec![Node::variable()])?;
        Ok(Self { range: compiler.compile("range".into(), &settings.range)?, compiler })
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let mut context = self.compiler.context();
        request.node().bind(&mut context);
        let names = match self.range.evaluate(&context, results::texts) {
            Ok(names) => names,
            Err(failure) => {
                answer.wait(&failure.to_string());
                answer.warn(&failure.to_string());
                return Ok(());
            }
        };
        // A choice that can never be met would void the others, so it is left out.
        let ranges = request.ranges();
        let mut problems = Vec::new();
        for name in &names {
            match ranges.iter().find(|range| range.name() == *name) {
                None => problems.push(format!("there is no range {name}")),
                Some(range) if range.selector_matches().is_none() => {
                    problems.push(format!("range {name} does not select the node"));
                }
                Some(_) => {
                    answer.prefer(name, &self.range.source());
                    problems.push(format!("range {name} is full"));
                }
            }
        }
        if names.is_empty() {
            problems.push("the expression names no range for the node".into());
        }
        answer.wait(&problems.join(", and "));
        Ok(())
    }
}
