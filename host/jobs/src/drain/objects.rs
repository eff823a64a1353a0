//! MaintenancePools, DrainRequests, and the requests in the RunLedger.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use nodeward_api::{
    DrainRequest, DrainRequestSpec, MaintenancePool, MaintenancePoolSpec, PoolStatus, RepairSpec,
    RequestPhase, RequestStatus, RunLedger, WaitForPods,
};
use nodeward_model::UnixTime;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::names::is_dns_subdomain;
use nodeward_model::parse_seconds;
use nodeward_model::text::printable;
use nodeward_runtime::Collection;
use nodeward_runtime::objects::{Meta, Wire};
use nodeward_runtime::source::Object;
use serde::Deserialize;
use serde_json::Value;

use super::planner::{
    Amount, AwaitedPods, Demand, Eviction, NewNodes, Pause, PodRules, Pool, RepairRules,
    RepairStep, RunRequests, Topology, Window, WindowError,
};
use super::pod_rules::{self, FieldError};
use crate::object_status::{RawObject, Stored};

/// The reason of a request or a tool's object that has a field which cannot be honoured.
pub const REFUSED: &str = "Refused";

/// A MaintenancePool, with its stored status.
#[derive(Debug, PartialEq)]
pub struct PoolObject {
    pub stored: Stored<PoolStatus>,
    pub pool: Arc<Pool>,
}

/// A DrainRequest, with its stored status.
#[derive(Debug, PartialEq)]
pub struct RequestObject {
    pub stored: Stored<RequestStatus>,
    pub demand: Demand,
    /// Whether the request is being deleted. A finalizer may keep it, but it asks for nothing any
    /// more.
    pub is_deleting: bool,
    pub expires: Option<UnixTime>,
    /// Why it cannot be honoured. It then asks for nothing.
    pub error: Option<String>,
}

impl Object for PoolObject {
    type Kind = MaintenancePool;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }

    fn all() -> Collection {
        Collection::of::<MaintenancePool>().versioned()
    }

    fn refusal(&self) -> Option<&str> {
        self.pool.error.as_deref()
    }
}

impl PoolObject {
    pub fn decode(json: &str) -> Self {
        let wire = RawObject::read(json);
        let mut pool = Pool::named(&wire.metadata.name);
        let selector = LabelSelector::from_object(&wire.spec["nodeSelector"])
            .map_err(|error| error.to_string());
        pool.selector = selector.clone().ok();
        pool.selector_text =
            LabelSelector::spell(&wire.spec["nodeSelector"]).unwrap_or_default().into();
        let error = match fill(&mut pool, &wire.spec) {
            Err(error) => Some(error.to_string()),
            Ok(()) => selector.err(),
        };
        pool.error = error.map(|error| printable(&error, 600));
        match wire.metadata.annotations.get(MaintenancePool::PAUSED).map(String::as_str) {
            None | Some("false") => {}
            Some("" | "true") => pool.pauses.push(Pause::Annotation(None)),
            Some(reason) => {
                pool.pauses.push(Pause::Annotation(Some(printable(reason, 300).into())))
            }
        }
        Self { stored: wire.stored(), pool: pool.into() }
    }
}

