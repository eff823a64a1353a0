//! How a candidate policy differs from the running one.

use anyhow::{Result, anyhow};
use nodeward_api::{Comparison, HoldStatus};
use nodeward_jobs::HOOKS;
use nodeward_model::brake::Hold;
use nodeward_model::evaluation;
use nodeward_policies::{PolicyMode, PolicyObject, comparison_status, enforcing, run_trial};
use nodeward_runtime::brake::hold_status;
use nodeward_runtime::task::blocking;
use serde::Serialize;

use crate::commands::world::{Edition, Reader, Staged, World, with_hook};
use crate::output;

#[derive(Default, Serialize)]
pub struct Candidate {
    pub name: String,
    hook: String,
    /// Why the controller would refuse it.
    pub error: Option<String>,
    pub comparison: Option<Comparison>,
}

/// The policies that wait for `nodeward approve`, because something that they decided from is gone.
pub async fn holds(world: &World, reader: &Reader) -> Result<Vec<HoldStatus>> {
    let mut all = Vec::new();
    for hook in HOOKS {
        all.extend(with_hook!(hook, H => Ok(holds_of::<H>(world, reader).await))?);
    }
    Ok(all)
}

async fn holds_of<H: Staged>(world: &World, reader: &Reader) -> Vec<HoldStatus> {
    let each = reader.policy_holds::<H>().await.into_iter().map(|hold| {
        let dependents = H::dependents(&hold.policy, H::snapshot(world, reader).as_ref());
        hold_status(&Hold { dependents, ..hold })
    });
    each.collect()
}

pub fn hold_text(hold: &HoldStatus) -> String {
    output::hold(hold, &format!("Policy {} is held", hold.policy))
}

pub async fn compare(world: &World, reader: &Reader) -> Vec<Candidate> {
    let mut all = Vec::new();
    for object in reader.candidates().iter().filter(|object| object.mode != PolicyMode::Off) {
        let compared =
            with_hook!(object.hook.as_str(), H => compare_one::<H>(world, reader, object).await);
        let candidate = compared.unwrap_or_else(|error| Candidate {
            error: Some(error.to_string()),
            ..Candidate::default()
        });
        all.push(Candidate { name: object.name.clone(), hook: object.hook.clone(), ..candidate });
    }
    all
}

async fn compare_one<H: Staged>(
    world: &World,
    reader: &Reader,
    object: &PolicyObject,
) -> Result<Candidate> {
    let version = object.version_for::<H>().map_err(|why| anyhow!(why))?;
    let candidate = reader
        .load::<H>(&object.name, version, Edition::After)
        .await
        .map_err(|why| anyhow!(why))?;
    let Some(snapshot) = H::snapshot(world, reader) else { return Ok(Candidate::default()) };
    let rivals: Vec<_> = H::requests(&snapshot, &object.name)
        .iter()
        .filter_map(|request| H::rival(&snapshot, &object.name, request))
        .collect();
    let policy_set = reader
        .policy_set::<H>(Edition::Baseline, |name| {
            name == object.name || rivals.iter().any(|rival| **rival == *name)
        })
        .await;
    let running =
        policy_set.get(&*object.name).and_then(|it| it.running(&object.name).ok().cloned());
    let running = running.filter(|_| object.mode == PolicyMode::Enforce);
    Ok(blocking(move || {
        let comparison = evaluation::compare(
            &snapshot,
            &mut candidate.quiet_batch(),
            &mut enforcing(&policy_set),
            &|| false,
        );
        let refusal =
            running.and_then(|running| run_trial(&snapshot, &candidate, &running, &|| true).err());
        Candidate {
            error: refusal.map(|it| it.to_string()),
            comparison: Some(comparison_status(comparison)),
            ..Candidate::default()
        }
    })
    .await)
}

pub fn text(Candidate { name, hook, error, comparison }: &Candidate) -> Vec<String> {
    let title = format!("Candidate {name} ({hook})");
    vec![
        error.iter().map(|why| format!("{title} would be refused: {why}")).collect(),
        match comparison {
            Some(comparison) => {
                let (summary, examples) = output::comparison(&title, hook, comparison);
                [vec![summary], examples].concat().join("\n")
            }
            None if error.is_none() => format!("{title} loads, and there is nothing to ask it."),
            None => String::new(),
        },
    ]
}
