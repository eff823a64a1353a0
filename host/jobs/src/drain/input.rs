//! The objects that drains are decided from.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_api::DrainRequest;
use nodeward_model::UnixTime;
use nodeward_model::list::{Changes, List};
use nodeward_model::node::{Node, find_node};
use nodeward_model::text::Text;
use nodeward_runtime::brake::installed_crd;
use nodeward_runtime::source::{Object, Source};
use nodeward_runtime::{ApiError, Client, Collection, Notice, ObjectRef};

use super::adapters::Tools;
use super::flags::Config;
use super::objects::{PoolObject, REFUSED, RequestObject, RunRequestsObject};
use super::pauses::{Pauses, QueryResults};
use super::planner::{Demand, Ledger, PoolIndex, RunRequests, Verdict, View, Workloads};
use crate::sriov::objects::StateObject;

/// All that the job reads for one pass, but for the workloads. Each list is whole, and sorted by name.
#[derive(Debug)]
pub struct Objects {
    pub nodes: List<Node>,
    pub pools: List<PoolObject>,
    pub requests: List<RequestObject>,
    pub pauses: Pauses,
    pub tools: Tools,
    runs: List<RunRequestsObject>,
    states: List<StateObject>,
    /// The NodeStates in which an agent asks for a drain, is told that it has had one, or is to reboot.
    pub active_states: Vec<Arc<StateObject>>,
    pub now: UnixTime,
}

/// Keeps [`Objects::active_states`] between passes, so that a pass need not read every NodeState.
#[derive(Default)]
pub struct ActiveStates {
    all: List<StateObject>,
    active: BTreeMap<Text, Arc<StateObject>>,
}

impl ActiveStates {
    fn update(&mut self, states: &List<StateObject>) -> Vec<Arc<StateObject>> {
        let Changes { removed, mut added } =
            self.all.replace(states, |a, b| a.state.name.cmp(&b.state.name));
        removed.iter().for_each(|it| _ = self.active.remove(&it.state.name));
        added.retain(|it| {
            let desired = &it.state.desired;
            it.state.report.need.is_some() || desired.drained.is_some() || desired.reboot.is_some()
        });
        self.active.extend(added.into_iter().map(|it| (it.state.name.clone(), it)));
        self.active.values().cloned().collect()
    }
}

impl Objects {
    /// Only the RunLedger and the tools' kinds are optional. With any other CRD gone, every node would seem to have been given back.
    pub async fn read<S: Source>(
        source: &S,
        config: &Config,
        results: QueryResults,
    ) -> Result<Self, S::Error> {
        Self::read_again(source, config, results, &mut ActiveStates::default()).await
    }

    /// Reads the objects, and examines only the NodeStates that `active` has not seen.
    pub async fn read_again<S: Source>(
        source: &S,
        config: &Config,
        results: QueryResults,
        active: &mut ActiveStates,
    ) -> Result<Self, S::Error> {
        // The runs come first, so that the Nodes are no older than those that a run has acted on.
        let (runs, nodes, pools, states, requests, pauses, tools) = tokio::join!(
            biased;
            source.list(RunRequestsObject::all()),
            source.list(Node::all()),
            source.list(PoolObject::all()),
            source.list(StateObject::all()),
            source.list(RequestObject::all()),
            Pauses::read(source, results),
            Tools::read(source, config),
        );
        let (nodes, pools, states, requests) = (nodes?, pools?, states?, requests?);
        let active_states = active.update(&states);
        let (runs, pauses, tools, now) = (runs?, pauses?, tools?, source.now());
        Ok(Self { nodes, pools, requests, pauses, tools, runs, states, active_states, now })
    }

    pub fn node(&self, name: &Text) -> Option<&Arc<Node>> {
        find_node(&self.nodes, name)
    }

    pub fn state(&self, node: &Text) -> Option<&Arc<StateObject>> {
        let index = self.states.binary_search_by(|object| object.state.name.cmp(node)).ok()?;
        Some(&self.states[index])
    }

