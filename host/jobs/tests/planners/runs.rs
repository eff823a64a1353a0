//! The run planner, while an input is invalid or missing.

use std::sync::Arc;

use nodeward_jobs::drain::planner::Activity;
use nodeward_jobs::run::objects::RunObject;
use nodeward_jobs::run::planner::{Ledger, Stage, View, plan};
use nodeward_model::node::Node;
use nodeward_runtime::source::Object;
use serde_json::json;

const NOW: i64 = 1_000_000;

/// One node, which bears the annotation of a slot if it is given one.
fn view_of(slot: Option<&str>) -> View {
    let annotations = slot.map(|id| ("nodeward.io/drain-slot", id)).into_iter().collect();
    let node = Node { name: "a".into(), annotations, ..Node::default() };
    View { nodes: [Arc::new(node)].into_iter().collect(), ..View::default() }
}

fn ledger_with(stage: Stage) -> Ledger {
    let mut ledger = Ledger::default();
    let task = json!({"run": "patch", "node": "a", "token": "token", "stage": stage, "since": NOW});
    ledger.progress.tasks.push(serde_json::from_value(task).unwrap());
    ledger
}

#[test]
fn a_repairs_step_is_remembered_while_the_drain_ledger_lacks_its_slot() {
    let ledger = ledger_with(Stage::Recovering);
    let tasks = |slot| plan(&view_of(slot), &ledger, NOW).ledger.progress.tasks;
    assert_eq!(tasks(Some("1")), ledger.progress.tasks);
    assert_eq!(tasks(None), []);
}

#[test]
fn an_invalid_selector_does_not_make_a_reboot_optional() {
    let selector = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
    let spec = json!({"nodeSelector": selector, "reboot": "Always", "work": {}});
    let object = json!({"metadata": {"name": "patch"}, "spec": spec});
    let run = RunObject::decoder()(&object.to_string()).run;
    assert!(run.error.as_ref().is_some_and(|it| it.contains("at least one value")), "{run:?}");

    let view = View { runs: vec![run], ..view_of(Some("1")) };
    let requests = plan(&view, &ledger_with(Stage::Rebooting), NOW).ledger.requests.begun;
    assert!(matches!(&requests[0].activity, Activity::Rebooting(order) if !order.if_required));
}
