//! The ledger, to and from what is stored.

use std::collections::BTreeMap;

use nodeward_api::{
    AnswerEntry, AttemptEntry, BackoffEntry, DrainLedgerSpec, MembersEntry, SelectorEntry,
    SlotEntry,
};
use nodeward_model::text::texts;
use nodeward_runtime::UnreadableLedger;
use nodeward_runtime::clock::time;
use nodeward_runtime::to_fields;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::planner::{
    Attempt, Backoff, Daemon, Disruption, Emptied, EndedTrip, Eviction, KnownSelector, Ledger,
    Membership, Memberships, Origin, Phase, PodWait, Slot, SlotId, Tool, Trip,
};

/// The scopes of answers that left pods running.
const NO_PODS: &str = "no-pods";
const SOME_PODS: &str = "some-pods";

/// Fails on a slot that it does not understand, since passing over one could exceed the budget.
pub fn read_ledger(spec: &DrainLedgerSpec) -> Result<Ledger, UnreadableLedger> {
    let slots = spec.slots.iter().map(|entry| {
        let phase = Phase::ALL.into_iter().find(|phase| phase.name() == entry.phase);
        let unknown = || {
            format!("the DrainLedger gives node {} the unknown phase {:?}", entry.node, entry.phase)
        };
        Ok(Slot {
            id: SlotId(entry.id.as_str().into()),
            node: entry.node.as_str().into(),
            uid: entry.uid.as_str().into(),
            pool: entry.pool.as_str().into(),
            granted: entry.granted.0.as_second(),
            phase: phase.ok_or_else(unknown)?,
            since: entry.since.0.as_second(),
            is_charged: entry.charged,
            has_drained: entry.has_drained,
            emptied: match entry.answered.first().map(|answer| &*answer.scope) {
                Some(NO_PODS) => Emptied::NotAtAll,
                Some(SOME_PODS) => Emptied::Partly,
                _ => Emptied::Fully,
            },
            turn: entry.turn.iter().map(|token| token.as_str().into()).collect(),
            pod_waits: entry
                .pod_waits
                .iter()
                .filter_map(|it| PodWait::deserialize(it).ok())
                .collect(),
            scope: Disruption::ALL
                .into_iter()
                .find(|it| entry.answered.iter().any(|answer| answer.scope == it.name()))
                .unwrap_or_default(),
            answered: entry.answered.iter().map(|answer| answer.token.as_str().into()).collect(),
            origin: Origin {
                requested_at: entry.requested_at.as_ref().map(|at| at.0.as_second()),
                has_need: entry.has_need,
                has_run: entry.has_run,
                tool: entry.tool.as_deref().and_then(Tool::named),
            },
            is_acknowledged: entry.acknowledged,
            unheard_since: entry.unheard_since.as_ref().map(|at| at.0.as_second()),
            is_suspended: entry.suspended,
            was_unfit: entry.unfit,
            is_abandoned: entry.abandoned,
            daemons: entry.daemons.iter().filter_map(|text| Daemon::parse(text)).collect(),
            daemon_missing_since: entry.daemon_missing_since.as_ref().map(|at| at.0.as_second()),
            evicted_once: (entry.evicted_once.as_ref())
                .map(|uids| uids.iter().map(|uid| uid.as_str().into()).collect()),
            labels: entry.labels.clone().into_iter().collect(),
            timeout: entry.timeout_seconds.unwrap_or(Eviction::default().timeout),
            settle: entry.settle_seconds.unwrap_or(0),
            fit_for: entry.fit_for.as_deref().map(Into::into),
            awaited_state: entry.awaited_state.clone(),
            verdict: entry.verdict.as_deref().map(Into::into),
            trip: match Trip::deserialize(&entry.trip) {
                Ok(trip) if !trip.id.is_empty() => trip,
                // 0.1.0 kept no history, and a damaged one is no reason to stop.
                _ => Trip { id: entry.id.as_str().into(), ..Trip::default() },
            },
        })
    });
    let attempt = |entry: &AttemptEntry| Attempt {
        started: entry.started.0.as_second(),
        ended: entry.ended.0.as_second(),
        reason: entry.reason.clone(),
    };
    let backoffs = spec.backoffs.iter().map(|entry| Backoff {
        node: entry.node.as_str().into(),
        uid: entry.uid.as_str().into(),
        until: entry.until.0.as_second(),
        retry: entry.retry.as_deref().map(Into::into),
        attempts: entry.attempts.iter().map(attempt).collect(),
        tokens: entry.tokens.iter().map(|token| token.as_str().into()).collect(),
    });
    Ok(Ledger {
        slots: slots.collect::<Result<_, _>>().map_err(UnreadableLedger)?,
        backoffs: backoffs.collect(),
        stalls: spec
            .stalls
            .iter()
            .map(|(node, at)| (node.as_str().into(), at.0.as_second()))
            .collect(),
        memberships: read_memberships(spec),
        repairs: read_all("repairs", &spec.repairs)?,
        overrides: read_all("overridden", &spec.overridden)?,
        ended: spec.ended.iter().filter_map(|it| EndedTrip::deserialize(it).ok()).collect(),
        ..Ledger::default()
    })
}

