//! medik8s's NodeMaintenance. Its clients wait for the phase `Succeeded`, and then for the object to be gone.

use nodeward_api::medik8s::{
    NodeMaintenance, NodeMaintenanceSpec, NodeMaintenanceStatus, PodReference,
};
use nodeward_model::UnixTime;
use nodeward_model::text::Text;
use nodeward_runtime::clock::time;
use nodeward_runtime::source::Object;
use nodeward_runtime::{Amendment, Collection};
use serde::Deserialize;
use serde_json::Value;

use super::counts::PodCounts;
use super::metadata::Metadata;
use super::{Adapter, Answer};
use crate::drain::flags::Config;
use crate::drain::planner::{Demand, PodRules, Wait};
use crate::drain::pod_rules::FieldError;
use crate::drain::stage::Stage;

const FINALIZER: &str = "foregroundDeleteNodeMaintenance";

/// The node whose slot the object has. Without the operator's webhook, nothing else keeps an edit of
/// `spec.nodeName` from giving that node back while someone works on it.
const HELD_NODE: &str = "nodeward.io/node";

const SUCCEEDED: &str = "Succeeded";

#[derive(Debug, PartialEq)]
pub struct Medik8sObject {
    metadata: Metadata,
    node: Text,
    reason: String,
    problem: Option<String>,
    status: NodeMaintenanceStatus,
}

impl Object for Medik8sObject {
    type Kind = NodeMaintenance;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        |json| {
            let object: Value = serde_json::from_str(json).unwrap_or_default();
            let metadata =
                Metadata::read::<NodeMaintenance>(&object, &["f:status", "f:lastUpdate"]);
            let text = |field: &str| object["spec"][field].as_str().unwrap_or_default();
            // The annotation names the UID too, since a copy of an object has its annotations.
            let held =
                metadata.annotation(HELD_NODE).and_then(|it| it.strip_prefix(&metadata.meta.uid));
            let node = held.map_or(text("nodeName"), str::trim);
            let problem = match serde_path_to_error::deserialize::<_, NodeMaintenanceSpec>(&object["spec"]) {
                Err(error) => Some(FieldError::from(error)),
                Ok(spec) => (spec.node_name != node).then(|| {
                    FieldError::new("nodeName", format!("it cannot be changed, so node {node} stays out until the object is deleted"))
                }),
            };
            Self {
                node: node.into(),
                reason: text("reason").into(),
                problem: problem.map(|error| error.describe()),
                status: NodeMaintenanceStatus::deserialize(&object["status"]).unwrap_or_default(),
                metadata,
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

impl Medik8sObject {
    /// Returns the phase and `lastError`.
    fn phase(&self, Answer { stage, returning, .. }: &Answer) -> (&str, String) {
        match (stage, &self.problem) {
            (_, Some(why)) => ("Failed", format!("nodeward refuses it: {why}")),
            (None, _) => (
                &self.status.phase,
                returning.map(|it| it.status.message.clone()).unwrap_or_default(),
            ),
            (Some(Stage::Waiting { reason, message }), _) => {
                let has_failed = [Wait::NoNode.reason(), Stage::OVERRIDDEN].contains(reason);
                (if has_failed { "Failed" } else { "Running" }, message.clone())
            }
            (Some(Stage::Draining(it)), _)
                if ["Cordoning", "Evicting"].contains(&&*it.status.reason) =>
            {
                ("Running", String::new())
            }
            (Some(Stage::Draining(it)), _) => ("Running", it.status.message.clone()),
            (Some(Stage::Drained(_)), _) => (SUCCEEDED, String::new()),
        }
    }

    fn status(&self, answer: &Answer) -> NodeMaintenanceStatus {
        let ((phase, last_error), stored) = (self.phase(answer), &self.status);
        let mut status =
            NodeMaintenanceStatus { phase: phase.into(), last_error, ..stored.clone() };
        let Some(stage) = &answer.stage else { return status };
        let counted = (stored.total_pods > 0).then_some((stored.total_pods, stored.eviction_pods));
        let counts = PodCounts::of(stage, counted).unwrap_or_default();
        (status.total_pods, status.eviction_pods, status.drain_progress) =
            (counts.total, counts.to_evict, counts.percent_done);
        status.pending_pods = counts.left.iter().map(|pod| pod.name.to_string()).collect();
        let refs = counts.left.iter().map(|pod| PodReference {
            namespace: pod.shape.namespace.to_string(),
            name: pod.name.to_string(),
        });
        NodeMaintenanceStatus { pending_pods_refs: refs.collect(), ..status }
    }
}

impl Adapter for Medik8sObject {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn node(&self) -> &Text {
        &self.node
    }

    /// The operator evicts pods that have no controller. An object that is refused keeps a node that it has.
    fn demand(&self, _: &Config, _: UnixTime) -> Option<Demand> {
        let has_turn = self.metadata.has_finalizer(FINALIZER);
        let name = format!("NodeMaintenance {}", self.metadata.meta.name);
        (!self.is_leaving() && (self.problem.is_none() || has_turn)).then(|| Demand {
            node: self.node.clone(),
            requestor: Some("medik8s".into()),
            reason: if self.reason.is_empty() { name } else { format!("{name}: {}", self.reason) }
                .into(),
            pods: PodRules { force: Some(true), ..PodRules::default() }.into(),
            is_answered: self.status.phase == SUCCEEDED,
            has_turn,
            ..self.metadata.demand()
        })
    }

    fn is_leaving(&self) -> bool {
        self.metadata.is_deleting()
    }

    fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// The finalizer is there only while the object has its node, so that few can be left stuck.
    fn answer(&self, answer: &Answer) -> Option<Amendment> {
        let (metadata, uid) = (&self.metadata, &self.metadata.meta.uid);
        let has_node = match &answer.stage {
            Some(stage) => stage.holder().is_some(),
            None => answer.returning.is_some() && metadata.has_finalizer(FINALIZER),
        };
        let steps = [
            metadata.set_finalizer(FINALIZER, has_node),
            metadata
                .set_annotations([(HELD_NODE, has_node.then(|| format!("{uid} {}", self.node)))]),
        ];
        metadata.patch(steps).or_else(|| {
            let status = self.status(answer);
            let last_update = Some(time(answer.now));
            (status != self.status)
                .then(|| metadata.patch_status(NodeMaintenanceStatus { last_update, ..status }))
        })
    }
}
