//! NodeStates, SriovNetworkNodePolicies and their revisions.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::ControllerRevision;
use nodeward_api::SriovNetworkNodePolicy;
use nodeward_model::node::Uid;
use nodeward_model::text::printable;
use nodeward_nodestate::{DesiredState, Disruption, Need, Report};
use nodeward_runtime::objects::{Meta, decode};
use nodeward_runtime::source::Object;
use serde::Deserialize;
use serde_json::Value;

use super::planner::{NodeState, Policy, Revision};
use crate::drain::planner::Demand;

/// The limit on each text from an agent, whose node may be compromised, and on a policy's error.
const MAX_TEXT_BYTES: usize = 600;

/// A NodeState, with the metadata that a conditional write needs.
#[derive(Debug, PartialEq)]
pub struct StateObject {
    pub uid: Uid,
    pub generation: i64,
    pub resource_version: String,
    pub state: Arc<NodeState>,
}

/// A SriovNetworkNodePolicy, whether or not it is valid.
#[derive(Debug, PartialEq)]
pub struct SriovPolicyObject {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    /// The checked policy, or why it is refused, as an Event's reason and a message.
    pub policy: Result<Policy, (&'static str, String)>,
}

/// A ControllerRevision that stores a revision of the policies.
#[derive(Debug, PartialEq)]
pub struct RevisionObject {
    pub name: String,
    pub uid: String,
    pub number: i64,
    /// The stored revision, or None if it cannot be read.
    pub revision: Option<Arc<Revision>>,
}

/// An object's JSON, with a spec of type `S` and a status of type `T`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire<S, T> {
    metadata: Meta,
    spec: S,
    status: T,
}

impl Object for StateObject {
    type Kind = nodeward_api::NodeState;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }
}

impl AsRef<Arc<NodeState>> for StateObject {
    fn as_ref(&self) -> &Arc<NodeState> {
        &self.state
    }
}

impl StateObject {
    /// A spec that cannot be read counts as empty, and so is written again. A drain request in a
    /// status that cannot be read is kept, so that the node stays drained.
    pub fn decode(json: &str) -> Self {
        let Wire { metadata, spec: desired, status: mut report } =
            decode(json).unwrap_or_else(|bad| {
                let (spec, status) = (&bad.raw["spec"], &bad.raw["status"]);
                let need = status["need"]["token"].as_str().map(|token| Need {
                    token: token.into(),
                    scope: Disruption::Reboot,
                    reason: format!("its NodeState cannot be read: {}", bad.cause),
                    spared_resources: Vec::new(),
                    for_spec: false,
                    since: Default::default(),
                });
                Wire {
                    spec: DesiredState::deserialize(spec).unwrap_or_default(),
                    status: Report::deserialize(status)
                        .unwrap_or(Report { need, ..Report::default() }),
                    metadata: bad.meta,
                }
            });
        let Report { last_sync_error, warnings, need, .. } = &mut report;
        warnings.truncate(8);
        for text in warnings
            .iter_mut()
            .chain([last_sync_error])
            .chain(need.as_mut().map(|it| &mut it.reason))
        {
            *text = printable(text, MAX_TEXT_BYTES);
        }
        Self {
            uid: metadata.uid.as_str().into(),
            generation: metadata.generation,
            resource_version: metadata.resource_version,
            state: NodeState { name: metadata.name.into(), desired, report }.into(),
        }
    }

    pub fn demand(&self) -> Option<Demand> {
        let NodeState { name, desired, report } = &*self.state;
        let need = report.need.as_ref()?;
        let Need { token, scope, reason, spared_resources, for_spec, since } = need;
        Some(Demand {
            token: printable(token, 64).into(),
            node: name.clone(),
            reason: reason.as_str().into(),
            disruption: *scope,
            vf_prefix: Some(report.resource_prefix.as_str().into()),
            spared_resources: spared_resources.clone(),
            is_for_spec: *for_spec,
            is_answered: desired.is_drained_for(need),
            is_agent_behind: report.observed_generation < self.generation,
            since: since.as_second(),
            ..Demand::default()
        })
    }
}

impl Object for SriovPolicyObject {
    type Kind = SriovNetworkNodePolicy;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }
}

impl SriovPolicyObject {
    pub fn decode(json: &str) -> Self {
        let Wire::<Value, Value> { metadata: Meta { namespace, name, uid, .. }, spec, .. } =
            decode(json).unwrap_or_else(|bad| Wire { metadata: bad.meta, ..Wire::default() });
        let policy = Policy::read(&name, &spec)
            .map_err(|error| (error.reason(), printable(&error.to_string(), MAX_TEXT_BYTES)));
        Self { namespace, name, uid, policy }
    }
}

impl Object for RevisionObject {
    type Kind = ControllerRevision;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }
}

impl RevisionObject {
    pub fn decode(json: &str) -> Self {
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        let [name, uid] = ["name", "uid"]
            .map(|field| object["metadata"][field].as_str().unwrap_or_default().to_owned());
        let policies = Vec::deserialize(&object["data"]["policies"]).ok();
        Self {
            revision: policies.map(|policies| Revision { name: name.clone(), policies }.into()),
            number: object["revision"].as_i64().unwrap_or(0),
            name,
            uid,
        }
    }
}
