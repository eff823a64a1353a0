//! `nodeward status`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, bail};
use k8s_openapi::api::coordination::v1::Lease;
use nodeward_api::{
    HOW_TO_INSTALL, HostState, HostStatus, Mode, PolicyStatus, RolloutCounts, SINGLETON,
    ShadowStatus,
};
use nodeward_cluster::{Client, Collection, LEASE_NAME, list_all};
use nodeward_controller::policies::{PolicyObject, config_maps};
use nodeward_core::text::counted;
use tokio::time::{Instant, sleep};

use crate::flags::{self, Connection};
use crate::output::{self, Output};

const POLL: Duration = Duration::from_millis(500);

/// Allows for this machine's clock being out of step with the leader's.
const STALE_AFTER_SECONDS: i64 = 120;

/// Show what the controller is doing, and what is stuck
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward status --wait --timeout=2m")]
pub struct Args {
    /// Wait until it is Ready, no job is failing, and each policy runs as its ConfigMap now asks. Exit with 1 if that takes too long, or at once if a policy is refused
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = flags::duration, requires = "wait")]
    timeout: Duration,
    #[command(flatten)]
    output: Output,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let client = connection.client().await?;
    let deadline = Instant::now() + args.timeout;
    let (state, is_stale, outlook) = loop {
        let found = read(&client).await;
        let outlook = match &found {
            Ok((state, false)) if args.wait => outlook(&client, state).await,
            _ => Outlook::NotYet,
        };
        if !args.wait || outlook != Outlook::NotYet || Instant::now() >= deadline {
            let (state, is_stale) = found?;
            break (state, is_stale, outlook);
        }
        sleep(POLL).await;
    };

    args.output.print(&state, text)?;
    if is_stale {
        eprintln!("warning: no controller holds the Lease, so this may be out of date");
    }
    match outlook {
        Outlook::NotYet if args.wait => {
            let failing =
                state.conditions.iter().filter(|it| it.type_ != "Ready" && !it.message.is_empty());
            let loading = state.policies.iter().filter(|it| it.phase == PolicyStatus::LOADING);
            let mut causes = failing
                .map(|it| it.message.clone())
                .chain(loading.map(|it| format!("policy {} is loading", it.name)));
            let cause = causes.next().unwrap_or("the controller has not caught up".into());
            bail!("nodeward is still not well after {:?}: {cause}", args.timeout)
        }
        Outlook::Refused(why) => bail!(why),
        _ => Ok(()),
    }
}

#[derive(PartialEq, Eq)]
enum Outlook {
    Well,
    NotYet,
    Refused(String),
}

async fn outlook(client: &Client, state: &HostState) -> Outlook {
    let refused = state.policies.iter().find(|policy| policy.phase == PolicyStatus::REFUSED);
    let is_done = |policy: &PolicyStatus| {
        [PolicyStatus::RUNNING, PolicyStatus::OFF].contains(&&*policy.phase)
    };
    let outlook = match refused {
        Some(PolicyStatus { name, error, .. }) => {
            Outlook::Refused(format!("policy {name} is refused: {error}"))
        }
        None if is_well(state) && state.policies.iter().all(is_done) => Outlook::Well,
        None => return Outlook::NotYet,
    };
    if has_seen_policies(client, state).await { outlook } else { Outlook::NotYet }
}

/// Just after an apply, the status still speaks of the ConfigMaps as they were.
async fn has_seen_policies(client: &Client, state: &HostState) -> bool {
    let Some(controller) = state.controller.as_ref().filter(|_| !state.policies.is_empty()) else {
        return true;
    };
    let versions = list_all(client, &config_maps(&controller.namespace), |json| {
        PolicyObject::decode(json).resource_version
    })
    .await;
    match versions {
        Ok(versions) => {
            versions.iter().collect::<BTreeSet<_>>()
                == state.policies.iter().filter_map(|it| it.config_map_version.as_ref()).collect()
        }
        Err(error) if error.code() == Some(403) => {
            eprintln!(
                "warning: the status may not show the latest edit of a policy: {}",
                output::safe(&error.to_string())
            );
            true
        }
        Err(_) => false,
    }
}

/// The status, and whether its writer seems to have gone.
async fn read(client: &Client) -> Result<(HostState, bool)> {
    let statuses = Collection::of::<HostStatus>();
    let state =
        client.get::<HostStatus>(&statuses, SINGLETON).await?.and_then(|object| object.status);
    let Some((controller, state)) =
        state.and_then(|state| Some((state.controller.clone()?, state)))
    else {
        if !client.serves(&statuses).await? {
            bail!(HOW_TO_INSTALL);
        }
        bail!(
            "no controller has reported yet; see whether `nodeward controller` is running, and its log"
        );
    };

    if !controller.leader_election {
        return Ok((state, false));
    }
    // A user may be allowed to read the status, and not the Lease.
    let leases = Collection::in_namespace::<Lease>(&controller.namespace);
    let lease = client.get::<Lease>(&leases, LEASE_NAME).await;
    let is_stale = lease.ok().flatten().and_then(|lease| lease.spec).is_some_and(|spec| {
        let age = nodeward_controller::now() - spec.renew_time.map_or(0, |time| time.0.as_second());
        spec.holder_identity.unwrap_or_default().is_empty() || age > STALE_AFTER_SECONDS
    });
    Ok((state, is_stale))
}

