//! NVIDIA's NodeMaintenance. Its requestors wait for the reason of the condition `Ready`, and then for
//! the object to be gone.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use nodeward_api::nvidia::{
    DrainProgress, DrainSpec, NodeMaintenance, NodeMaintenanceSpec, NodeMaintenanceStatus,
};
use nodeward_model::UnixTime;
use nodeward_model::text::{Text, printable, texts};
use nodeward_runtime::clock::time;
use nodeward_runtime::source::Object;
use nodeward_runtime::{Amendment, Collection};
use serde::Deserialize;
use serde_json::Value;

use super::counts::{MAX_PODS, PodCounts};
use super::metadata::Metadata;
use super::{Adapter, Answer};
use crate::drain::flags::Config;
use crate::drain::planner::{AwaitedPods, Demand, Phase, PodRules, Wait};
use crate::drain::pod_rules::{self, FieldError};
use crate::drain::stage::{Holder, Stage};
use crate::object_status::Conditions;

const FINALIZER: &str = "maintenance.nvidia.com/finalizer";
const READY_TIME: &str = "maintenance.nvidia.com/ready-time";

/// Each of these is both the type of a condition, and a reason of the condition `Ready`.
const READY: &str = "Ready";
const FAILED: &str = "RequestorFailed";

const DRAINERS_FIELD: [&str; 4] = ["f:status", "f:conditions", r#"k:{"type":"Ready"}"#, "f:reason"];

#[derive(Debug, PartialEq)]
pub struct NvidiaObject {
    metadata: Metadata,
    node: Text,
    requestor: Text,
    /// Whether it has `additionalRequestors`.
    is_shared: bool,
    rules: Result<Arc<PodRules>, String>,
    status: NodeMaintenanceStatus,
}

impl Object for NvidiaObject {
    type Kind = NodeMaintenance;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        |json| {
            let object: Value = serde_json::from_str(json).unwrap_or_default();
            let text = |field: &str| object["spec"][field].as_str().unwrap_or_default().into();
            Self {
                metadata: Metadata::read::<NodeMaintenance>(&object, &DRAINERS_FIELD),
                node: text("nodeName"),
                requestor: text("requestorID"),
                is_shared: object["spec"]["additionalRequestors"].get(0).is_some(),
                rules: rules(&object["spec"]).map(Arc::new).map_err(|error| error.describe()),
                status: NodeMaintenanceStatus::deserialize(&object["status"]).unwrap_or_default(),
            }
        }
    }

    fn all() -> Collection {
        Collection::of::<NodeMaintenance>().optional()
    }

    fn refusal(&self) -> Option<&str> {
        self.problem()
    }
}

fn rules(spec: &Value) -> Result<PodRules, FieldError> {
    let NodeMaintenanceSpec { cordon, wait_for_pod_completion, drain_spec, .. } =
        serde_path_to_error::deserialize(spec)?;
    if cordon == Some(false) {
        return Err(FieldError::new(
            "cordon",
            "false is not supported, since nodeward cordons every node that it takes out",
        ));
    }
    let seconds = |seconds: u32| (seconds > 0).then_some(i64::from(seconds));
    let mut rules = PodRules { evicts_none: drain_spec.is_none(), ..PodRules::default() };
    if let Some(wait) = wait_for_pod_completion {
        let selector = pod_rules::selector("waitForPodCompletion.podSelector", &wait.pod_selector)?;
        rules.wait_for = Some(AwaitedPods {
            selector: selector.unwrap_or_default(),
            timeout: seconds(wait.timeout_seconds),
        });
    }
    if let Some(DrainSpec {
        force,
        delete_empty_dir,
        pod_selector,
        timeout_seconds,
        pod_eviction_filters,
    }) = drain_spec
    {
        const FILTERS: &str = "drainSpec.podEvictionFilters";
        let patterns = pod_eviction_filters.into_iter().map(|it| it.by_resource_name_regex);
        let patterns: Option<Vec<_>> = patterns.collect();
        let patterns = patterns
            .ok_or_else(|| FieldError::new(FILTERS, "an entry has no byResourceNameRegex"))?;
        rules.resources = pod_rules::resources(FILTERS, &patterns)?;
        rules.selector = pod_rules::selector("drainSpec.podSelector", &pod_selector)?;
        (rules.force, rules.keeps_empty_dir) = (Some(force), !delete_empty_dir);
        rules.timeout = seconds(timeout_seconds);
    }
    Ok(rules)
}

