//! A run's pods: what is made from a template, and what is read back.

use k8s_openapi::api::core::v1 as core;
use nodeward_model::text::printable;
use nodeward_runtime::Collection;
use nodeward_runtime::source::Object;
use serde_json::{Value, json};

use super::planner::{PodState, RunPod, Termination};
use crate::drain::planner::ATTEMPT_LABEL;

/// The label that has the name of a pod's run.
const RUN_LABEL: &str = "nodeward.io/run";

/// The annotation that has the name of a pod's node, even before it is bound.
const NODE_ANNOTATION: &str = "nodeward.io/node";

/// No scheduler has this name, so none binds the pod.
const SCHEDULER: &str = "nodeward";

/// This much of the end of a log is kept, in the ledger and in the run's status.
const MAX_LOG_BYTES: usize = 1024;

pub fn collection(namespace: &str) -> Collection {
    Collection::in_namespace::<core::Pod>(namespace).labelled(RUN_LABEL)
}

/// Returns the pod for a template that has been checked. It is not bound to its node yet.
pub fn from_template(template: &Value, [name, run, node, token]: [&str; 4]) -> Value {
    let fields = |value: &Value| value.as_object().cloned().unwrap_or_default();
    let (mut labels, mut annotations) =
        (fields(&template["metadata"]["labels"]), fields(&template["metadata"]["annotations"]));
    labels.extend([(RUN_LABEL.into(), run.into()), (ATTEMPT_LABEL.into(), token.into())]);
    annotations.insert(NODE_ANNOTATION.into(), node.into());

    let mut spec = fields(&template["spec"]);
    spec.extend([
        ("restartPolicy".into(), "Never".into()),
        ("schedulerName".into(), SCHEDULER.into()),
        // A node that reboots is tainted meanwhile, and the pod must not be deleted for that.
        ("tolerations".into(), json!([{"operator": "Exists"}])),
    ]);
    for (_, all) in
        spec.iter_mut().filter(|(it, _)| ["containers", "initContainers"].contains(&it.as_str()))
    {
        for container in all.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            // The kubelet then puts the end of a failed container's log in the pod's status.
            container.entry("terminationMessagePolicy").or_insert("FallbackToLogsOnError".into());
        }
    }
    let metadata = json!({"name": name, "labels": labels, "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

impl Object for RunPod {
    type Kind = core::Pod;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        |json| decode(&serde_json::from_str(json).unwrap_or_default())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn decode(pod: &Value) -> RunPod {
    let meta = &pod["metadata"];
    RunPod {
        name: text(&meta["name"]).into(),
        uid: text(&meta["uid"]).into(),
        run: text(&meta["labels"][RUN_LABEL]).into(),
        token: text(&meta["labels"][ATTEMPT_LABEL]).into(),
        node: pod["spec"]["nodeName"].as_str().filter(|it| !it.is_empty()).map(Into::into),
        created: text(&meta["creationTimestamp"]).parse().map_or(0, jiff::Timestamp::as_second),
        is_deleting: meta["deletionTimestamp"].is_string(),
        state: state(&pod["status"], meta["deletionTimestamp"].is_string()),
    }
}

fn state(status: &Value, is_deleting: bool) -> PodState {
    let lists = ["initContainerStatuses", "containerStatuses"].map(|list| status[list].as_array());
    let mut states = lists.into_iter().flatten().flatten().map(|container| &container["state"]);
    match text(&status["phase"]) {
        // A program that is stopped may well exit with 0, and has not done its work.
        "Succeeded" | "Failed" if is_deleting => {
            PodState::Failed(Termination { reason: "Deleted".into(), ..Termination::default() })
        }
        "Succeeded" => PodState::Succeeded,
        "Failed" => {
            let mut ended = states.map(|state| &state["terminated"]);
            let failed = ended.find(|it| it["exitCode"].as_i64().is_some_and(|code| code != 0));
            let of = |field: &str| [status, failed.unwrap_or(status)].map(|it| text(&it[field]));
            let ([pod_reason, reason], [_, log]) = (of("reason"), of("message"));
            PodState::Failed(Termination {
                exit_code: failed.and_then(|it| it["exitCode"].as_i64()?.try_into().ok()),
                reason: printable(if pod_reason.is_empty() { reason } else { pod_reason }, 80),
                log: log_tail(log),
            })
        }
        "Pending" if states.clone().all(|state| state["running"].is_null()) => {
            let is_problem = |it: &&Value| {
                !["", "ContainerCreating", "PodInitializing"].contains(&text(&it["reason"]))
            };
            let waiting = states.find_map(|state| Some(&state["waiting"]).filter(is_problem));
            waiting.map_or(PodState::Running, |it| {
                PodState::Waiting(printable(
                    &format!("{}: {}", text(&it["reason"]), text(&it["message"])),
                    300,
                ))
            })
        }
        _ => PodState::Running,
    }
}

/// Keeps the last lines, with control characters escaped.
fn log_tail(log: &str) -> String {
    let tail = &log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_BYTES))..];
    Vec::from_iter(tail.trim_end().lines().map(|line| printable(line, MAX_LOG_BYTES))).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_pod_gives_its_exit_code_and_the_end_of_its_log_as_plain_text() {
        let log = format!("{}\n\x1b[31mno space\r\n", "é".repeat(2000));
        let ended = |code: i32| json!({"state": {"terminated": {"exitCode": code, "reason": "Error", "message": log}}});
        let status = json!({"phase": "Failed", "containerStatuses": [ended(0), ended(100)]});
        let PodState::Failed(Termination { exit_code, log, .. }) = state(&status, false) else {
            panic!()
        };
        assert_eq!(exit_code, Some(100));
        assert!(log.ends_with("é\n\\u{1b}[31mno space") && log.len() < 1100, "{log}");
    }

    #[test]
    fn a_pod_that_exits_well_because_it_was_deleted_has_not_succeeded() {
        assert!(matches!(state(&json!({"phase": "Succeeded"}), true), PodState::Failed(_)));
    }
}
