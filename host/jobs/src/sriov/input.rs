//! The objects that rollouts are decided from.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::OptionFuture;
use nodeward_api::{Mode, RolloutLedger, RolloutLedgerSpec, SriovNetworkNodePolicy};
use nodeward_model::brake::{Approvals, Present};
use nodeward_model::node::Node;
use nodeward_runtime::{ApiError, Cache, Client, Collection, NotSynced, list_all};

use super::objects::{RevisionObject, SriovPolicyObject, StateObject};
use super::planner::{Drains, Ledger, Policy, Revision, View};
use super::{Config, revisions};
use crate::Fleet;
use crate::drain::objects::PoolObject;

/// Each list is whole, and by name.
#[derive(Debug, Default)]
pub struct Objects {
    pub nodes: Vec<Arc<Node>>,
    pub pools: Vec<Arc<PoolObject>>,
    pub states: Vec<Arc<StateObject>>,
    pub policies: Vec<Arc<SriovPolicyObject>>,
    pub revisions: Vec<Arc<RevisionObject>>,
}

#[derive(Clone, Debug)]
pub struct Caches {
    pub(super) fleet: Fleet,
    pub(super) policies: Cache<SriovPolicyObject>,
    revisions: Cache<RevisionObject>,
    /// The UID of the RolloutLedger, so that one that is deleted is made again at once. None while observing.
    ledger: Option<Cache<String>>,
}

/// The SriovNetworkNodePolicies that count.
pub fn policies(config: &Config) -> Collection {
    Collection::in_namespace::<SriovNetworkNodePolicy>(&config.policy_namespace).optional()
}

impl Caches {
    pub fn start(client: &Client, fleet: &Fleet, config: &Config) -> Self {
        Self {
            fleet: fleet.clone(),
            policies: Cache::start(client, policies(config).versioned(), SriovPolicyObject::decode),
            revisions: Cache::start(
                client,
                revisions::collection(&config.namespace),
                RevisionObject::decode,
            ),
            ledger: (config.mode == Mode::Enforce).then(|| {
                Cache::start(client, Collection::of::<RolloutLedger>(), |json| {
                    let object: serde_json::Value = serde_json::from_str(json).unwrap_or_default();
                    object["metadata"]["uid"].as_str().unwrap_or_default().to_owned()
                })
            }),
        }
    }

    /// A standby may lag, and an old policy would look like a revert.
    pub(super) fn relist(&self) {
        self.policies.relist();
        self.revisions.relist();
        self.ledger.iter().for_each(Cache::relist);
    }

    /// Whether the RolloutLedger with this UID is known to have been deleted.
    pub(super) fn has_lost_ledger(&mut self, uid: Option<&String>) -> bool {
        match self.ledger.as_mut().map(Cache::snapshot) {
            Some(Ok(found)) => uid.is_some_and(|uid| found.iter().all(|it| **it != *uid)),
            Some(Err(_)) | None => false,
        }
    }

    pub(super) fn objects(&mut self) -> Result<Objects, NotSynced> {
        let (fleet, policies, revisions) =
            (self.fleet.snapshot(), self.policies.snapshot(), self.revisions.snapshot());
        let (nodes, pools, states) = fleet?;
        let (policies, revisions) =
            (policies?.iter().cloned().collect(), revisions?.iter().cloned().collect());
        Ok(Objects { nodes, pools, states, policies, revisions })
    }

    pub(super) async fn changed(&mut self) {
        tokio::select! {
            () = self.fleet.changed() => {}
            () = self.policies.changed() => {}
            () = self.revisions.changed() => {}
            Some(()) = OptionFuture::from(self.ledger.as_mut().map(Cache::changed)) => {}
        }
    }
}

impl Objects {
    /// Lists the policies and revisions once, for a command that has the rest.
    pub async fn list(client: &Client, config: &Config) -> Result<Self, ApiError> {
        let revisions = revisions::collection(&config.namespace);
        Ok(Self {
            policies: list_all(client, &policies(config), |json| {
                SriovPolicyObject::decode(json).into()
            })
            .await?,
            revisions: list_all(client, &revisions, |json| RevisionObject::decode(json).into())
                .await?,
            ..Self::default()
        })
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

    /// `known` are revisions that may have been deleted.
    pub fn view(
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
            nodes: self.nodes.clone(),
            pools: self.pools.iter().map(|object| object.pool.clone()).collect(),
            states: self
                .states
                .iter()
                .map(|it| (it.state.name.clone(), it.state.clone()))
                .collect(),
            revisions: known,
            lost: lost.into_iter().collect(),
            selector: config.node_selector.1.clone(),
            target,
            drains,
            approvals,
        }
    }
}

/// Fails on what it does not understand, since to forget a trial could start a second.
pub fn read_ledger(spec: &RolloutLedgerSpec) -> Result<Ledger, String> {
    serde_path_to_error::deserialize(serde_json::Value::from(spec.rollouts.clone()))
        .map_err(|error| format!("the RolloutLedger cannot be read: {error}"))
}
