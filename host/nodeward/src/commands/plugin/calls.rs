//! Calls a policy for each node or pool of a snapshot, and records the answers, logs and costs.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nodeward_jobs::JobHook;
use nodeward_model::evaluation::{Decided, evaluate};
use nodeward_model::policy::Fault;
use nodeward_policies::{EditStage, Running};
use nodeward_sandbox::{Batch, Cost, LogLine};
use serde::Serialize;

use crate::commands::case::Expected;
use crate::commands::inputs::Inputs;
use crate::commands::project::Project;
use crate::jobs::with_hook;

/// The results of loading one policy and calling it for each node or pool.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Calls {
    pub policy: String,
    pub hook: &'static str,
    /// Why the policy failed to load.
    pub error: Option<String>,
    /// The warnings that the policy gave while loading.
    pub warnings: Vec<String>,
    /// The lines that the policy logged while loading.
    pub log: Vec<LogEntry>,
    pub calls: Vec<Call>,
}

/// The result of calling a policy for one node or pool.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    /// What the call was about, such as `node worker-1`.
    pub subject: String,
    pub decisions: Vec<Decision>,
    pub remarks: Vec<String>,
    pub error: Option<String>,
    /// The error's CamelCase reason, as Events show it.
    pub reason: Option<&'static str>,
    /// The error as a test case records it. The host's own wording is left out, because that may
    /// change between releases.
    #[serde(skip)]
    pub stable_error: Option<String>,
    pub log: Vec<LogEntry>,
    pub fuel: u64,
    pub fuel_budget: u64,
    pub memory_bytes: usize,
    pub microseconds: u64,
}

/// One decision of a policy, with the reason that the policy gave.
#[derive(Serialize)]
pub struct Decision {
    decision: String,
    reason: String,
}

/// One line that a policy logged.
#[derive(Serialize)]
pub struct LogEntry {
    pub level: &'static str,
    pub message: String,
}

/// Runs a policy from disk on the command's inputs.
pub async fn call_project(inputs: &mut Inputs, project: &Project) -> Result<Calls> {
    let (object, context) = (inputs.add(project), &inputs.context);
    with_hook!(&project.hook, H => {
        let snapshot = H::snapshot(context).await?;
        let loaded = match object.version_for::<H>() {
            Ok(version) => context.policies.load::<H>(&object.name, version, EditStage::After).await,
            Err(why) => Err(why.to_string()),
        };
        call_all(snapshot, &object.name, loaded, context.only.as_deref())
    })
}

/// Calls a loaded policy for each node or pool of the snapshot, or just for the one that `only`
/// names.
pub fn call_all<H: JobHook>(
    snapshot: Option<H::Snapshot>,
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
            H::SUBJECT,
            H::NAME,
            H::NEEDS
        ),
        None => format!("there is nothing to ask about: a {} policy needs {}", H::NAME, H::NEEDS),
    };
    let snapshot = snapshot.with_context(nothing)?;
    let mut requests = H::requests(&snapshot, name);
    requests.retain(|request| {
        only.is_none_or(|only| {
            H::subject(request).split_once(' ').is_some_and(|(_, it)| it == only)
        })
    });
    ensure!(!requests.is_empty(), nothing());

    all.warnings = loaded.warnings().to_vec();
    for request in &requests {
        // Each call gets a fresh instance, so that its fuel and memory do not depend on earlier
        // calls.
        let mut batch = loaded.quiet_batch();
        let _ = batch.warm();
        all.log = take_log(&mut batch);
        all.calls.push(call(&snapshot, &all.policy, request, &mut batch));
    }
    Ok(all)
}

fn call<H: JobHook>(
    snapshot: &H::Snapshot,
    name: &str,
    request: &H::Request,
    batch: &mut Batch<H>,
) -> Call {
    let began = Instant::now();
    let result = evaluate(snapshot, name, request, batch);
    let (microseconds, Cost { fuel, budget, memory }) =
        (began.elapsed().as_micros() as u64, batch.cost());
    let fault = result.as_ref().err().map(|error| error.fault.clone());
    let effect = result.unwrap_or_default();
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
        stable_error: fault.map(|fault| match &fault {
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

fn take_log<H: JobHook>(batch: &mut Batch<H>) -> Vec<LogEntry> {
    batch
        .take_log()
        .into_iter()
        .map(|LogLine { level, message }| LogEntry { level, message })
        .collect()
}

impl Calls {
    pub fn has_failed(&self) -> bool {
        self.error.is_some() || self.calls.iter().any(|call| call.error.is_some())
    }

    /// Returns the warnings and the error from loading the policy, as lines of text.
    pub fn load_lines(&self) -> Vec<String> {
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        warnings.chain(self.error.iter().map(|error| format!("error: {error}"))).collect()
    }

    /// Returns the answers in the form that a test case records.
    pub fn expected(&self) -> Expected {
        let load = Some(("load".into(), self.load_lines())).filter(|(_, lines)| !lines.is_empty());
        Expected {
            answers: self
                .calls
                .iter()
                .map(|call| (call.subject.clone(), call.lines_with(&call.stable_error)))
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
