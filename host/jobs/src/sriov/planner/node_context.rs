//! What a rollout knows of one node.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_model::text::Text;
use nodeward_nodestate::planner::{Host, PfPlan, PfRecord, Refusal, Step, plan};
use nodeward_nodestate::{Configuration, DesiredState, Disruption, Report, SyncStatus};

use super::render::Renderer;
use super::{Rendering, View};
use crate::drain::planner::{Pool, RETRY, UNCONFIGURED_TAINT};

/// For how long after a boot has restored a node's VFs its stale pods are reported.
pub const RESTORE_SECONDS: i64 = 600;

/// The planner's copy of a NodeState object: the SR-IOV configuration that the controller has given
/// a node (`desired`, the object's spec), and the last report of that node's agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeState {
    pub name: Text,
    pub desired: DesiredState,
    pub report: Report,
}

/// What the agent would do about a configuration, going by its last report.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Forecast {
    pub plans: Vec<PfPlan>,
    pub refusals: Vec<Refusal>,
}

/// All that a pass knows about one node whose agent has reported.
pub(super) struct NodeContext<'a> {
    pub node: &'a Arc<Node>,
    pub state: &'a NodeState,
    pub pool: Option<&'a Arc<Pool>>,
    /// The configuration that the target gives this node.
    pub wanted: Arc<Rendering>,
    pub forecast: Forecast,
    pub holds_slot: bool,
    is_unfit: bool,
    is_unchecked: bool,
}

impl NodeState {
    /// When the agent made the VFs again after a boot, if that was within [`RESTORE_SECONDS`].
    pub fn recent_restore(&self, now: UnixTime) -> Option<UnixTime> {
        let at = self.report.restored?.as_second();
        (now < at + RESTORE_SECONDS).then_some(at)
    }
}

impl Forecast {
    pub(super) fn new(
        NodeState { desired, report, .. }: &NodeState,
        wanted: &Configuration,
    ) -> Self {
        let records = report.interfaces.iter().filter(|pf| pf.owned).map(|pf| {
            let spec =
                desired.configuration.interfaces.iter().find(|it| it.pci_address == pf.pci_address);
            let record = PfRecord {
                card: PfRecord::card_of(pf),
                is_external: pf.externally_managed,
                boot_id: report.boot_id.clone(),
                offered: spec.map(|spec| spec.vf_groups.clone()).unwrap_or_default(),
                ..PfRecord::default()
            };
            (pf.pci_address.clone(), record)
        });
        let host = Host {
            facts: &report.host,
            boot_id: &report.boot_id,
            pfs: &report.interfaces,
            records: &records.collect(),
        };
        let mut forecast = Self::default();
        for planned in plan(host, &wanted.interfaces) {
            match planned {
                Ok(plan) => forecast.plans.push(plan),
                Err(refusal) if refusal.policies.is_empty() => {}
                Err(refusal) => forecast.refusals.push(refusal),
            }
        }
        forecast
    }

    pub fn disruption(&self) -> Disruption {
        self.plans.iter().map(|plan| plan.disruption).max().unwrap_or(Disruption::None)
    }

    pub(super) fn touches_hardware(&self) -> bool {
        let mut steps = self.plans.iter().flat_map(|plan| &plan.steps);
        self.disruption() > Disruption::None || steps.any(Step::touches_hardware)
    }
}

impl<'a> NodeContext<'a> {
    /// Returns None if the Node cannot be read, or its agent has not reported yet.
    pub fn new(
        view: &'a View,
        node: &'a Arc<Node>,
        state: &'a NodeState,
        target: &mut Renderer<'a>,
    ) -> Option<Self> {
        if node.unreadable.is_some() || state.report.boot_id.is_empty() {
            return None;
        }
        let mut context = Self {
            node,
            state,
            pool: Pool::of(node, &view.pools),
            wanted: target.render(node, &state.report.interfaces),
            forecast: Forecast::default(),
            holds_slot: view.drains.holders.contains(&node.name),
            is_unfit: view.drains.unfit.contains(&node.name),
            is_unchecked: view.drains.unchecked.contains(&node.name),
        };
        if !(context.has_wanted() && context.has_applied()) {
            context.forecast = Forecast::new(state, &context.wanted.configuration);
        }
        Some(context)
    }

    /// Returns the configuration in the node's spec.
    pub fn given(&self) -> &Configuration {
        &self.state.desired.configuration
    }

