//! The objects that rollouts are decided from.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_api::{RolloutLedgerSpec, SriovNetworkNodePolicy};
use nodeward_model::UnixTime;
use nodeward_model::brake::{Approvals, Present};
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_runtime::source::{Object, Source};
use nodeward_runtime::{Collection, UnreadableLedger};

use super::flags::Config;
use super::objects::{RevisionObject, SriovPolicyObject, StateObject};
use super::planner::{Drains, Ledger, Policy, Revision, View};
use super::revisions;
use crate::drain::objects::PoolObject;
use crate::drain::pauses::{Pauses, QueryResults};

/// All that the job reads for one pass. Each list is whole, and sorted by name.
#[derive(Clone, Debug)]
pub struct Objects {
    pub nodes: List<Node>,
    pub pools: List<PoolObject>,
    pub pauses: Pauses,
    pub states: List<StateObject>,
    pub policies: List<SriovPolicyObject>,
    pub revisions: List<RevisionObject>,
    pub now: UnixTime,
}

/// The SriovNetworkNodePolicies that count.
pub fn policies(config: &Config) -> Collection {
    Collection::in_namespace::<SriovNetworkNodePolicy>(&config.policy_namespace).optional()
}

impl Objects {
    pub async fn read<S: Source>(
        source: &S,
        config: &Config,
        results: QueryResults,
    ) -> Result<Self, S::Error> {
        let (nodes, pools, pauses, states, policies, revisions) = tokio::join!(
            source.list(Node::all()),
            source.list(PoolObject::all()),
            Pauses::read(source, results),
            source.list(StateObject::all()),
            source.list(policies(config).versioned()),
            source.list(revisions::collection(&config.namespace)),
        );
        Ok(Self {
            nodes: nodes?,
            pools: pools?,
            pauses: pauses?,
            states: states?,
            policies: policies?,
            revisions: revisions?,
            now: source.now(),
        })
    }

    /// The NodeState of a node, if it has an agent.
    pub fn state_of(&self, node: &str) -> Option<&Arc<StateObject>> {
        let index = self.states.binary_search_by(|it| (*it.state.name).cmp(node)).ok()?;
        self.states.get(index)
    }

    pub fn written_policies(&self) -> impl Iterator<Item = &Arc<SriovPolicyObject>> {
        self.policies.iter().filter(|object| object.name != Policy::IGNORED)
    }

    /// The policies, for the brake to tell which of them went with their CRD.
    pub fn present_policies(&self) -> Present {
        self.written_policies()
            .map(|it| (it.name.as_str().into(), it.uid.as_str().into()))
            .collect()
    }

    /// Returns a view that is yet to be given its nodes and NodeStates. `known` are revisions that
    /// may have been deleted.
    pub fn view_without_nodes(
        &self,
        config: &Config,
        ledger: &Ledger,
        mut known: BTreeMap<String, Arc<Revision>>,
        drains: Drains,
        approvals: Approvals,
    ) -> View {
        known.extend(
            self.revisions.iter().filter_map(|it| Some((it.name.clone(), it.revision.clone()?))),
        );
        let earlier = known.get(&ledger.target).map_or(&[][..], |target| &target.policies);
        let (mut policies, mut lost) = (Vec::new(), Vec::new());
        for SriovPolicyObject { name, policy, .. } in self.written_policies().map(|it| &**it) {
            // To drop one that is refused would take its VFs away.
            match policy.as_ref().ok().or_else(|| earlier.iter().find(|it| it.name == *name)) {
                Some(policy) => policies.push(policy.clone()),
                None => lost.push(name.clone()),
            }
        }
        let target = Arc::new(Revision::new(policies));
        known.insert(target.name.clone(), target.clone());
        View {
            nodes: Vec::new(),
            pools: self.pauses.apply_to(&self.pools),
            states: BTreeMap::new(),
            revisions: known,
            lost: lost.into_iter().collect(),
            selector: config.node_selector.clone(),
            target,
            drains,
            approvals,
        }
    }
}

/// Fails on what it does not understand, since to forget a trial could start a second.
pub fn read_ledger(spec: &RolloutLedgerSpec) -> Result<Ledger, UnreadableLedger> {
    serde_path_to_error::deserialize(serde_json::Value::from(spec.rollouts.clone()))
        .map_err(|error| UnreadableLedger(format!("the RolloutLedger cannot be read: {error}")))
}
