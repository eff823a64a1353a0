//! The `drain-order` hook: rules that hold nodes back, and a sort key for the others.

use nodeward_sdk::drain_order::{Answer, LocalTime, Policy, Request};
use nodeward_sdk::{Context, Node, Result};
use serde::Deserialize;

use crate::error::{Failure, LoadError};
use crate::expression::{Compiler, Expression};
use crate::results::{self, SortPart};
use crate::rules::{Rule, compile_rules};
use crate::variables::{Drain, NOW, Record};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    wait: Vec<Rule>,
    /// The node with the least result goes first. By default, the one that has waited longest does.
    order_by: Option<String>,
    /// The IANA time zone of `now`. It is UTC by default.
    time_zone: Option<String>,
}

pub struct DrainRules {
    compiler: Compiler,
    /// Each condition under which a node waits, with its reason.
    wait: Vec<(Expression, String)>,
    order_by: Option<Expression>,
    time_zone: String,
}

enum Verdict<'a> {
    Go(Vec<SortPart>),
    Wait(&'a str),
}

#[derive(Debug, thiserror::Error)]
#[error("settings.yaml: timeZone: {0:?} is not an IANA time zone, such as Europe/Berlin")]
struct UnknownTimeZone(String);

impl Policy for DrainRules {
    type Settings = Settings;

    fn load(Settings { wait, order_by, time_zone }: Settings, context: &Context) -> Result<Self> {
        if wait.is_empty() && order_by.is_none() {
            return Err(LoadError::Empty("wait or orderBy").into());
        }
        let time_zone = time_zone.unwrap_or_else(|| "UTC".into());
        if !context.has_time_zone(&time_zone) {
            return Err(UnknownTimeZone(time_zone).into());
        }
        let compiler =
            Compiler::new(vec![Node::variable(), Drain::variable(), LocalTime::variable()])?;
        let wait = compile_rules(&compiler, "wait", wait)?;
        let order_by = order_by.map(|it| compiler.compile("orderBy".into(), &it)).transpose()?;
        Ok(Self { compiler, wait, order_by, time_zone })
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let (mut context, mut order) = (self.compiler.context(), Vec::new());
        let waiting = request.waiting();
        // A policy that reads the time is asked in every pass, so it is read only when needed.
        let mut ask_again = None;
        if !waiting.is_empty() && self.expressions().any(|it| it.uses.variable(NOW)) {
            let now = request.local_time(&self.time_zone);
            let now = now.ok_or_else(|| UnknownTimeZone(self.time_zone.clone()))?;
            ask_again = Some(self.next_change(request.now(), now));
            now.bind(&mut context);
        }
        for member in waiting {
            let name = member.name();
            member.node().bind(&mut context);
            Drain { pool: request.pool_name(), member }.bind(&mut context);
            match self.verdict(&context) {
                Ok(Verdict::Go(key)) => order.push((key, name)),
                Ok(Verdict::Wait(reason)) => answer.wait(&name, reason, ask_again),
                Err(failure) => {
                    answer.wait(&name, &failure.to_string(), ask_again);
                    answer.warn(&format!("node {name}: {failure}"));
                }
            }
        }
        order.sort_by(|(a, _), (b, _)| a.cmp(b));
        let by = self.order_by.as_ref().map(|it| format!("by {}", it.source()));
        let reason = by.as_deref().unwrap_or("no rule holds it");
        order.iter().for_each(|(_, name)| answer.go(name, reason));
        Ok(())
    }
}

impl DrainRules {
    fn verdict(&self, context: &cel::Context) -> std::result::Result<Verdict<'_>, Failure> {
        for (when, reason) in &self.wait {
            if when.evaluate(context, results::boolean)? {
                return Ok(Verdict::Wait(reason));
            }
        }
        let key = self.order_by.as_ref().map(|it| it.evaluate(context, results::sort_key));
        Ok(Verdict::Go(key.transpose()?.unwrap_or_default()))
    }

    /// Returns when a field of `now` that is in use could next change. A date changes at the start
    /// of an hour, but the length of a day varies, so that is checked every hour.
    fn next_change(&self, seconds: f64, now: LocalTime) -> f64 {
        let reads_minutes = self.expressions().any(|it| it.uses.field(NOW, "minute"));
        let minutes = if reads_minutes { 1 } else { 60 - now.minute };
        ((seconds / 60.0).floor() + f64::from(minutes)) * 60.0
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.wait.iter().map(|(when, _)| when).chain(&self.order_by)
    }
}
