//! The SR-IOV operator's protocol for an external drainer, which is in the annotations of each node's
//! SriovNetworkNodeState.
//!
//! ```text
//! the daemon's desired-state   Drain_Required ────────────► Idle ──────► Reboot_Required ────────► Idle
//! our current-state                  Draining ─► DrainComplete ─► Idle ─► Draining ─► DrainComplete ─► Idle
//! ```
//!
//! A daemon that finds that it needs a reboot withdraws its drain, and waits for `Idle` before it asks
//! again. It is still configuring the node then, and for that gap the node keeps its slot and its turn.

use k8s_openapi::api::core::v1 as core;
use nodeward_api::sriov_operator::SriovNetworkNodeState;
use nodeward_model::UnixTime;
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_model::text::{Text, counted, printable};
use nodeward_runtime::source::Object;
use nodeward_runtime::{Amendment, Collection, Notice};
use regex_lite::escape;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::metadata::{Metadata, add};
use super::{Adapter, Answer, rivals};
use crate::drain::flags::Config;
use crate::drain::planner::{Demand, Disruption, PodRules, ResourcePattern, SRIOV_NODE_STATE};
use crate::drain::stage::Stage;

const EXTERNAL: &str = "sriovnetwork.openshift.io/use-external-drainer";
const DESIRED: &str = "sriovnetwork.openshift.io/desired-state";
const CURRENT: &str = "sriovnetwork.openshift.io/current-state";

/// Our own annotation, which holds a [`Request`] as JSON.
const REQUEST: &str = "nodeward.io/drain-request";

const IDLE: &str = "Idle";
const DRAINING: &str = "Draining";
const COMPLETE: &str = "DrainComplete";
const DRAIN_REQUIRED: &str = "Drain_Required";
const REBOOT_REQUIRED: &str = "Reboot_Required";

/// How long a slot is kept for a daemon that has withdrawn its drain. It tries again every 30 seconds.
const KEEP_SECONDS: i64 = 120;

#[derive(Debug, PartialEq)]
pub struct SriovStateObject {
    metadata: Metadata,
    node: Text,
    request: Option<Request>,
    sync_status: Option<Text>,
    last_error: Option<Text>,
    /// The names of the node's resources, without their prefix.
    resources: Vec<String>,
    problem: Option<String>,
}

/// What the daemon has last asked for. The protocol itself says neither when, nor what was withdrawn.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    reboot: bool,
    since: UnixTime,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kept_until: Option<UnixTime>,
}

impl Object for SriovStateObject {
    type Kind = SriovNetworkNodeState;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }

    fn all() -> Collection {
        Collection::of::<SriovNetworkNodeState>().optional()
    }
}

/// Returns a notice if the operator's own drainer still has some nodes.
pub(super) fn unserved(states: &List<SriovStateObject>) -> Option<Notice> {
    let mut theirs =
        states.iter().filter(|it| !it.is_served() && it.metadata.annotation(CURRENT).is_some());
    let (first, count) = (theirs.next()?, theirs.count() + 1);
    let message = format!(
        "the SR-IOV operator drains {} itself, outside the budget; set USE_EXTERNAL_DRAINER=true on it",
        counted(count, "node")
    );
    Some(first.metadata.notice(rivals::REASON, message))
}

impl SriovStateObject {
    fn decode(json: &str) -> Self {
        fn items(list: &Value) -> impl Iterator<Item = &Value> {
            list.as_array().into_iter().flatten()
        }
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        let read = |annotation: &str| {
            let path = ["f:metadata", "f:annotations", &format!("f:{annotation}")];
            Metadata::read::<SriovNetworkNodeState>(&object, &path)
        };
        let metadata = read(CURRENT);
        let groups = items(&object["spec"]["interfaces"]).flat_map(|it| items(&it["vfGroups"]));
        let last_error = object["status"]["lastSyncError"].as_str().filter(|it| !it.is_empty());
        let unknown = metadata
            .annotation(DESIRED)
            .filter(|it| ![IDLE, DRAIN_REQUIRED, REBOOT_REQUIRED].contains(it));
        let mut it = Self {
            node: metadata.meta.name.as_str().into(),
            request: metadata.annotation(REQUEST).and_then(|json| serde_json::from_str(json).ok()),
            sync_status: object["status"]["syncStatus"].as_str().map(Into::into),
            last_error: last_error.map(|error| printable(error, 300).into()),
            resources: groups.filter_map(|it| Some(it["resourceName"].as_str()?.into())).collect(),
            problem: unknown.map(|it| {
                format!("the annotation {DESIRED} has the unknown value {:?}", printable(it, 60))
            }),
            metadata,
        };
        // The operator's own drainer may still write to the nodes that are not ours, and an `Idle` from it is no drain.
        // Whoever has written our own annotation too has restored a backup.
        if !it.is_served() || it.current() == IDLE || read(REQUEST).foreign_write.is_some() {
            it.metadata.foreign_write = None;
        }
        it.problem = it.problem.take().filter(|_| it.is_served());
        it
    }

    /// A drain that nodeward has begun is finished, even if the daemon has changed drainers since.
    fn is_served(&self) -> bool {
        self.metadata.annotation(EXTERNAL) == Some("true")
            || (self.request.is_some() && self.current() != IDLE)
    }

    fn current(&self) -> &str {
        self.metadata.annotation(CURRENT).unwrap_or(IDLE)
    }