pub(super) fn write_ledger(ledger: &Ledger, spec: &mut DrainLedgerSpec) {
    let answer = |slot: &Slot, token: &str| {
        let scope = match slot.emptied {
            Emptied::Fully => slot.scope.name(),
            Emptied::Partly => SOME_PODS,
            Emptied::NotAtAll => NO_PODS,
        };
        AnswerEntry { token: token.into(), scope: scope.into() }
    };
    let slots = ledger.slots.iter().map(|slot| SlotEntry {
        id: slot.id.to_string(),
        node: slot.node.to_string(),
        uid: slot.uid.to_string(),
        pool: slot.pool.to_string(),
        granted: time(slot.granted),
        phase: slot.phase.name().into(),
        since: time(slot.since),
        charged: slot.is_charged,
        has_drained: slot.has_drained,
        answered: slot.answered.iter().map(|token| answer(slot, token)).collect(),
        requested_at: slot.origin.requested_at.map(time),
        has_need: slot.origin.has_need,
        acknowledged: slot.is_acknowledged,
        unheard_since: slot.unheard_since.map(time),
        suspended: slot.is_suspended,
        unfit: slot.was_unfit,
        abandoned: slot.is_abandoned,
        daemons: texts(&slot.daemons),
        daemon_missing_since: slot.daemon_missing_since.map(time),
        evicted_once: slot.evicted_once.as_ref().map(texts),
        labels: slot.labels.iter().map(|(key, value)| (key.into(), value.into())).collect(),
        timeout_seconds: Some(slot.timeout),
        settle_seconds: Some(slot.settle),
        has_run: slot.origin.has_run,
        tool: slot.origin.tool.map(|tool| tool.name().into()),
        turn: texts(&slot.turn),
        pod_waits: slot.pod_waits.iter().map(|it| to_fields(it).into()).collect(),
        fit_for: slot.fit_for.as_deref().map(Into::into),
        awaited_state: slot.awaited_state.clone(),
        verdict: slot.verdict.as_deref().map(Into::into),
        trip: to_fields(&slot.trip),
    });
    let attempt = |each: &Attempt| AttemptEntry {
        started: time(each.started),
        ended: time(each.ended),
        reason: each.reason.clone(),
    };
    let backoffs = ledger.backoffs.iter().map(|backoff| BackoffEntry {
        node: backoff.node.to_string(),
        uid: backoff.uid.to_string(),
        until: time(backoff.until),
        retry: backoff.retry.as_deref().map(Into::into),
        attempts: backoff.attempts.iter().map(attempt).collect(),
        tokens: texts(&backoff.tokens),
    });
    (spec.slots, spec.backoffs) = (slots.collect(), backoffs.collect());
    spec.stalls = ledger.stalls.iter().map(|(node, at)| (node.to_string(), time(*at))).collect();
    write_memberships(&ledger.memberships, spec);
    spec.repairs = ledger.repairs.iter().map(|it| to_fields(it).into()).collect();
    spec.overridden = ledger.overrides.iter().map(|it| to_fields(it).into()).collect();
    spec.ended = ledger.ended.iter().map(|it| to_fields(it).into()).collect();
}

fn read_all<T: DeserializeOwned>(field: &str, all: &[Value]) -> Result<Vec<T>, UnreadableLedger> {
    let each = all.iter().map(T::deserialize).collect::<Result<_, _>>();
    each.map_err(|error| {
        UnreadableLedger(format!("the DrainLedger's {field} cannot be read: {error}"))
    })
}

fn read_memberships(spec: &DrainLedgerSpec) -> Memberships {
    let mut memberships = Memberships::default();
    memberships.selectors.extend(spec.selectors.iter().map(|entry| KnownSelector {
        pool: entry.pool.as_str().into(),
        selector: entry.selector.as_str().into(),
        gone_since: entry.gone_since.as_ref().map(|at| at.0.as_second()),
    }));
    for MembersEntry { pool, nodes } in &spec.members {
        for entry in nodes {
            let (node, retry) = match entry.split_once(' ') {
                Some((node, retry)) => (node, Some(retry.into())),
                None => (entry.as_str(), None),
            };
            memberships.nodes.insert(node.into(), Membership { pool: pool.as_str().into(), retry });
        }
    }
    memberships
}

fn write_memberships(memberships: &Memberships, spec: &mut DrainLedgerSpec) {
    let selectors = memberships.selectors.iter().map(|known| SelectorEntry {
        pool: known.pool.to_string(),
        selector: known.selector.to_string(),
        gone_since: known.gone_since.map(time),
    });
    let mut by_pool: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (node, Membership { pool, retry }) in &memberships.nodes {
        let entry = retry.as_ref().map_or(node.to_string(), |retry| format!("{node} {retry}"));
        by_pool.entry(pool).or_default().push(entry);
    }
    let members =
        by_pool.into_iter().map(|(pool, nodes)| MembersEntry { pool: pool.into(), nodes });
    (spec.selectors, spec.members) = (selectors.collect(), members.collect());
}