/// Why a pool's spec is refused. The text of a field's error begins with the field's path.
#[derive(Debug, thiserror::Error)]
enum SpecError {
    #[error(transparent)]
    Decode(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("{0} must be a number from 1, or from 1% to 100%")]
    Amount(&'static str),
    #[error("{field} is {text:?}, not a duration such as 90s or 1h30m")]
    Duration { field: &'static str, text: String },
    #[error("repair.steps[{place}] {problem}")]
    RepairStep { place: usize, problem: &'static str },
    #[error(transparent)]
    Window(#[from] WindowError),
    #[error(transparent)]
    Field(#[from] FieldError),
}

/// The windows come last, so that slots in use keep their rules if only a time zone is wrong.
fn fill(pool: &mut Pool, spec: &Value) -> Result<(), SpecError> {
    let MaintenancePoolSpec {
        max_parallel,
        max_unavailable,
        topology,
        policies,
        paused,
        pause_when,
        windows,
        drain,
        new_nodes,
        trial_timeout,
        parallel_control_plane,
        health,
        repair,
        ..
    } = serde_path_to_error::deserialize(spec)?;
    pool.max_parallel = amount("maxParallel", &max_parallel)?;
    pool.max_unavailable = max_unavailable.map(|max| amount("maxUnavailable", &max)).transpose()?;
    let limit = |limit: Option<i32>| limit.map(|limit| limit.max(1) as usize);
    pool.topology.extend(topology.into_iter().map(|each| Topology {
        key: each.key.into(),
        max_domains: limit(each.max_domains),
        max_per_domain: limit(each.max_per_domain),
        ignores_unavailable: each.ignore_unavailable == Some(true),
    }));
    if !policies.is_empty() {
        pool.policies = policies.into_iter().map(Into::into).collect();
    }
    pool.pauses.extend(paused.then_some(Pause::Spec));
    pool.pause_when = pause_when.into_iter().map(Into::into).collect();
    pool.taints_waiting = drain.taint_waiting;
    pool.is_control_plane_parallel = parallel_control_plane == Some(true);
    pool.eviction = Eviction {
        timeout: seconds("drain.timeout", &drain.timeout)?,
        settle: seconds("drain.settle", &drain.settle)?,
        force: drain.force,
        delete_empty_dir_data: drain.delete_empty_dir_data,
        ignore_do_not_disrupt: drain.ignore_do_not_disrupt == Some(true),
        skip: drain.skip_eviction,
        load_balancer_delay: drain
            .load_balancer_delay
            .map(|text| seconds("drain.loadBalancerDelay", &text))
            .transpose()?,
    };
    pool.pod_selector =
        pod_rules::selector("drain.podSelector", &drain.pod_selector.unwrap_or_default())?;
    pool.new_nodes = match new_nodes {
        None | Some(nodeward_api::NewNodes::WhenProven) => NewNodes::WhenProven,
        Some(nodeward_api::NewNodes::Target) => NewNodes::Target,
        Some(nodeward_api::NewNodes::Current) => NewNodes::Current,
    };
    if let Some(text) = trial_timeout {
        pool.trial_timeout = seconds("trialTimeout", &text)?;
    }
    pool.health = health.into_iter().map(Into::into).collect();
    pool.repair = repair.map(repair_rules).transpose()?;
    let windows =
        windows.iter().map(|each| Window::new(&each.days, &each.start, &each.end, &each.time_zone));
    pool.windows = windows.collect::<Result<_, _>>()?;
    Ok(())
}

fn repair_rules(spec: RepairSpec) -> Result<RepairRules, SpecError> {
    let mut rules = RepairRules { is_urgent: spec.urgent == Some(true), ..RepairRules::default() };
    if let Some(text) = spec.after {
        rules.after = seconds("repair.after", &text)?;
    }
    if let Some(text) = spec.timeout {
        rules.timeout = seconds("repair.timeout", &text)?;
    }
    if let Some(written) = spec.halt_above {
        rules.halt_above = amount("repair.haltAbove", &written)?;
    }
    for (place, step) in spec.steps.iter().enumerate() {
        let step = RepairStep::deserialize(step).ok().filter(|step| match step {
            RepairStep::Run(name) => is_dns_subdomain(name),
            RepairStep::Reboot | RepairStep::Quarantine => true,
        });
        let problem = match step {
            None => "must be Reboot, Quarantine or {run: NAME}",
            Some(step) if rules.steps.contains(&step) => "repeats a step, and each gets one try",
            Some(_) if rules.steps.contains(&RepairStep::Quarantine) => {
                "follows Quarantine, which only a person ends"
            }
            Some(step) => {
                rules.steps.push(step);
                continue;
            }
        };
        return Err(SpecError::RepairStep { place, problem });
    }
    Ok(rules)
}

fn amount(field: &'static str, written: &IntOrString) -> Result<Amount, SpecError> {
    let amount = match written {
        IntOrString::Int(count) => Amount::parse(&count.to_string()),
        IntOrString::String(text) => Amount::parse(text).filter(|_| text.ends_with('%')),
    };
    amount.ok_or(SpecError::Amount(field))
}

fn seconds(field: &'static str, text: &str) -> Result<i64, SpecError> {
    parse_seconds(text).ok_or_else(|| SpecError::Duration { field, text: text.into() })
}

impl Object for RequestObject {
    type Kind = DrainRequest;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }

    fn refusal(&self) -> Option<&str> {
        self.error.as_deref()
    }
}

impl RequestObject {
    pub fn has_expired(&self, now: UnixTime) -> bool {
        self.expires.is_some_and(|expires| now >= expires)
    }

    pub fn asks(&self, now: UnixTime) -> bool {
        !self.is_deleting && self.error.is_none() && !self.has_expired(now)
    }

    /// One that cannot be read in full still holds its node.
    pub fn decode(json: &str) -> Self {
        let wire = RawObject::read(json);
        let spec = DrainRequestSpec::deserialize(&wire.spec).unwrap_or_else(|_| DrainRequestSpec {
            node_name: wire.spec["nodeName"].as_str().unwrap_or_default().into(),
            ..DrainRequestSpec::default()
        });
        let stored: Stored<RequestStatus> = wire.stored();
        let Meta { name, uid, labels, creation_timestamp, deletion_timestamp, .. } = wire.metadata;
        let (pods, error) = match request_rules(&spec) {
            Ok(rules) => (rules, None),
            Err(error) => (PodRules::default(), Some(error.describe())),
        };
        let demand = Demand {
            token: uid.into(),
            node: spec.node_name.into(),
            request: Some(name.into()),
            labels: labels.into_iter().collect(),
            reason: spec.reason.unwrap_or_default().into(),
            requestor: spec.requestor.map(Into::into),
            is_urgent: spec.urgent,
            pods: pods.into(),
            is_exclusive: spec.exclusive == Some(true),
            priority: spec.priority.unwrap_or(0),
            is_answered: stored.status.phase == Some(RequestPhase::Drained),
            since: creation_timestamp.map_or(0, |time| time.as_second()),
            ..Demand::default()
        };
        let expires = spec.expires.map(|time| time.0.as_second());
        Self { stored, demand, is_deleting: deletion_timestamp.is_some(), expires, error }
    }
}

/// Returns the rules by which a DrainRequest chooses pods.
fn request_rules(spec: &DrainRequestSpec) -> Result<PodRules, FieldError> {
    let mut rules = PodRules {
        selector: pod_rules::selector(
            "podSelector",
            spec.pod_selector.as_deref().unwrap_or_default(),
        )?,
        resources: pod_rules::resources(
            "podResources",
            spec.pod_resources.as_deref().unwrap_or_default(),
        )?,
        ..PodRules::default()
    };
    if let Some(WaitForPods { selector, timeout }) = &spec.wait_for_pods {
        let selector = pod_rules::selector("waitForPods.selector", selector)?.unwrap_or_default();
        let invalid =
            || FieldError::new("waitForPods.timeout", "it is not a duration such as 90s or 1h30m");
        let timeout = timeout.as_ref().map(|text| parse_seconds(text).ok_or_else(invalid));
        rules.wait_for = Some(AwaitedPods { selector, timeout: timeout.transpose()? });
    }
    Ok(rules)
}

/// What the RunLedger asks for, or None if it says nothing that can be read.
#[derive(Debug, PartialEq)]
pub struct RunRequestsObject(pub Option<RunRequests>);

impl Object for RunRequestsObject {
    type Kind = RunLedger;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        #[derive(Default, Deserialize)]
        struct Spec {
            requests: Option<RunRequests>,
        }
        |json| Self(Wire::<Spec>::read(json).spec.requests)
    }

    fn all() -> Collection {
        Collection::of::<RunLedger>()
            .optional()
            .with_field("metadata.name", nodeward_api::SINGLETON)
    }
}
