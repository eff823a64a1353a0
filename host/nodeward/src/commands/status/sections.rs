//! Builds the sections of `nodeward status`, with the problems first.

use std::cmp::Reverse;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use nodeward_api::{HostState, Mode, PolicyStatus, PoolStatus, Problem, ShadowStatus};
use nodeward_jobs::{Job, JobSummary};
use nodeward_model::text::joined;
use nodeward_output as output;
use nodeward_output::age;

use super::Status;
use super::screen::{BAD, GOOD, HEADING, Section, UNSETTLED};
use crate::holds::holds;
use crate::jobs::{for_each_job, subject_of};

pub fn all(status @ Status { host, pools, .. }: &Status) -> Vec<Section> {
    let mut sections = vec![headline(status)];
    sections.extend(attention_items(status));
    sections.extend(jobs(host));
    sections.extend(pool_table(pools));
    sections.extend(policies(&host.policies));
    sections.extend(host.policies.iter().filter_map(shadow));
    sections
}

/// Returns the True conditions of individual reconcilers, such as CidrDegraded.
fn failing(host: &HostState) -> impl Iterator<Item = &Condition> {
    let is_of_a_part = |it: &&Condition| it.type_.ends_with("Degraded") && it.type_ != "Degraded";
    host.conditions.iter().filter(is_of_a_part).filter(|it| it.status == "True")
}

fn headline(Status { host, absence, warning, .. }: &Status) -> Section {
    let find = |type_: &str, status: &str| {
        host.conditions.iter().find(|it| it.type_ == type_ && it.status == status)
    };
    let parts = joined(
        failing(host).map(|it| format!("{} for {}", it.type_, age(&it.last_transition_time))),
    );
    let progressing = find("Progressing", "True");
    let (state, style) = match progressing {
        _ if absence.is_some() => ("unknown", BAD),
        _ if find("Available", "False").is_some() => ("not Available", BAD),
        _ if find("Degraded", "True").is_some() => ("Degraded", BAD),
        Some(_) => ("Progressing", UNSETTLED),
        None => ("Ready", if parts.is_empty() { GOOD } else { UNSETTLED }),
    };
    let version = host.controller.as_ref().map_or("", |it| &it.version);
    let detail = absence.as_ref().unwrap_or(&parts);
    let heading =
        format!("nodeward {version}: {state}{}{detail}", if detail.is_empty() { "" } else { "; " });
    let entries = warning.iter().chain(progressing.map(|it| &it.message));
    Section::new(heading, style, entries.cloned().collect())
}

/// One entry of the NEEDS ATTENTION section.
struct AttentionItem {
    subject: String,
    reason: String,
    message: String,
}

impl AttentionItem {
    fn new(subject: String, reason: &str, message: &str) -> Self {
        Self { subject, reason: reason.into(), message: message.into() }
    }

    fn of(Problem { kind, name, reason, message }: &Problem) -> Self {
        Self::new(format!("{}/{name}", kind.to_lowercase()), reason, &output::inline(message))
    }
}

/// Builds the NEEDS ATTENTION section, or returns None if nothing needs attention.
fn attention_items(Status { host, pools, unread, .. }: &Status) -> Option<Section> {
    let HostState { drain, policies, .. } = host;
    let (mut lists, mut unlisted) = (Vec::new(), 0);
    for_each_job!(J => if let Some(summary) = J::summarize(host) {
        lists.extend(summary.problems);
        unlisted += summary.unlisted;
    });
    lists.push(unread);
    let holds = holds(host).map(|hold| AttentionItem {
        subject: format!("nodeward approve {}", hold.digest),
        reason: format!("held, {}", hold.reason),
        message: output::hold_in_full(hold),
    });
    let refused = policies.iter().filter(|it| !it.error.is_empty());
    let slots =
        pools.iter().flat_map(|(_, pool)| &pool.slots).filter(|slot| !slot.blockers.is_empty());
    let mut kinds: Vec<Vec<_>> = vec![
        holds.collect(),
        refused
            .map(|it| AttentionItem::new(format!("policy/{}", it.name), &it.phase, &it.error))
            .collect(),
        slots
            .map(|it| {
                let reason = format!("{}, out for {}", it.reason, age(&it.held_since));
                AttentionItem::new(
                    format!("node/{}", it.node),
                    &reason,
                    &output::inline(&it.message),
                )
            })
            .collect(),
    ];
    let is_listed = |it: &AttentionItem| {
        let mut problems = drain.iter().flat_map(|drain| &drain.problems).map(AttentionItem::of);
        problems.any(|other| other.subject == it.subject && other.reason == it.reason)
    };
    let stopped = pools.iter().filter_map(|(name, pool)| pool_attention_item(name, pool));
    kinds.push(stopped.filter(|it| !is_listed(it)).collect());
    kinds.extend(lists.iter().map(|list| list.iter().map(AttentionItem::of).collect()));

    // A reconciler's condition usually repeats its first problem, and is then left out.
    let is_new = |it: &&Condition| {
        let mut messages = kinds.iter().flatten().filter_map(|item| item.message.lines().next());
        !messages.any(|message| it.message.contains(message))
    };
    let conditions = failing(host)
        .filter(is_new)
        .map(|it| AttentionItem::new(it.type_.clone(), &it.reason, &it.message));
    kinds.insert(0, conditions.collect());

    // The kinds of problem are interleaved, so that twenty of one kind do not hide the only one of
    // another.
    let mut ranked: Vec<_> = kinds.iter().flat_map(|kind| kind.iter().enumerate()).collect();
    ranked.sort_by_key(|(turn, _)| *turn);
    let mut entries: Vec<_> = ranked
        .iter()
        .map(|(_, it)| format!("{} ({}): {}", it.subject, it.reason, it.message))
        .collect();
    entries.extend(
        (unlisted > 0).then(|| format!("… and {unlisted} more; `nodeward plan` lists them all")),
    );
    (!entries.is_empty()).then(|| Section::new("NEEDS ATTENTION", BAD, entries))
}