impl NvidiaObject {
    fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.type_ == type_)
    }

    fn says_ready(&self) -> bool {
        self.condition(READY).is_some_and(|it| [READY, FAILED].contains(&&*it.reason))
    }

    /// Whether other requestors still use a node that was ready. A deletion waits for them.
    fn is_kept_by_others(&self) -> bool {
        self.is_shared && (self.says_ready() || self.metadata.annotation(READY_TIME).is_some())
    }

    /// What the requestor says has gone wrong.
    fn failure(&self) -> Option<String> {
        let failed = self.condition(FAILED).filter(|it| it.status == "True")?;
        Some(format!("its requestor has failed: {}", printable(&failed.message, 300)))
    }

    /// The finalizer is there only while the object has its node, so that few can be left stuck.
    fn wants_finalizer(&self, Answer { stage, returning, .. }: &Answer) -> bool {
        match stage {
            None => returning.is_some() && self.metadata.is_deleting(),
            Some(Stage::Waiting { reason: Stage::OVERRIDDEN, .. }) => false,
            Some(Stage::Waiting { .. }) => self.metadata.is_deleting(),
            Some(Stage::Draining(_) | Stage::Drained(_)) => true,
        }
    }

    /// Returns the reason and the message of the condition `Ready`.
    fn readiness(&self, Answer { stage, returning, .. }: &Answer) -> (&'static str, String) {
        match (stage.as_ref().filter(|_| !self.is_leaving()), &self.rules) {
            (None, Err(why)) if !self.metadata.is_deleting() => {
                ("Pending", format!("nodeward refuses it: {why}"))
            }
            (None, _) => {
                let state = returning.map(|it| format!(": {}", it.status.message));
                ("Pending", format!("the node is being given back{}", state.unwrap_or_default()))
            }
            (Some(Stage::Waiting { message, .. }), _) => ("Pending", message.clone()),
            (Some(Stage::Draining(Holder { slot, status, .. })), _) => {
                let reason = match slot.phase {
                    Phase::Granted if status.reason != "Cordoning" => "Scheduled",
                    Phase::Granted => "Cordon",
                    Phase::Cordoned => "WaitForPodCompletion",
                    _ => "Draining",
                };
                (reason, status.message.clone())
            }
            (Some(Stage::Drained(_)), _) => match self.failure() {
                Some(why) => (FAILED, why),
                None => (READY, "delete this object to give the node back".into()),
            },
        }
    }

    fn status(&self, answer: &Answer) -> NodeMaintenanceStatus {
        let (reason, message) = self.readiness(answer);
        let stored = &self.status;
        let (generation, now) = (self.metadata.meta.generation, answer.now);
        let ready = Conditions { earlier: [&stored.conditions, &[]], generation, now }.make(
            READY,
            reason == READY,
            reason,
            &message,
        );
        let mut conditions = stored.conditions.clone();
        match conditions.iter_mut().find(|it| it.type_ == READY) {
            Some(old) => *old = ready,
            None => conditions.push(ready),
        }
        let awaited = match &answer.stage {
            Some(Stage::Draining(it))
                if let Some(Wait::PodsFinishing { pods, .. }) = &it.progress.wait =>
            {
                &pods[..]
            }
            _ => &[],
        };
        let evicts = self.rules.as_ref().is_ok_and(|rules| !rules.evicts_none);
        let counted = stored.drain.as_ref().map(|it| (it.total_pods, it.eviction_pods));
        let counts =
            answer.stage.as_ref().filter(|_| evicts).and_then(|it| PodCounts::of(it, counted));
        NodeMaintenanceStatus {
            conditions,
            wait_for_completion: texts(awaited.iter().take(MAX_PODS)),
            drain: counts.map(|it| DrainProgress {
                total_pods: it.total,
                eviction_pods: it.to_evict,
                drain_progress: it.percent_done,
                wait_for_eviction: texts(it.left),
            }),
        }
    }
}

impl Adapter for NvidiaObject {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn node(&self) -> &Text {
        &self.node
    }

    /// An object that says Ready keeps its node even if it has been deleted, or edited so that it is
    /// refused. A requestor that joins a deleted one would otherwise work on a node that is in service.
    fn demand(&self, _: &Config, _: UnixTime) -> Option<Demand> {
        let pods = match &self.rules {
            _ if self.is_leaving() && !self.says_ready() => return None,
            Ok(rules) => rules.clone(),
            Err(_) if self.says_ready() => {
                PodRules { evicts_none: true, ..PodRules::default() }.into()
            }
            Err(_) => return None,
        };
        let (meta, is_answered) = (&self.metadata.meta, self.says_ready());
        Some(Demand {
            node: self.node.clone(),
            requestor: Some(self.requestor.clone()),
            reason: format!("NodeMaintenance {}/{}", meta.namespace, meta.name).into(),
            pods,
            is_answered,
            has_turn: is_answered || self.metadata.has_finalizer(FINALIZER),
            failure: self.failure().filter(|_| is_answered).map(Into::into),
            ..self.metadata.demand()
        })
    }

    fn is_leaving(&self) -> bool {
        self.metadata.is_deleting() && !self.is_kept_by_others()
    }

    fn problem(&self) -> Option<&str> {
        self.rules.as_ref().err().map(String::as_str)
    }

    /// The metadata comes first, so that no object says Ready without its finalizer.
    fn answer(&self, answer: &Answer) -> Option<Amendment> {
        let metadata = &self.metadata;
        let is_newly_ready = matches!(answer.stage, Some(Stage::Drained(_)))
            && metadata.annotation(READY_TIME).is_none();
        let ready_time = is_newly_ready.then(|| time(answer.now).0.to_string());
        let steps = [
            metadata.set_finalizer(FINALIZER, self.wants_finalizer(answer)),
            answer.node.and_then(|node| metadata.set_owner(node)),
            ready_time.and_then(|time| metadata.set_annotations([(READY_TIME, Some(time))])),
        ];
        metadata.patch(steps).or_else(|| {
            let status = self.status(answer);
            (status != self.status).then(|| metadata.patch_status(status))
        })
    }
}
