//! Checks the policies for `nodeward plan`, and compares each candidate with the running policy.

use anyhow::{Result, anyhow};
use nodeward_api::{Comparison, HoldStatus};
use nodeward_jobs::{Context, JobHook};
use nodeward_model::brake::Hold;
use nodeward_model::evaluation;
use nodeward_output as output;
use nodeward_policies::{
    EditStage, PolicyMode, PolicyObject, PolicyState, comparison_status, enforcing, run_trial,
};
use nodeward_runtime::brake::hold_status;
use serde::Serialize;

use crate::jobs::{for_each_hook, subject_of, with_hook};

/// The result of loading a candidate policy and comparing it with the running one.
#[derive(Default, Serialize)]
pub struct Candidate {
    name: String,
    hook: String,
    /// Why the controller would refuse it.
    error: Option<String>,
    comparison: Option<Comparison>,
}

/// Records a refusal for each policy in a cluster dump that no job uses and that fails to load. No
/// controller has checked the policies of a dump.
pub async fn check_unused(context: &Context) {
    for PolicyObject { name, hook, .. } in context.policies.unchecked().map(|it| &**it) {
        if let Err(why) = with_hook!(hook, H => check_if_unused::<H>(context, name).await) {
            context.policies.refuse(format!("ConfigMap {name}: {why}"));
        }
    }
}

async fn check_if_unused<H: JobHook>(context: &Context, name: &str) -> Result<()> {
    let is_unused = context.policies.version_of::<H>(name).is_none();
    let policy_set =
        context.policy_set::<H>(EditStage::After, |other| is_unused && other == name).await;
    match policy_set.get(name) {
        Some(PolicyState::Started(Err(why))) => Err(anyhow!(why.clone())),
        _ => Ok(()),
    }
}

/// Returns the holds of policies that wait for `nodeward approve` because an object that they
/// decided from is gone.
pub async fn holds(context: &Context) -> Vec<HoldStatus> {
    let mut all = Vec::new();
    for_each_hook!(H => all.extend(holds_of::<H>(context).await));
    all
}

async fn holds_of<H: JobHook>(context: &Context) -> Vec<HoldStatus> {
    let holds = context.policies.holds::<H>(context.default_policy::<H>()).await;
    if holds.is_empty() {
        return Vec::new();
    }
    let snapshot = H::snapshot(context).await.unwrap_or_else(|error| {
        output::warn(&format!("what depends on a held policy is not shown: {error}"));
        None
    });
    let each = holds.into_iter().map(|hold| {
        hold_status(&Hold { dependents: H::dependents(&hold.policy, snapshot.as_ref()), ..hold })
    });
    each.collect()
}

pub fn hold_text(hold: &HoldStatus) -> String {
    output::hold(hold, &format!("Policy {} is held", hold.policy))
}

/// Compares each candidate policy that is not turned off with the policies that are running.
/// It fails only if the cluster cannot be read, which is no fault of a candidate.
pub async fn compare(context: &Context) -> Result<Vec<Candidate>> {
    let mut all = Vec::new();
    for object in context.policies.candidates().filter(|object| object.mode != PolicyMode::Off) {
        let compared = with_hook!(&object.hook, H => {
            let snapshot = H::snapshot(context).await?;
            compare_one::<H>(context, object, snapshot).await
        });
        let candidate = compared.unwrap_or_else(|error| Candidate {
            error: Some(error.to_string()),
            ..Candidate::default()
        });
        all.push(Candidate { name: object.name.clone(), hook: object.hook.clone(), ..candidate });
    }
    Ok(all)
}

async fn compare_one<H: JobHook>(
    context: &Context,
    object: &PolicyObject,
    snapshot: Option<H::Snapshot>,
) -> Result<Candidate> {
    let name = &object.name;
    let version = object.version_for::<H>().map_err(|why| anyhow!(why))?;
    let candidate = context.policies.load::<H>(name, version, EditStage::After).await;
    let candidate = candidate.map_err(|why| anyhow!(why))?;
    let Some(snapshot) = snapshot else { return Ok(Candidate::default()) };

    let requests = H::requests(&snapshot, name);
    let rivals: Vec<_> = requests.iter().filter_map(|it| H::rival(&snapshot, name, it)).collect();
    let is_needed = |other: &str| other == name || rivals.iter().any(|rival| **rival == *other);
    let policy_set = context.policy_set::<H>(EditStage::Baseline, is_needed).await;
    let comparison = evaluation::compare(
        &snapshot,
        &mut candidate.quiet_batch(),
        &mut enforcing(&policy_set),
        &|| false,
    );

    let running = policy_set.get(&**name).and_then(|it| it.running(name).ok());
    let trial = || run_trial(&snapshot, &candidate, running.map(|it| &**it), &|| true).err();
    let refusal = (object.mode == PolicyMode::Enforce).then(trial).flatten();
    Ok(Candidate {
        error: refusal.map(|it| it.to_string()),
        comparison: Some(comparison_status(comparison)),
        ..Candidate::default()
    })
}

/// Returns a message for each candidate that would be refused, or that fails on a node or a pool.
pub fn refusals(candidates: &[Candidate]) -> Vec<String> {
    let refusals =
        candidates.iter().filter_map(|Candidate { name, error, comparison, .. }| {
            match (error, comparison) {
                (Some(_), _) => Some(format!("policy {name} would be refused")),
                (None, Some(it)) if it.failed > 0 => {
                    Some(format!("policy {name} fails on {} of {}", it.failed, it.subjects))
                }
                (None, _) => None,
            }
        });
    refusals.collect()
}

pub fn text(Candidate { name, hook, error, comparison }: &Candidate) -> Vec<String> {
    let title = format!("Candidate {name} ({hook})");
    vec![
        error.iter().map(|why| format!("{title} would be refused: {why}")).collect(),
        match comparison {
            Some(comparison) => {
                let (summary, examples) = output::comparison(&title, subject_of(hook), comparison);
                [vec![summary], examples].concat().join("\n")
            }
            None if error.is_none() => format!("{title} loads, and there is nothing to ask it."),
            None => String::new(),
        },
    ]
}
