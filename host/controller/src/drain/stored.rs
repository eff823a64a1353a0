//! The ledger, to and from what is stored.

use nodeward_api::{AnswerEntry, AttemptEntry, BackoffEntry, DrainLedgerSpec, SlotEntry};
use nodeward_core::drain::{Attempt, Backoff, Disruption, Ledger, Phase, Slot, SlotId};

use crate::time;

/// The scope of an answer under `drain.skipEviction`.
const NO_PODS: &str = "no-pods";

/// Fails on a slot that it does not understand, since passing over one could exceed the budget.
pub fn read_ledger(spec: &DrainLedgerSpec) -> Result<Ledger, String> {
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
            has_skipped_eviction: entry.answered.iter().any(|answer| answer.scope == NO_PODS),
            scope: Disruption::ALL
                .into_iter()
                .find(|it| entry.answered.iter().any(|answer| answer.scope == it.name()))
                .unwrap_or_default(),
            answered: entry.answered.iter().map(|answer| answer.token.as_str().into()).collect(),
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
    });
    Ok(Ledger {
        slots: slots.collect::<Result<_, String>>()?,
        backoffs: backoffs.collect(),
        ..Ledger::default()
    })
}

pub(super) fn write_ledger(ledger: &Ledger, spec: &mut DrainLedgerSpec) {
    let answer = |slot: &Slot, token: &str| {
        let scope = if slot.has_skipped_eviction { NO_PODS } else { slot.scope.name() };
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
    });
    (spec.slots, spec.backoffs) = (slots.collect(), backoffs.collect());
}
