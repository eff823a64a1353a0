//! What SR-IOV rollouts are decided from.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Error, Result, bail};
use nodeward_api::{Problem, RolloutLedger};
use nodeward_jobs::drain::pods::PodDecoder;
use nodeward_jobs::sriov::objects::{RevisionObject, SriovPolicyObject};
use nodeward_jobs::sriov::planner::{Drains, JOB, Ledger, Policy, Rollout, View, rollout};
use nodeward_jobs::sriov::{Config, Objects, Search, Summary, policies, read_ledger};
use nodeward_model::UnixTime;
use nodeward_model::brake::{Approvals, Brake};
use nodeward_model::node::Node;

use super::{DrainWorld, Reader, World, lay_over};
use crate::output;

pub struct SriovWorld {
    pub view: View,
    /// The controller's next pass.
    pub rollout: Rollout,
    pub problems: Vec<Problem>,
    inputs: Inputs,
}

/// All that a pass starts from.
struct Inputs {
    config: Config,
    objects: Objects,
    ledger: Ledger,
    brake: Brake,
    drains: Drains,
    approvals: Approvals,
    now: UnixTime,
}

impl SriovWorld {
    /// None if there is no policy, and no node has VFs of ours.
    pub(super) async fn read(reader: &Reader, world: &World) -> Result<Option<Self>> {
        let config = &reader.sriov;
        let mut objects = match &reader.client {
            Some(_) if reader.running.controller.is_some() && reader.running.sriov.is_none() => {
                return Ok(None);
            }
            Some(client) => Objects::list(client, config).await?,
            None => Objects::default(),
        };
        let mut written = Vec::new();
        for document in reader.of_kind("SriovNetworkNodePolicy") {
            let object = SriovPolicyObject::decode(&document.json);
            if reader.client.is_some()
                && !["", &config.policy_namespace].contains(&&*object.namespace)
            {
                bail!(
                    "{document}: policies are read only from the namespace {}; see --sriov-namespace",
                    config.policy_namespace
                );
            }
            written.extend((object.name != Policy::IGNORED).then_some(object));
        }
        lay_over(&mut objects.policies, written.into_iter(), |it| it.name.clone());
        let revisions = reader.json_of("ControllerRevision").map(RevisionObject::decode);
        lay_over(&mut objects.revisions, revisions, |it| it.name.clone());
        let shared = DrainWorld::objects(reader, &world.cidr.view.nodes).await?;
        (objects.nodes, objects.pools, objects.states) =
            (shared.nodes, shared.pools, shared.states);
        let has_vfs = objects.states.iter().map(|it| &it.state).any(|state| {
            !state.desired.configuration.interfaces.is_empty()
                || state.report.interfaces.iter().any(|pf| pf.owned)
        });
        if objects.written_policies().count() == 0 && !has_vfs {
            return Ok(None);
        }

        let stored =
            reader.singleton::<RolloutLedger>().await?.map(|it| it.spec).unwrap_or_default();
        let ledger = read_ledger(&stored).map_err(Error::msg)?;
        let holders =
            world.drain.iter().flat_map(|drain| &drain.ledger.slots).map(|slot| slot.node.clone());
        let drains = Drains { holders: holders.collect(), ..Drains::default() };
        let mut brake = reader.brake(JOB).await?.unwrap_or_default();
        reader.track_kind(&mut brake, &policies(config), &objects.present_policies()).await;
        let inputs = Inputs {
            config: config.clone(),
            objects,
            ledger,
            brake,
            drains,
            approvals: reader.approvals.clone(),
            now: reader.now,
        };
        let mut world = Self::plan(inputs);
        world.find_dependents(reader).await;
        Ok(Some(world))
    }

    /// What would follow if the Nodes were these, as after a change to their labels. They are by name.
    pub fn with_nodes(self, nodes: Vec<Arc<Node>>) -> Self {
        let mut inputs = self.inputs;
        inputs.objects.nodes = nodes;
        Self::plan(inputs)
    }

    fn plan(inputs: Inputs) -> Self {
        let Inputs { config, objects, ledger, brake, drains, approvals, now } = &inputs;
        let view = objects.view(config, ledger, BTreeMap::new(), drains.clone(), approvals.clone());
        let rollout = rollout(&view, ledger, &mut brake.clone(), *now);
        let Summary { faults, remarks, .. } = Summary::new(config, objects, &view, &rollout);
        let problems = faults.iter().chain(&remarks).map(Problem::from).collect();
        Self { view, rollout, problems, inputs }
    }

    /// Adds to each hold the pods that request its resource.
    pub async fn find_dependents(&mut self, reader: &Reader) {
        for held in &mut self.rollout.holds {
            let (search, mut decoder) = (Search::new(held, &self.view), PodDecoder::default());
            let written: Vec<_> = reader.json_of("Pod").map(|json| decoder.decode(json)).collect();
            held.hold.dependents.extend(search.among(&written));
            if let Some(client) = &reader.client {
                match search.run(client.clone()).await {
                    Ok(users) => held.hold.dependents.extend(users),
                    Err(error) => output::warn(&format!(
                        "the pods that depend on a hold are not shown: {error}"
                    )),
                }
            }
        }
    }
}
