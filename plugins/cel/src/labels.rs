//! The `labels` hook: one expression for each key.

use std::collections::BTreeMap;

use nodeward_sdk::labels::{Answer, Policy, Request};
use nodeward_sdk::{Context, Node, Result, Taint, TaintEffect};
use serde::Deserialize;

use crate::error::{Failure, LoadError};
use crate::expression::{Compiler, Expression};
use crate::results;
use crate::variables::Record;

/// Each map has an expression for the value of each key. A result of null sets nothing.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    extended_resources: BTreeMap<String, String>,
    taints: Vec<TaintSettings>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaintSettings {
    when: String,
    key: String,
    #[serde(default)]
    value: String,
    #[serde(with = "Effect")]
    effect: TaintEffect,
}

#[derive(Deserialize)]
#[serde(remote = "TaintEffect")]
enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

pub struct LabelRules {
    compiler: Compiler,
    rules: Vec<Rule>,
}

struct Rule {
    key: String,
    expression: Expression,
    output: Output,
}

/// The method of `Answer` that sets a key to a value, with a reason.
type Setter = fn(&Answer, &str, &str, &str);

enum Output {
    /// The expression gives the value.
    Value(Setter),
    /// The expression says whether the node has this taint.
    Taint(Taint),
}

impl Policy for LabelRules {
    type Settings = Settings;

    fn load(settings: Settings, _: &Context) -> Result<Self> {
        let (compiler, mut rules) = (Compiler::new(vec![Node::variable()])?, Vec::new());
        for (section, sources, set) in [
            ("labels", settings.labels, Answer::label as Setter),
            ("annotations", settings.annotations, Answer::annotation),
            ("extendedResources", settings.extended_resources, Answer::extended_resource),
        ] {
            for (key, source) in sources {
                let expression = compiler.compile(format!("{section}[{key}]"), &source)?;
                rules.push(Rule { key, expression, output: Output::Value(set) });
            }
        }
        for (place, TaintSettings { when, key, value, effect }) in (0..).zip(settings.taints) {
            let expression = compiler.compile(format!("taints[{place}].when"), &when)?;
            let output = Output::Taint(Taint { key: key.clone(), value, effect });
            rules.push(Rule { key, expression, output });
        }
        if rules.is_empty() {
            return Err(LoadError::Empty("labels, annotations, extendedResources or taints").into());
        }
        Ok(Self { compiler, rules })
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let mut context = self.compiler.context();
        request.node().bind(&mut context);
        for rule in &self.rules {
            if let Err(failure) = rule.apply(&context, answer) {
                answer.partial_key(&rule.key, &failure.to_string());
                answer.warn("ExpressionFailed", &failure.to_string());
            }
        }
        Ok(())
    }
}

impl Rule {
    fn apply(&self, context: &cel::Context, answer: &Answer) -> std::result::Result<(), Failure> {
        let reason = if answer.is_explaining() { self.expression.source() } else { String::new() };
        match &self.output {
            Output::Value(set) => {
                if let Some(value) = self.expression.evaluate(context, results::text)? {
                    set(answer, &self.key, &value, &reason);
                }
            }
            Output::Taint(taint) => {
                if self.expression.evaluate(context, results::boolean)? {
                    answer.taint(taint, &reason);
                }
            }
        }
        Ok(())
    }
}