    /// Whether the node has never been given a revision.
    pub fn is_new(&self) -> bool {
        self.given().revision.is_empty()
    }

    pub fn has_our_vfs(&self) -> bool {
        self.state.report.interfaces.iter().any(|pf| pf.owned)
    }

    /// Whether the node has been configured, but its NodeState was deleted and no longer says how.
    pub fn has_lost_spec(&self) -> bool {
        self.is_new() && self.has_our_vfs()
    }

    /// Whether the node has joined, and is yet to finish its first configuration.
    pub fn is_starting(&self) -> bool {
        self.state.report.applied_digest.is_empty()
            && self.sync() != Some(SyncStatus::Failed)
            && (self.has_wanted() || !self.has_our_vfs())
    }

    /// Whether the node is Ready, and has its network and the daemons that it had before its drain.
    pub fn works(&self) -> bool {
        self.node.is_working() && !self.is_unfit
    }

    /// Whether the node proves the target: it has it, has nothing left to do for it, and works.
    pub fn is_proof(&self) -> bool {
        let has_ended =
            self.sync() == Some(SyncStatus::Succeeded) && self.state.report.need.is_none();
        self.has_wanted() && has_ended && self.works() && !self.is_unchecked
    }

    /// Whether the agent has said nothing of its spec, and the spec cannot be the reason: either
    /// the node still works, or the change would have had to wait for a drain.
    pub fn is_silent(&self) -> bool {
        self.state.report.digest != self.given().digest
            && !self.holds_slot
            && (self.works() || !self.needs_no_slot())
    }

    pub fn needs_no_slot(&self) -> bool {
        self.forecast.disruption() == Disruption::None || self.is_unconfigured()
    }

    /// Whether the node gets no new spec because its pool is paused. A node that joins is still
    /// configured.
    pub fn is_paused(&self) -> bool {
        self.pool.is_some_and(|pool| pool.is_paused()) && !self.is_starting()
    }

    /// Whether the node's spec is what the target asks for, whichever revision it names.
    pub fn has_wanted(&self) -> bool {
        !self.is_new() && self.given().interfaces == self.wanted.configuration.interfaces
    }

    /// Whether the node's spec has succeeded at some time.
    pub fn has_applied(&self) -> bool {
        !self.is_new() && self.state.report.applied_digest == self.given().digest
    }

    /// Whether the agent's report is about the present spec.
    pub fn has_reported(&self) -> bool {
        let NodeState { desired, report, .. } = self.state;
        report.digest == desired.configuration.digest && report.retry == self.retry()
    }

    pub fn sync(&self) -> Option<SyncStatus> {
        self.state.report.sync_status.filter(|_| self.has_reported())
    }

    /// Returns the time of the last `nodeward retry` for the node, or an empty string.
    pub fn retry(&self) -> &str {
        self.node.annotations.get(RETRY).unwrap_or(&self.state.desired.retry)
    }

    /// Whether the agent has asked for a drain, and has not had one.
    pub fn awaits_drain(&self) -> bool {
        let NodeState { desired, report, .. } = self.state;
        self.sync() == Some(SyncStatus::InProgress)
            && report.need.as_ref().is_some_and(|need| !desired.is_drained_for(need))
    }

    /// Whether the node's spec could still be taken back, because the agent has not begun on it.
    pub fn has_not_begun(&self) -> bool {
        self.awaits_drain() && !self.holds_slot && !self.has_applied()
    }

    /// Whether the target would change the node.
    pub fn is_changed(&self) -> bool {
        let is_other = self.state.report.applied_digest != self.wanted.configuration.digest;
        match () {
            () if self.has_wanted() && self.has_applied() => false,
            () if self.forecast.touches_hardware() || !self.forecast.refusals.is_empty() => true,
            // With nothing applied, what matches is being adopted.
            () => is_other && !self.state.report.applied_digest.is_empty(),
        }
    }

    /// Why the target failed here. A spec that fails after it has succeeded says nothing about the target.
    pub fn failure(&self) -> Option<String> {
        let has_failed =
            self.has_wanted() && !self.has_applied() && self.sync() == Some(SyncStatus::Failed);
        has_failed.then(|| {
            format!("node {} failed: {}", self.node.name, self.state.report.last_sync_error)
        })
    }

    pub fn is_unconfigured(&self) -> bool {
        self.node.has_taint(UNCONFIGURED_TAINT)
    }

    pub fn pool_name(&self) -> &str {
        self.pool.map_or("", |pool| &pool.name)
    }
}
