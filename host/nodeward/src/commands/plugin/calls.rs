//! Calls a policy on every subject of a snapshot, and keeps all that came of it.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nodeward_jobs::drain::planner::DrainOrder;
use nodeward_model::evaluation::{Decided, evaluate};
use nodeward_model::policy::{Fault, Hook};
use nodeward_policies::Running;
use nodeward_runtime::task::blocking;
use nodeward_sandbox::{Batch, Cost, LogLine};
use serde::Serialize;

use crate::commands::world::{Edition, Expected, Project, Reader, Staged, World, with_hook};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Calls {
    pub policy: String,
    pub hook: &'static str,
    /// Why it did not load.
    pub error: Option<String>,
    /// What it said as it loaded.
    pub warnings: Vec<String>,
    pub log: Vec<Logged>,
    pub calls: Vec<Call>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    pub subject: String,
    pub decisions: Vec<Decision>,
    pub remarks: Vec<String>,
    pub error: Option<String>,
    /// The error's reason, as in Events.
    pub reason: Option<&'static str>,
    /// The error as a case expects it: without the host's own words, which may change.
    #[serde(skip)]
    pub lasting_error: Option<String>,
    pub log: Vec<Logged>,
    pub fuel: u64,
    pub fuel_budget: u64,
    pub memory_bytes: usize,
    pub microseconds: u64,
}

#[derive(Serialize)]
pub struct Decision {
    decision: String,
    reason: String,
}

#[derive(Serialize)]
pub struct Logged {
    pub level: &'static str,
    pub message: String,
}

/// Runs a policy from disk on what the reader has.
pub async fn call_project(reader: &mut Reader, project: &Project) -> Result<Calls> {
    let object = reader.add(project);
    let world = World::read(reader).await?;
    with_hook!(project.hook.as_str(), H => {
        let loaded = match object.version_for::<H>() {
            Ok(version) => reader.load::<H>(&object.name, version, Edition::After).await,
            Err(why) => Err(why.to_string()),
        };
        call_all(&world, reader, &object.name, loaded, reader.only.as_deref()).await
    })
}

pub async fn call_all<H: Staged>(
    world: &World,
    reader: &Reader,
    name: &str,
    loaded: Running<H>,
    only: Option<&str>,
) -> Result<Calls> {
    let mut all = Calls { policy: name.into(), hook: H::NAME, ..Calls::default() };
    let loaded = match loaded {
        Ok(loaded) => loaded,
        Err(why) => return Ok(Calls { error: Some(why), ..all }),
    };
    let nothing = || match only {
        Some(only) => format!(
            "there is no {} named {only:?} to ask about: a {} policy needs {}",
            if H::NAME == DrainOrder::NAME { "pool" } else { "node" },
            H::NAME,
            H::NEEDS
        ),
        None => format!("there is nothing to ask about: a {} policy needs {}", H::NAME, H::NEEDS),
    };
    let snapshot = H::snapshot(world, reader).with_context(nothing)?;
    let mut requests = H::requests(&snapshot, name);
    requests.retain(|request| {
        only.is_none_or(|only| {
            H::subject(request).split_once(' ').is_some_and(|(_, it)| it == only)
        })
    });
    ensure!(!requests.is_empty(), nothing());

    Ok(blocking(move || {
        all.warnings = loaded.warnings().to_vec();
        for request in &requests {
            // An instance of its own, so that fuel and memory do not depend on the calls before.
            let mut batch = loaded.quiet_batch();
            let _ = batch.warm();
            all.log = take_log(&mut batch);
            all.calls.push(call(&snapshot, &all.policy, request, &mut batch));
        }
        all
    })
    .await)
}

fn call<H: Staged>(
    snapshot: &H::Snapshot,
    name: &str,
    request: &H::Request,
    batch: &mut Batch<H>,
) -> Call {
    let began = Instant::now();
    let said = evaluate(snapshot, name, request, batch);
    let (microseconds, Cost { fuel, budget, memory }) =
        (began.elapsed().as_micros() as u64, batch.cost());
    let fault = said.as_ref().err().map(|error| error.fault.clone());
    let effect = said.unwrap_or_default();
    let decisions = effect
        .decisions
        .into_iter()
        .map(|Decided { what, why, .. }| Decision { decision: what, reason: why });
    Call {
        subject: H::subject(request),
        decisions: decisions.collect(),
        remarks: effect.remarks,
        error: fault.as_ref().map(Fault::to_string),
        reason: fault.as_ref().map(Fault::reason),
        lasting_error: fault.map(|fault| match &fault {
            Fault::Failed(message) => format!("{}: {message}", fault.reason()),
            _ => fault.reason().into(),
        }),
        log: take_log(batch),
        fuel,
        fuel_budget: budget,
        memory_bytes: memory,
        microseconds,
    }
}

fn take_log<H: Staged>(batch: &mut Batch<H>) -> Vec<Logged> {
    batch
        .take_log()
        .into_iter()
        .map(|LogLine { level, message }| Logged { level, message })
        .collect()
}

impl Calls {
    pub fn has_failed(&self) -> bool {
        self.error.is_some() || self.calls.iter().any(|call| call.error.is_some())
    }

    pub fn load_lines(&self) -> Vec<String> {
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        warnings.chain(self.error.iter().map(|error| format!("error: {error}"))).collect()
    }

    pub fn expected(&self) -> Expected {
        let load = Some(("load".into(), self.load_lines())).filter(|(_, lines)| !lines.is_empty());
        Expected {
            answers: self
                .calls
                .iter()
                .map(|call| (call.subject.clone(), call.lines_with(&call.lasting_error)))
                .chain(load)
                .collect(),
        }
    }
}

impl Call {
    pub fn lines(&self) -> Vec<String> {
        self.lines_with(&self.error)
    }

    fn lines_with(&self, error: &Option<String>) -> Vec<String> {
        let decisions = self.decisions.iter().map(|Decision { decision, reason }| {
            if reason.is_empty() { decision.clone() } else { format!("{decision} ({reason})") }
        });
        decisions
            .chain(self.remarks.clone())
            .chain(error.iter().map(|error| format!("error: {error}")))
            .collect()
    }
}