    /// Returns what the daemon asks for now.
    fn asked(&self, now: UnixTime) -> Option<Request> {
        let reboot = match self.metadata.annotation(DESIRED)? {
            DRAIN_REQUIRED => false,
            REBOOT_REQUIRED => true,
            _ => return None,
        };
        Some(Request { reboot, since: self.request.map_or(now, |it| it.since), kept_until: None })
    }

    /// Returns the drain that the daemon has withdrawn, while it may be about to ask for a reboot.
    fn kept(&self, now: UnixTime) -> Option<Request> {
        let is_configuring = self.sync_status.as_deref() == Some("InProgress");
        let request = self.request.filter(|it| !it.reboot && is_configuring)?;
        let until = if self.current() == IDLE { request.kept_until? } else { now + KEEP_SECONDS };
        (now < until).then_some(Request { kept_until: Some(until), ..request })
    }

    /// A drain takes the pods that hold VFs. They are known by the operator's prefix, and also by the
    /// names of the node's resources, in case the prefix is not the one that we were told.
    fn rules(&self, request: Request, config: &Config) -> PodRules {
        let by_name = self.resources.iter().map(|name| format!("/{}$", escape(name)));
        let patterns = by_name.chain([format!("^{}/", escape(config.sriov_operator_prefix()))]);
        let resources =
            patterns.filter(|_| !request.reboot).filter_map(|it| ResourcePattern::parse(&it).ok());
        PodRules { resources: resources.collect(), force: Some(true), ..PodRules::default() }
    }

    /// The daemon waits until the drainer has set its annotations. The Node's comes first, so that it is
    /// looked at only this once.
    fn initialise(&self, node: Option<&Node>) -> Option<Amendment> {
        if [DESIRED, CURRENT].iter().all(|key| self.metadata.annotation(key).is_some()) {
            return None;
        }
        let Some(node) = node.filter(|node| node.annotations.get(SRIOV_NODE_STATE).is_none())
        else {
            let or_idle = |key| (key, Some(self.metadata.annotation(key).unwrap_or(IDLE).into()));
            return self
                .metadata
                .patch([self.metadata.set_annotations([DESIRED, CURRENT].map(or_idle))]);
        };
        let (path, value) = match node.annotations.is_empty() {
            true => ("/metadata/annotations".into(), json!({SRIOV_NODE_STATE: IDLE})),
            false => (
                format!("/metadata/annotations/{}", SRIOV_NODE_STATE.replace('/', "~1")),
                json!(IDLE),
            ),
        };
        Some(Amendment {
            collection: Collection::of::<core::Node>(),
            name: node.name.to_string(),
            part: None,
            steps: json!([{"op": "test", "path": path, "value": null}, add(&path, value)]),
            seen: node.uid.to_string(),
        })
    }
}

impl Adapter for SriovStateObject {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn node(&self) -> &Text {
        &self.node
    }

    /// While the object says `DrainComplete`, the daemon changes VFs without asking. So the demand
    /// lasts until the object says `Idle`, even if the daemon has finished.
    fn demand(&self, config: &Config, now: UnixTime) -> Option<Demand> {
        let (is_begun, kept) = (self.current() != IDLE, self.kept(now));
        let request = self.asked(now).or(kept).or(self.request.filter(|_| is_begun));
        let request = request.filter(|_| self.is_served())?;
        let is_answered = self.current() == COMPLETE
            && self.request.is_some_and(|it| it.reboot == request.reboot);
        let (state, disruption) = match request.reboot {
            true => (REBOOT_REQUIRED, Disruption::Reboot),
            false => (DRAIN_REQUIRED, Disruption::SriovPods),
        };
        Some(Demand {
            token: format!("{}/{state}", self.metadata.meta.uid).into(),
            node: self.node.clone(),
            requestor: Some("sriov-operator".into()),
            reason: state.into(),
            disruption,
            pods: self.rules(request, config).into(),
            is_answered,
            has_turn: is_begun || kept.is_some(),
            since: request.since,
            failure: self.last_error.clone().filter(|_| is_answered),
            ..self.metadata.demand()
        })
    }

    fn is_leaving(&self) -> bool {
        self.asked(0).is_none()
    }

    fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// The daemon also writes what it asks for on the Node.
    fn may_hide_work(&self, node: &Node) -> bool {
        let asked = node.annotations.get(SRIOV_NODE_STATE);
        self.sync_status.is_none()
            || asked.is_some_and(|it| [DRAIN_REQUIRED, REBOOT_REQUIRED].contains(&it))
    }

    fn expires(&self) -> Option<UnixTime> {
        self.request?.kept_until
    }

    /// `DrainComplete` follows only a `Draining` for the same request. A daemon that has seen `Draining`
    /// withdraws before it asks for more, and so cannot take a partial drain for a full one.
    fn answer(&self, Answer { stage, node, now, .. }: &Answer) -> Option<Amendment> {
        if !self.is_served() || self.problem.is_some() {
            return None;
        }
        let (current, request) = match (self.asked(*now), stage) {
            (None, _) => (IDLE, self.kept(*now)),
            (asked, Some(Stage::Drained(_))) if self.request == asked && self.current() != IDLE => {
                (COMPLETE, asked)
            }
            (asked, Some(Stage::Draining(_) | Stage::Drained(_))) => (DRAINING, asked),
            (asked, _) => (IDLE, asked),
        };
        self.initialise(node.map(|node| &**node)).or_else(|| {
            let request = request.map(|it| json!(it).to_string());
            self.metadata.patch([self
                .metadata
                .set_annotations([(CURRENT, Some(current.into())), (REQUEST, request)])])
        })
    }
}
