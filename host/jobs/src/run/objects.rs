//! MaintenanceRuns, and the two ledgers.

use std::sync::Arc;

use nodeward_api::{
    DrainLedger, MaintenanceRun, MaintenanceRunSpec, RebootPolicy, RunLedgerSpec, RunPhase,
    RunStatus, SINGLETON,
};
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::parse_seconds;
use nodeward_model::text::printable;
use nodeward_runtime::source::Object;
use nodeward_runtime::{Collection, UnreadableLedger, to_fields};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::planner::{Ledger, Reboot, Run, Step, short_hash};
use crate::drain;
use crate::drain::planner::RETRY;
use crate::object_status::{RawObject, Stored};

/// A MaintenanceRun, with its templates and its stored status.
#[derive(Debug, PartialEq)]
pub struct RunObject {
    pub stored: Stored<RunStatus>,
    pub run: Arc<Run>,
    work: Value,
    verify: Option<Value>,
    /// Whether only a finalizer keeps it. It then counts as deleted.
    pub is_deleting: bool,
}

/// Why a run's spec is refused. The text begins with the field's path.
#[derive(Debug, thiserror::Error)]
enum SpecError {
    #[error(transparent)]
    Decode(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("{0}")]
    Selector(String),
    #[error("timeout is {0:?}, not a duration such as 90s or 1h30m")]
    Timeout(String),
    #[error("{}.spec.{field} {problem}", .step.name())]
    Template { step: Step, field: &'static str, problem: &'static str },
}

impl Object for RunObject {
    type Kind = MaintenanceRun;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }

    fn all() -> Collection {
        Collection::of::<MaintenanceRun>().versioned()
    }

    fn refusal(&self) -> Option<&str> {
        self.run.error.as_deref()
    }

    /// An edit keeps the run's identity and its progress.
    fn applied_over(self, live: &Self) -> Self {
        let Run { uid, created, reported_attempts, reported_successes, .. } = Run::clone(&live.run);
        let run =
            Run { uid, created, reported_attempts, reported_successes, ..Run::clone(&self.run) };
        Self { run: run.into(), ..self }
    }
}

impl RunObject {
    pub fn decode(json: &str) -> Self {
        let raw = RawObject::read(json);
        let (stored, spec): (Stored<RunStatus>, _) = (raw.stored(), &raw.spec);
        let count = |count: i64| usize::try_from(count).unwrap_or(0);
        let RunStatus { phase, nodes, attempts, .. } = stored.status;
        let reboot = spec["reboot"].as_str().unwrap_or("Never");
        let mut run = Run {
            name: raw.metadata.name.as_str().into(),
            uid: raw.metadata.uid.as_str().into(),
            created: raw.metadata.creation_timestamp.map_or(0, |time| time.as_second()),
            digest: short_hash(&json!([spec["work"], reboot, spec["verify"]]).to_string()).into(),
            selector_digest: short_hash(&spec["nodeSelector"].to_string()).into(),
            retry: raw.metadata.annotations.get(RETRY).map_or("", |it| it).into(),
            timeout: Run::TIMEOUT,
            reported_attempts: count(attempts) as u64,
            reported_failures: stored
                .status
                .failed
                .iter()
                .map(|it| it.node.as_str().into())
                .collect(),
            reported_successes: (phase == Some(RunPhase::Succeeded))
                .then(|| count(nodes.succeeded)),
            ..Run::default()
        };
        run.error = fill(&mut run, spec).err().map(|error| printable(&error.to_string(), 600));
        Self {
            work: spec["work"].clone(),
            verify: spec.get("verify").filter(|it| !it.is_null()).cloned(),
            is_deleting: raw.metadata.deletion_timestamp.is_some(),
            run: run.into(),
            stored,
        }
    }

    pub fn template(&self, step: Step) -> Option<&Value> {
        match step {
            Step::Work => Some(&self.work),
            Step::Verify => self.verify.as_ref(),
        }
    }
}

