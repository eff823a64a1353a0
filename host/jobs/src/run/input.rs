//! The objects that runs are decided from.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_runtime::Collection;
use nodeward_runtime::source::{Object, Source};

use super::flags::Config;
use super::objects::{DrainsObject, RunObject};
use super::planner::{Agent, Ledger, Reboot, RunPod, View};
use super::pods;
use crate::drain::objects::PoolObject;
use crate::sriov::objects::StateObject;

/// All that the job reads for one pass. Each list is whole, and sorted by name.
pub struct Objects {
    pub runs: List<RunObject>,
    pub pools: List<PoolObject>,
    pub nodes: List<Node>,
    states: List<StateObject>,
    drains: List<DrainsObject>,
    pods: List<RunPod>,
    pub now: UnixTime,
}

impl Objects {
    /// None of these kinds is optional. With no CRD, every run would seem to have been deleted.
    pub async fn read<S: Source>(source: &S, config: &Config) -> Result<Self, S::Error> {
        let (runs, pools, nodes, states, drains, pods) = tokio::join!(
            source.list(RunObject::all()),
            source.list(PoolObject::all()),
            source.list(Node::all()),
            source.list(StateObject::all()),
            source.list(DrainsObject::all()),
            source.list(pods::collection(&config.namespace)),
        );
        Ok(Self {
            runs: runs?,
            pools: pools?,
            nodes: nodes?,
            states: states?,
            drains: drains?,
            pods: pods?,
            now: source.now(),
        })
    }

    /// The large collections, which the drain job lists afresh when it takes its own ledger.
    pub fn shared() -> [Collection; 3] {
        [Node::all(), StateObject::all(), PoolObject::all()]
    }

    pub fn run(&self, name: &str) -> Option<&Arc<RunObject>> {
        self.runs.iter().find(|object| object.stored.name == name && !object.is_deleting)
    }

    pub fn view(&self, ledger: &Ledger) -> View {
        let runs = self.runs.iter().filter(|object| !object.is_deleting);
        let mut runs = Vec::from_iter(runs.map(|object| object.run.clone()));
        // A run in a file has no time of creation, and would be the newest.
        runs.sort_by_key(|run| (run.created == 0, run.created));
        let drains = self.drains.first().and_then(|it| it.0.clone()).unwrap_or_default();
        // At rest, a pass must not cost more in a larger fleet.
        let reboots = runs.iter().any(|it| {
            it.reboot != Reboot::Never && it.selector.is_some() && it.reported_successes.is_none()
        });
        let is_busy = reboots || !ledger.progress.tasks.is_empty() || !drains.slots.is_empty();
        let states = if is_busy { &self.states[..] } else { &[] };
        let agents = states.iter().map(|it| &it.state).filter(|it| !it.report.boot_id.is_empty());
        let agents = agents.map(|state| {
            let agent = Agent {
                boot_id: state.report.boot_id.as_str().into(),
                reboot_not_required: state.report.reboot_not_required.as_str().into(),
                warning: state.report.warnings.first().cloned(),
            };
            (state.name.clone(), agent)
        });
        View {
            nodes: self.nodes.clone(),
            pods: self.pods.clone(),
            agents: agents.collect(),
            runs,
            drains,
            ..View::default()
        }
    }
}
