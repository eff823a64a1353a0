//! The `node-health` hook: rules under which a node is unfit.

use nodeward_sdk::node_health::{Answer, Policy, Request};
use nodeward_sdk::{Context, Node, Result};
use serde::Deserialize;

use crate::error::LoadError;
use crate::expression::{Compiler, Expression};
use crate::results;
use crate::rules::{Rule, compile_rules};
use crate::variables::{Health, Record};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    unfit: Vec<Rule>,
}

pub struct HealthRules {
    compiler: Compiler,
    /// Each condition under which a node is unfit, with its reason.
    unfit: Vec<(Expression, String)>,
}

impl Policy for HealthRules {
    type Settings = Settings;

    fn load(Settings { unfit }: Settings, _: &Context) -> Result<Self> {
        if unfit.is_empty() {
            return Err(LoadError::Empty("unfit").into());
        }
        let compiler = Compiler::new(vec![Node::variable(), Health::variable()])?;
        Ok(Self { unfit: compile_rules(&compiler, "unfit", unfit)?, compiler })
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let mut context = self.compiler.context();
        request.node().bind(&mut context);
        // Reading pods makes the host watch them all, so that is done only if a rule needs them.
        let needs_pods = self.unfit.iter().any(|(when, _)| when.uses.field(Health::NAME, "pods"));
        let pods = if needs_pods { request.pods() } else { Vec::new() };
        Health { pool: request.pool_name(), pods: pods.into_iter().map(Into::into).collect() }
            .bind(&mut context);
        for (when, reason) in &self.unfit {
            match when.evaluate(&context, results::boolean) {
                Ok(true) => answer.unfit(reason),
                Ok(false) => {}
                Err(failure) => answer.warn(&failure.to_string()),
            }
        }
        Ok(())
    }
}