fn fill(run: &mut Run, written: &Value) -> Result<(), SpecError> {
    let selector =
        written.get("nodeSelector").filter(|it| !it.is_null()).map(LabelSelector::from_object);
    let selector = selector.transpose();
    // An invalid run still has its nodes and its steps, which the nodes that have begun need.
    if let Ok(selector) = &selector {
        run.selector.clone_from(selector);
    }
    let spec: MaintenanceRunSpec = serde_path_to_error::deserialize(written)?;
    run.reboot = match spec.reboot {
        None | Some(RebootPolicy::Never) => Reboot::Never,
        Some(RebootPolicy::IfRequired) => Reboot::IfRequired,
        Some(RebootPolicy::Always) => Reboot::Always,
        Some(RebootPolicy::ByWork) => Reboot::ByWork,
    };
    (run.has_verify, run.is_suspended) = (spec.verify.is_some(), spec.suspend);
    selector.map_err(|error| SpecError::Selector(error.to_string()))?;
    run.order_key = spec.order.map(|order| order.key.into());
    run.max_failures = spec.max_failures.try_into().unwrap_or(0);
    if let Some(text) = spec.timeout {
        run.timeout = parse_seconds(&text).filter(|it| *it > 0).ok_or(SpecError::Timeout(text))?;
    }
    check_template(Step::Work, &spec.work.0)?;
    spec.verify.map_or(Ok(()), |verify| check_template(Step::Verify, &verify.0))
}

/// Refuses the fields that a run cannot support. The API server checks the rest in a dry run.
fn check_template(step: Step, template: &Value) -> Result<(), SpecError> {
    let spec = &template["spec"];
    let (field, problem) = if spec["containers"].as_array().is_none_or(Vec::is_empty) {
        ("containers", "must have a container")
    } else if !spec["restartPolicy"].is_null() && spec["restartPolicy"] != "Never" {
        ("restartPolicy", "must be Never, since work is started once")
    } else {
        let placing = ["nodeName", "nodeSelector", "affinity", "schedulerName", "schedulingGates"];
        let Some(field) = placing.into_iter().find(|it| !spec[it].is_null()) else { return Ok(()) };
        (field, "cannot be set, since the run's own nodeSelector chooses the nodes")
    };
    Err(SpecError::Template { step, field, problem })
}

/// The drain job's ledger, or None if it cannot be read.
#[derive(Debug, PartialEq)]
pub struct DrainsObject(pub Option<Arc<drain::planner::Ledger>>);

impl Object for DrainsObject {
    type Kind = DrainLedger;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        |json| {
            let ledger = serde_json::from_str::<DrainLedger>(json).ok();
            // The rest changes often, and would only wake this job.
            let wanted = |drain::planner::Ledger { slots, repairs, overrides, .. }| {
                drain::planner::Ledger { slots, repairs, overrides, ..Default::default() }.into()
            };
            Self(ledger.and_then(|it| drain::read_ledger(&it.spec).ok()).map(wanted))
        }
    }

    fn all() -> Collection {
        Collection::of::<DrainLedger>().with_field("metadata.name", SINGLETON)
    }
}

pub fn read_ledger(spec: &RunLedgerSpec) -> Result<Ledger, UnreadableLedger> {
    fn read<T: Default + DeserializeOwned>(
        fields: &Map<String, Value>,
    ) -> Result<T, UnreadableLedger> {
        if fields.is_empty() {
            return Ok(T::default());
        }
        serde_path_to_error::deserialize(fields)
            .map_err(|error| UnreadableLedger(format!("the RunLedger cannot be read: {error}")))
    }
    Ok(Ledger { progress: read(&spec.progress)?, requests: read(&spec.requests)? })
}

pub(super) fn write_ledger(ledger: &Ledger, spec: &mut RunLedgerSpec) {
    (spec.progress, spec.requests) = (to_fields(&ledger.progress), to_fields(&ledger.requests));
}
