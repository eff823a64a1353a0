//! Combines the reconcilers' reports into the conditions of HostStatus. This module is pure, and
//! takes the time as an argument.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::{ConditionDetail, Report};

/// The conditions of HostStatus, and the time at which they must be computed again.
pub(super) struct JoinedConditions {
    pub conditions: Vec<Condition>,
    /// When Degraded will turn True, if nothing changes.
    pub due: Option<Timestamp>,
}

/// Computes the overall conditions, and a Degraded condition for each reconciler. The overall
/// Degraded turns True once one reconciler has been degraded for `degraded_after`. That time is measured
/// from the stored transition time of the reconciler's condition, so it survives a restart.
pub(super) fn join(
    reports: &[(&str, &Report)],
    stored: &[Condition],
    generation: i64,
    degraded_after: Duration,
    now: Timestamp,
) -> JoinedConditions {
    // Stored times are whole seconds.
    let this_second = Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
    let condition = |type_: &str, true_if_bad: bool, bad: Option<ReasonAndMessage>| {
        let status = if bad.is_some() == true_if_bad { "True" } else { "False" };
        let unchanged = stored.iter().find(|old| old.type_ == type_ && old.status == status);
        let (reason, message) = bad.unwrap_or_else(|| ("AsExpected".into(), String::new()));
        Condition {
            type_: type_.into(),
            status: status.into(),
            reason,
            message,
            observed_generation: Some(generation),
            last_transition_time: unchanged
                .map_or(&this_second, |old| &old.last_transition_time)
                .clone(),
        }
    };

    let own = reports.iter().map(|(source, report)| {
        let type_ = format!("{source}Degraded");
        let old = stored.iter().find(|old| old.type_ == type_ && old.status == "True");
        let old = old
            .filter(|_| report.is_tentative)
            .map(|old| (old.reason.clone(), old.message.clone()));
        condition(&type_, true, report.degraded.as_ref().map(reason_and_message).or(old))
    });
    let own: Vec<_> = own.collect();
    let oldest =
        own.iter().filter(|own| own.status == "True").map(|own| own.last_transition_time.0).min();
    let due = oldest.map(|since| since.checked_add(degraded_after).unwrap_or(Timestamp::MAX));

    let unavailable = union(
        reports.iter().map(|(source, r)| (*source, r.unavailable.as_ref().map(reason_and_message))),
    );
    let progressing = union(
        reports.iter().map(|(source, r)| (*source, r.progressing.as_ref().map(reason_and_message))),
    );
    let degraded = union(reports.iter().zip(&own).map(|((source, _), own)| {
        (*source, (own.status == "True").then(|| (own.reason.clone(), own.message.clone())))
    }));
    let degraded = degraded.filter(|_| due.is_some_and(|due| due <= now));
    let unready = unavailable.clone().or_else(|| degraded.clone()).or_else(|| progressing.clone());

    let mut conditions = vec![
        condition("Ready", false, unready),
        condition("Available", false, unavailable),
        condition("Progressing", true, progressing),
        condition("Degraded", true, degraded),
    ];
    conditions.extend(own);
    JoinedConditions { conditions, due: due.filter(|due| *due > now) }
}

/// The reason and the message of a condition.
type ReasonAndMessage = (String, String);

fn reason_and_message(finding: &ConditionDetail) -> ReasonAndMessage {
    (finding.reason.to_string(), finding.message.clone())
}

/// Merges findings into the reason of the first, and a message with one line for each reconciler.
fn union<'a>(
    findings: impl Iterator<Item = (&'a str, Option<ReasonAndMessage>)>,
) -> Option<ReasonAndMessage> {
    let found = findings.filter_map(|(source, reason_and_message)| {
        reason_and_message.map(|(reason, text)| (reason, format!("{source}: {text}")))
    });
    found.reduce(|(reason, lines), (_, line)| (reason, format!("{lines}\n{line}")))
}

#[cfg(test)]
mod tests {

    use super::*;

    /// Runs `join` for each `(second, which of two jobs are degraded)`, with `degraded_after` at
    /// 120 s.
    fn play(steps: &[(i64, [bool; 2])]) -> JoinedConditions {
        let mut joined = JoinedConditions { conditions: Vec::new(), due: None };
        for (second, degraded) in steps {
            let [a, b] = degraded.map(|is_degraded| Report {
                degraded: is_degraded.then(|| ConditionDetail::new("Stuck", "stuck")),
                ..Report::default()
            });
            let now = Timestamp::from_second(*second).unwrap();
            joined =
                join(&[("A", &a), ("B", &b)], &joined.conditions, 1, Duration::from_secs(120), now);
        }
        joined
    }

    #[test]
    fn degraded_waits_until_one_job_has_failed_for_the_whole_delay() {
        let (none, a, b, both) = ([false; 2], [true, false], [false, true], [true; 2]);
        for (why, steps, status, since, due) in [
            ("healthy", vec![(0, none), (500, none)], "False", 0, None),
            ("young", vec![(0, none), (10, a), (129, a)], "False", 0, Some(130)),
            ("old", vec![(0, none), (10, a), (130, a), (400, a)], "True", 130, None),
            (
                "recovered between",
                vec![(0, a), (60, none), (61, a), (170, a)],
                "False",
                0,
                Some(181),
            ),
            ("handed over", vec![(0, a), (100, b), (200, b)], "False", 0, Some(220)),
            ("recovery is at once", vec![(0, both), (120, both), (121, none)], "False", 121, None),
        ] {
            let joined = play(&steps);
            let degraded = joined.conditions.iter().find(|c| c.type_ == "Degraded").unwrap();
            let got = (&*degraded.status, degraded.last_transition_time.0.as_second());
            assert_eq!(
                (got, joined.due.map(Timestamp::as_second)),
                ((status, since), due),
                "{why}"
            );
        }
    }

    #[test]
    fn once_degraded_every_failing_job_is_named() {
        let ready = play(&[(0, [true, false]), (120, [true; 2])]).conditions.remove(0);
        assert_eq!(
            (&*ready.status, &*ready.reason, &*ready.message),
            ("False", "Stuck", "A: stuck\nB: stuck")
        );
    }
}
