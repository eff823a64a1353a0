//! What a `node-health` policy is asked, its answer as it arrives, and how a new version is tried.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::evaluation::{Effect, Evaluate};
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_model::node_reads::NodeReads;
use nodeward_model::policy::{Fault, Hook, TextMeter};
use nodeward_model::text::Text;

use crate::drain::planner::{Pod, Pool, Workloads, earliest};

const MAX_BYTES: usize = 64 << 10;

/// The `node-health` hook, whose policies say whether a node is fit for service.
pub enum NodeHealth {}

/// One node, at one moment.
#[derive(Clone, Debug)]
pub struct HealthRequest {
    pub node: Arc<Node>,
    pub pool: Text,
    pub now: UnixTime,
    /// None while pods are not watched. The answer of a policy that asks for them is then ignored.
    pub(super) workloads: Option<Arc<Workloads>>,
}

/// A policy's answer as it arrives.
#[derive(Debug, Default)]
pub struct HealthAnswer {
    pub has_read_pods: bool,
    pub(super) has_read_time: bool,
    pub(super) node_reads: Option<NodeReads>,
    pub(super) unfit: Option<String>,
    pub(super) warning: Option<String>,
    pub(super) check_again: Option<UnixTime>,
    text: TextMeter<MAX_BYTES>,
}

/// The inputs of one pass, on which a new version of a policy can be tried.
#[derive(Debug)]
pub struct HealthSnapshot {
    pub nodes: List<Node>,
    pub pools: Vec<Arc<Pool>>,
    pub workloads: Option<Arc<Workloads>>,
    pub now: UnixTime,
}

impl Hook for NodeHealth {
    const NAME: &'static str = "node-health";
    type Request = HealthRequest;
    type Answer = HealthAnswer;

    fn subject(request: &HealthRequest) -> String {
        format!("node {}", request.node.name)
    }

    fn size(request: &HealthRequest) -> usize {
        1 + request.pods().len()
    }

    fn node(request: &HealthRequest, _: usize) -> Option<&Node> {
        Some(&request.node)
    }

    fn node_reads(answer: &mut HealthAnswer) -> &mut Option<NodeReads> {
        &mut answer.node_reads
    }

    fn read_time(request: &HealthRequest, answer: &mut HealthAnswer) -> Option<UnixTime> {
        answer.has_read_time = true;
        Some(request.now)
    }
}

impl HealthRequest {
    pub fn pods(&self) -> &[Arc<Pod>] {
        self.workloads.as_ref().map_or(&[], |all| all.on(&self.node.name))
    }
}

impl HealthAnswer {
    /// Records that the node is unfit. Only the first reason is kept.
    pub fn unfit(&mut self, reason: &str) -> Result<(), Fault> {
        self.unfit.get_or_insert(self.text.admit(reason)?);
        Ok(())
    }

    /// Records a warning. Only the first is kept.
    pub fn warn(&mut self, message: &str) -> Result<(), Fault> {
        self.warning.get_or_insert(self.text.admit(message)?);
        Ok(())
    }

    pub fn check_again(&mut self, at: f64) {
        let at = at.is_finite().then_some(at.ceil() as UnixTime);
        self.check_again = earliest(self.check_again, at);
    }
}

impl Evaluate for NodeHealth {
    type Snapshot = HealthSnapshot;

    fn is_whole(snapshot: &HealthSnapshot) -> bool {
        snapshot.workloads.is_some() || snapshot.pools.is_empty()
    }

    /// For the nodes of the pools that name the policy or, if none does, of all pools.
    fn requests(snapshot: &HealthSnapshot, name: &str) -> Vec<HealthRequest> {
        let HealthSnapshot { nodes, pools, workloads, now } = snapshot;
        let is_named = pools.iter().any(|pool| pool.checks_health_by(name));
        let each = nodes.iter().filter_map(|node| {
            let pool = Pool::of(node, pools).filter(|it| !is_named || it.checks_health_by(name))?;
            let (node, pool, workloads) = (node.clone(), pool.name.clone(), workloads.clone());
            Some(HealthRequest { node, pool, now: *now, workloads })
        });
        each.collect()
    }

    fn effect(
        _: &HealthSnapshot,
        _: &str,
        _: &HealthRequest,
        answer: HealthAnswer,
    ) -> Result<Effect, String> {
        let mut effect = Effect::with_warning(answer.warning, answer.unfit.is_none());
        if let Some(reason) = answer.unfit {
            effect.decide("unfit".into(), reason);
        }
        Ok(effect)
    }

    /// A policy only adds to the others.
    fn rival(_: &HealthSnapshot, _: &str, _: &HealthRequest) -> Option<Text> {
        None
    }
}
