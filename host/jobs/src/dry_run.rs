//! A job's pass as the commands see it: planned from a one-shot source, and never applied.

use std::rc::Rc;
use std::sync::Arc;

use nodeward_api::Problem;
use nodeward_model::node::Node;
use nodeward_model::text::Text;
use nodeward_policies::{DefaultPolicy, EditStage, OneShotPolicies, PolicySet};
use nodeward_runtime::source::{OneShot, SourceError};
use nodeward_runtime::{ApiError, UnreadableLedger};
use serde::Serialize;

use crate::{Configs, Job, JobHook};

/// All that a command gives to the jobs.
pub struct Context {
    pub source: Rc<OneShot>,
    pub policies: OneShotPolicies,
    /// A command configures every job, even one that the controller has disabled.
    pub configs: Configs,
    /// The one node or pool that the command asks about, if the others do not matter.
    pub only: Option<String>,
    /// Whether the command plans a cluster or a dump as it stands, and so looks for lasting trouble too.
    pub is_audit: bool,
}

/// Why a job cannot be planned.
#[derive(Debug, thiserror::Error)]
pub enum DryRunError {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Ledger(#[from] UnreadableLedger),
    /// A cause that only one job has.
    #[error(transparent)]
    Job(Box<dyn std::error::Error + Send + Sync>),
}

/// The pass that a job would make now. These methods may call policies, so they block.
pub trait DryRun {
    /// Whether anything in the cluster suggests that this job is wanted.
    fn is_in_use(&self) -> bool {
        true
    }

    /// The job's part of `nodeward plan`.
    fn plan(&self) -> PlanSection;

    /// The job's part of `nodeward explain`. `rule` is the value of `--rule`.
    fn explain(&self, node: &Arc<Node>, rule: Option<&str>) -> Option<Section>;

    /// The policies that are asked about this node, each with the name of its hook.
    fn policies_asked(&self, _node: &Node) -> Vec<(&'static str, Text)> {
        Vec::new()
    }

    /// The Nodes as this pass would leave them, if it changes what other jobs select by.
    fn relabelled(&self) -> Option<Vec<Arc<Node>>> {
        None
    }

    /// What this job would do about such a change to the Nodes: each effect in words, with its node.
    fn effects(&self, _relabelled: &[Arc<Node>]) -> Vec<(String, Text)> {
        Vec::new()
    }
}

/// One job's part of a command's output.
#[derive(Default)]
pub struct Section {
    /// The top-level fields of the JSON or YAML.
    pub fields: Vec<(&'static str, Box<dyn erased_serde::Serialize>)>,
    /// The paragraphs of the text.
    pub text: Vec<String>,
    /// Whether `explain` leaves the text out for someone who uses only other jobs, or asks about a rule.
    pub is_optional: bool,
}

/// One job's part of a plan, and what it means for the exit code.
#[derive(Default)]
pub struct PlanSection {
    pub section: Section,
    /// A message for each piece of configuration that is refused or fails.
    pub refusals: Vec<String>,
    /// How many holds wait for an approval.
    pub holds: usize,
}

impl Context {
    pub fn config<J: Job>(&self) -> &J::Config {
        self.configs.get::<J>().expect("a command configures every job in the list")
    }

    pub fn default_policy<H: JobHook>(&self) -> &DefaultPolicy {
        H::default_policy(self.config::<H::Job>())
    }

    /// Loads those of a hook's policies that are needed.
    pub async fn policy_set<H: JobHook>(
        &self,
        stage: EditStage,
        is_needed: impl Fn(&str) -> bool,
    ) -> PolicySet<H> {
        self.policies.policy_set(self.default_policy::<H>(), stage, is_needed).await
    }

    /// Whether a controller has reported, and runs without this job.
    pub fn is_disabled<J: Job>(&self) -> bool {
        let status = &self.source.status;
        match &status.controller {
            None => false,
            // A status that 0.1.0 stored has no `jobFlags`.
            Some(it) if it.job_flags.is_empty() => J::summarize(status).is_none(),
            Some(it) => !it.job_flags.contains_key(J::NAME),
        }
    }
}

impl Section {
    pub fn new(field: &'static str, text: Vec<String>, value: impl Serialize + 'static) -> Self {
        Self { fields: vec![(field, Box::new(value))], text, is_optional: false }
    }
}

/// Whether a reason says that a policy gave no answer.
pub(crate) fn is_policy_failure(reason: &str) -> bool {
    reason.starts_with("Policy") && reason != "PolicyWarning"
}

/// Describes the problems that are refusals: a policy's failures, and those with one of these reasons.
/// The other problems, such as a full range, are about the cluster and not its configuration.
pub(crate) fn refusals<'a>(
    problems: impl IntoIterator<Item = &'a Problem>,
    reasons: &[&str],
) -> Vec<String> {
    let is_refusal =
        |it: &&Problem| reasons.contains(&&*it.reason) || is_policy_failure(&it.reason);
    let refused = problems.into_iter().filter(is_refusal);
    refused.map(|Problem { kind, name, message, .. }| format!("{kind} {name}: {message}")).collect()
}