fn is_well(state: &HostState) -> bool {
    state.conditions.iter().all(|condition| match condition.type_.as_str() {
        "Ready" => condition.status == "True",
        other => !other.ends_with("Degraded") || condition.status == "False",
    })
}

fn text(state: &HostState) -> Vec<String> {
    // A loop's own condition matters only while it is failing.
    let is_overall =
        |type_: &str| matches!(type_, "Ready" | "Available" | "Progressing" | "Degraded");
    let conditions =
        state.conditions.iter().filter(|c| is_overall(&c.type_) || c.status == "True").map(|c| {
            let message = if c.type_ == "Ready" { String::new() } else { c.message.clone() };
            [
                c.type_.clone(),
                c.status.clone(),
                c.last_transition_time.0.to_string(),
                c.reason.clone(),
                message,
            ]
        });
    let short = |digest: &str| {
        if digest.is_empty() { "-".into() } else { digest.chars().take(19).collect() }
    };
    let policies = state.policies.iter().map(|p| {
        [
            p.name.clone(),
            p.hook.clone(),
            p.mode.clone(),
            format!("{}{}", p.phase, if p.unused { " (unused)" } else { "" }),
            short(&p.running),
            short(&p.wanted),
            p.error.clone(),
        ]
    });

    let mut paragraphs =
        vec![output::table(["CONDITION", "STATUS", "SINCE", "REASON", "MESSAGE"], conditions)];
    if let Some(cidr) = &state.cidr {
        let (mode, pending) = match cidr.mode {
            Mode::Enforce => ("enforcing", "getting them"),
            Mode::Observe => ("observing; --enforce=cidr hands them out", "would get them"),
        };
        paragraphs.extend([
            format!("Pod CIDRs: {mode}\n{}", output::node_counts(cidr.nodes, pending)),
            output::problems("WAITING", &cidr.waiting, cidr.nodes.waiting.try_into().unwrap_or(0)),
            output::problems("PROBLEM", &cidr.problems, cidr.problem_count.try_into().unwrap_or(0)),
            output::ranges(&cidr.ranges),
        ]);
    }
    if let Some(labels) = &state.labels {
        let (mode, pending) = match labels.mode {
            Mode::Enforce => ("enforcing", "being written"),
            Mode::Observe => ("observing; --enforce=labels writes them", "would be written"),
        };
        paragraphs.extend([
            format!("Labels: {mode}\n{}", output::label_counts(labels.nodes, pending)),
            output::holds(&labels.holds, labels.hold_count.try_into().unwrap_or(0), true),
            output::problems(
                "PROBLEM",
                &labels.problems,
                labels.problem_count.try_into().unwrap_or(0),
            ),
        ]);
    }
    if let Some(drain) = &state.drain {
        let (mode, holding) = match drain.mode {
            Mode::Enforce => ("enforcing", "holding slots"),
            Mode::Observe => ("observing; --enforce=drain carries them out", "would get slots"),
        };
        let pools = counted(drain.pool_count.try_into().unwrap_or(0), "pool");
        paragraphs.extend([
            format!(
                "Drains: {mode}\nNodes: {} waiting, {} {holding}; {pools}",
                drain.waiting, drain.holding
            ),
            output::problems(
                "PROBLEM",
                &drain.problems,
                drain.problem_count.try_into().unwrap_or(0),
            ),
        ]);
    }
    if let Some(sriov) = state.sriov.as_ref().filter(|it| it.nodes.total + it.policy_count > 0) {
        let mode = if sriov.mode == Mode::Enforce {
            "enforcing"
        } else {
            "observing; --enforce=sriov configures it"
        };
        let RolloutCounts { updated, updating, waiting, failed, .. } = sriov.nodes;
        paragraphs.extend([
            format!("SR-IOV: {mode}\nPolicies: {} in the namespace {}, which make revision {}\nNodes: {updated} updated, {updating} updating, {waiting} waiting, {failed} failed or refused", sriov.policy_count, sriov.namespace, sriov.target),
            output::problems("PROBLEM", &sriov.problems, sriov.problem_count.try_into().unwrap_or(0)),
        ]);
    }
    paragraphs.extend(state.agents.map(|it| {
        format!("Agents: {} updated and {} available, of {}", it.updated, it.available, it.desired)
    }));
    paragraphs.push(output::table(
        ["POLICY", "HOOK", "MODE", "PHASE", "RUNNING", "WANTED", "ERROR"],
        policies,
    ));
    paragraphs.extend(state.policies.iter().filter_map(|policy| {
        let ShadowStatus { enforcing, comparison } = policy.shadow.as_ref()?;
        let beside = if enforcing.is_empty() {
            String::new()
        } else {
            format!(", beside {}", short(enforcing))
        };
        Some(output::comparison(
            &format!("Shadow {}{beside}", policy.name),
            &policy.hook,
            comparison,
        ))
    }));
    paragraphs
}
