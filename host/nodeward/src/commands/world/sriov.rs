//! What SR-IOV rollouts are decided from.

use std::collections::BTreeMap;

use anyhow::{Error, Result, bail};
use nodeward_api::{Problem, RolloutLedger};
use nodeward_controller::objects::{RevisionObject, SriovPolicyObject};
use nodeward_controller::sriov::{Objects, Summary, read_ledger};
use nodeward_core::sriov::{Drains, Policy, Rollout, View, rollout};

use super::{DrainWorld, Reader, World, lay_over};

pub struct SriovWorld {
    pub view: View,
    /// The controller's next pass.
    pub rollout: Rollout,
    pub problems: Vec<Problem>,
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
        let has_vfs =
            objects.states.iter().any(|it| !it.state.orders.configuration.interfaces.is_empty());
        if objects.written_policies().count() == 0 && !has_vfs {
            return Ok(None);
        }

        let stored =
            reader.singleton::<RolloutLedger>().await?.map(|it| it.spec).unwrap_or_default();
        let ledger = read_ledger(&stored).map_err(Error::msg)?;
        let holders =
            world.drain.iter().flat_map(|drain| &drain.ledger.slots).map(|slot| slot.node.clone());
        let view = objects.view(
            config,
            &ledger,
            BTreeMap::new(),
            Drains { holders: holders.collect(), ..Drains::default() },
        );
        let rollout = rollout(&view, &ledger, reader.now);
        let Summary { faults, remarks, .. } = Summary::new(config, &objects, &view, &rollout);
        Ok(Some(Self {
            problems: faults.iter().chain(&remarks).map(Problem::from).collect(),
            view,
            rollout,
        }))
    }
}