    /// Returns the boot that the node's agent reports, if it has one that has.
    fn boot_id(&self, node: &Text) -> Option<&String> {
        Some(&self.state(node)?.state.report.boot_id).filter(|id| !id.is_empty())
    }

    fn run_requests(&self) -> Option<&RunRequests> {
        self.runs.first()?.0.as_ref()
    }

    /// Returns the boots that [`View::boot_ids`] needs. The view must have its verdicts.
    pub fn boot_ids(
        &self,
        view: &View,
        ledger: &Ledger,
        index: &PoolIndex,
    ) -> BTreeMap<Text, String> {
        let unfit = view.verdicts.iter().filter(|(_, it)| matches!(it, Verdict::Unfit(_)));
        let nodes = index.exceptions().chain(unfit.map(|(node, _)| node));
        let nodes = nodes.chain(ledger.repairs.iter().map(|repair| &repair.node));
        nodes.filter_map(|node| Some((node.clone(), self.boot_id(node)?.clone()))).collect()
    }

    /// Returns the demands of DrainRequests, tools, agents and runs. Those of repairs are planned.
    pub fn demands(&self, config: &Config, ledger: &Ledger) -> impl Iterator<Item = Demand> {
        let needs = self.active_states.iter().filter_map(|object| object.demand());
        // A NodeState outlives its Node for a moment.
        let needs = needs.filter(|need| self.node(&need.node).is_some());
        let requests = self.requests.iter().filter(|object| object.asks(self.now));
        let tools = self.tools.demands(config, &self.nodes, ledger, self.now);
        let has_run_job = config.has_run_job;
        let runs = self.run_requests().into_iter().flat_map(move |it| it.demands(has_run_job));
        requests.map(|object| object.demand.clone()).chain(tools).chain(needs).chain(runs)
    }

    /// Returns the next time at which a request, a pause or a tool's demand ends by itself.
    pub fn next_deadline(&self) -> Option<UnixTime> {
        let requests = self.requests.iter().filter_map(|object| object.expires);
        let all = requests.chain(self.pauses.deadlines()).chain(self.tools.deadlines());
        all.filter(|at| *at > self.now).min()
    }

    /// Returns a notice for each object that is refused, or does not do what its writer meant.
    pub fn problems(&self) -> impl Iterator<Item = Notice> {
        let requests = self.requests.iter().filter_map(|it| {
            let object = ObjectRef::new::<DrainRequest>(None, &it.stored.name, &it.stored.uid);
            Some(Notice { object, reason: REFUSED.into(), message: it.error.clone()? })
        });
        self.pauses
            .unknown_pools(&self.pools)
            .chain(self.tools.problems(&self.nodes))
            .chain(requests)
    }

    pub fn view(&self, workloads: Option<Workloads>, ledger: &Ledger, config: &Config) -> View {
        let mut demands: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.demands(config, ledger)
            .for_each(|demand| demands.entry(demand.node.clone()).or_default().push(demand));
        demands.values_mut().for_each(|all| all.sort_by_key(|demand| demand.since));
        let holders = ledger.slots.iter().map(|slot| slot.node.clone());
        View {
            reporting_agents: holders.filter(|node| self.boot_id(node).is_some()).collect(),
            nodes: self.nodes.clone(),
            pools: self.pauses.apply_to(&self.pools),
            cluster_limit: config.cluster_limit.clone(),
            demands,
            workloads: workloads.map(Into::into),
            own_node: config.flags.node_name.as_deref().map(Into::into),
            has_run_job: config.has_run_job,
            run_templates: self.run_requests().map(|it| it.templates.clone()).unwrap_or_default(),
            are_runs_lost: self.run_requests().is_none(),
            ..View::default()
        }
    }
}

/// When a kind's CRD was installed, as for [`View::requests_since`]. The API server
/// marks a CRD before it deletes its objects, so one that went with its CRD is always told from one
/// that was withdrawn.
pub async fn installed_since(client: &Client, kind: &Collection) -> Result<UnixTime, ApiError> {
    let crd = installed_crd(client, kind).await?;
    Ok(crd.and_then(|it| it.creation_timestamp).map_or(UnixTime::MAX, |time| time.0.as_second()))
}