/// Returns the reason that a pool grants no slot, such as the reason that it was paused for.
fn pool_attention_item(name: &str, pool: &PoolStatus) -> Option<AttentionItem> {
    let ready =
        pool.conditions.iter().find(|it| it.type_ == "Ready" && it.reason != "AsExpected")?;
    let message = output::inline(&ready.message);
    Some(AttentionItem::new(format!("maintenancepool/{name}"), &ready.reason, &message))
}

fn jobs(host: &HostState) -> Vec<Section> {
    let (mut rows, mut tables) = (Vec::new(), Vec::new());
    for_each_job!(J => if let Some(JobSummary { mode, nodes, table, .. }) = J::summarize(host) {
        let mode = if mode == Mode::Enforce { "enforcing" } else { "observing" };
        rows.push([J::NAME.into(), mode.into(), nodes]);
        tables.extend(Section::table(&table));
    });
    rows.extend(host.agents.map(|it| {
        let nodes =
            format!("{} in all, {} updated, {} available", it.desired, it.updated, it.available);
        ["agents".into(), "-".into(), nodes]
    }));
    let overview = Section::table(&output::table(["JOB", "MODE", "NODES"], rows));
    overview.map(|it| Section { least: usize::MAX, ..it }).into_iter().chain(tables).collect()
}

fn pool_table(pools: &[(String, PoolStatus)]) -> Option<Section> {
    let mut pools: Vec<_> = pools.iter().collect();
    let is_rolling =
        |pool: &PoolStatus| pool.rollout.as_ref().is_some_and(|it| it.phase != "Complete");
    pools.sort_by_key(|(_, pool)| {
        Reverse((is_rolling(pool), pool.nodes.holding, pool.nodes.waiting))
    });
    let rows = pools.iter().map(|(name, PoolStatus { nodes, paused, rollout, .. })| {
        let rollout = rollout.as_ref().map_or("-".into(), |it| {
            let progress = format!("{}, {} of {}", it.phase, it.nodes.updated, it.nodes.total);
            if it.message.is_empty() { progress } else { format!("{progress}: {}", it.message) }
        });
        [
            format!("{name}{}", if *paused { " (paused)" } else { "" }),
            nodes.total.to_string(),
            format!("{} of {}", nodes.holding, nodes.max_parallel),
            nodes.waiting.to_string(),
            rollout,
        ]
    });
    Section::table(&output::table(["POOL", "NODES", "SLOTS", "WAITING", "ROLLOUT"], rows))
}

fn policies(policies: &[PolicyStatus]) -> Option<Section> {
    let mut policies: Vec<_> = policies.iter().collect();
    policies.sort_by_key(|it| (it.phase == PolicyStatus::RUNNING, it.config_map_version.is_none()));
    let rows = policies.iter().map(|it| {
        let phase = format!("{}{}", it.phase, if it.unused { " (unused)" } else { "" });
        [
            it.name.clone(),
            it.hook.clone(),
            it.mode.clone(),
            phase,
            short(&it.running),
            short(&it.wanted),
        ]
    });
    Section::table(&output::table(["POLICY", "HOOK", "MODE", "PHASE", "RUNNING", "WANTED"], rows))
}

/// Builds the section that compares a policy in shadow mode with the one that enforces.
fn shadow(policy: &PolicyStatus) -> Option<Section> {
    let ShadowStatus { enforcing, comparison } = policy.shadow.as_ref()?;
    let beside =
        if enforcing.is_empty() { String::new() } else { format!(", beside {}", short(enforcing)) };
    let (heading, examples) = output::comparison(
        &format!("Shadow {}{beside}", policy.name),
        subject_of(&policy.hook),
        comparison,
    );
    Some(Section { least: 0, ..Section::new(heading, HEADING, examples) })
}

/// Shortens a digest to twelve characters for a table.
fn short(digest: &str) -> String {
    if digest.is_empty() {
        "-".into()
    } else {
        digest.trim_start_matches("sha256:").chars().take(12).collect()
    }
}
