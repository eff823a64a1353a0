//! What drains are decided from.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use nodeward_api::DrainLedger;
use nodeward_controller::drain::{Objects, find_policy, list_workloads, read_ledger, spread};
use nodeward_controller::now;
use nodeward_controller::objects::{
    PodDecoder, PoolObject, RequestObject, decode_disruption_budget,
};
use nodeward_controller::policies::{Lineup, PolicyObject};
use nodeward_core::drain::{Demand, DrainOrder, Ledger, Policies, Pool, View, Workloads};
use nodeward_core::node::Node;
use nodeward_core::policy::Hook;
use nodeward_core::reads::Reads;

use super::{Reader, lay_over, singleton};

#[derive(clap::Args)]
#[command(next_help_heading = "Drains")]
pub struct DrainArgs {
    /// Suppose that every node of this MaintenancePool is asked for, and that it is unpaused and its window open
    #[arg(long, value_name = "POOL")]
    drain: Vec<String>,
}

pub struct DrainWorld {
    pub view: View,
    pub ledger: Ledger,
    lineup: Lineup<DrainOrder>,
}

impl DrainWorld {
    /// None if there is no pool and no request.
    pub(super) async fn read(
        reader: &Reader,
        args: DrainArgs,
        nodes: &[Arc<Node>],
    ) -> Result<Option<Self>> {
        let each = |kind| reader.of_kind(kind).map(|document| document.json.as_str());
        let mut objects = match &reader.client {
            Some(client) => Objects::list(client).await?,
            None => Objects::default(),
        };
        objects.nodes = nodes.to_vec();
        for document in reader.of_kind("MaintenancePool") {
            if let Some(error) = &PoolObject::decode(&document.json).pool.error {
                bail!("{document}: {error}");
            }
        }
        lay_over(&mut objects.pools, each("MaintenancePool").map(PoolObject::decode), |o| {
            o.stored.name.clone()
        });
        lay_over(&mut objects.requests, each("DrainRequest").map(RequestObject::decode), |o| {
            o.stored.name.clone()
        });
        for name in &args.drain {
            ensure!(
                objects.pools.iter().any(|pool| pool.stored.name == *name),
                "--drain: there is no MaintenancePool {name:?}"
            );
        }
        if objects.pools.is_empty() && objects.requests.is_empty() {
            return Ok(None);
        }

        let (mut pods, mut budgets) = match &reader.client {
            Some(client) if objects.requests.len() + args.drain.len() > 0 => {
                list_workloads(client).await?
            }
            _ => Default::default(),
        };
        let mut decoder = PodDecoder::default();
        lay_over(&mut pods, each("Pod").map(|json| decoder.decode(json)), |pod| pod.to_string());
        lay_over(&mut budgets, each("PodDisruptionBudget").map(decode_disruption_budget), |b| {
            (b.namespace.clone(), b.name.clone())
        });
        let own_node = reader.running.drain.as_ref().and_then(|drain| drain.node_name.as_deref());
        let mut view = objects.view(Some(Workloads::new(pods.iter(), budgets.iter())), own_node);
        suppose(&mut view, &args.drain);

        let stored = singleton::<DrainLedger>(reader.client.as_ref(), &reader.documents).await?;
        let ledger = read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())
            .map_err(anyhow::Error::msg)?;
        let mut policies = reader.live_policies().await?;
        lay_over(&mut policies, each("ConfigMap").map(PolicyObject::decode), |object| {
            object.name.clone()
        });
        let named: BTreeSet<_> =
            view.pools.iter().flat_map(|pool| &pool.policies).map(|name| &**name).collect();
        policies.retain(|object| object.hook == DrainOrder::NAME && named.contains(&*object.name));
        let lineup = reader
            .lineup(&policies, &spread().map_err(anyhow::Error::msg)?, &Reads::new(), true)
            .await;
        Ok(Some(Self { view, ledger, lineup }))
    }

    /// This blocks.
    pub fn with_policies<T>(&self, decide: impl FnOnce(&mut Policies) -> T) -> T {
        decide(&mut |name| find_policy(&self.lineup, name, |batch| batch))
    }
}

fn suppose(view: &mut View, pools: &[String]) {
    for pool in view.pools.iter_mut().filter(|pool| pools.iter().any(|name| **name == *pool.name)) {
        *pool = Pool { is_paused: false, windows: Vec::new(), ..Pool::clone(pool) }.into();
    }
    let is_meant = |node: &&Arc<Node>| {
        Pool::of(node, &view.pools)
            .is_some_and(|pool| pools.iter().any(|name| **name == *pool.name))
    };
    for node in view.nodes.iter().filter(is_meant) {
        let demand = Demand {
            token: node.name.clone(),
            node: node.name.clone(),
            since: now(),
            ..Demand::default()
        };
        view.demands.entry(node.name.clone()).or_insert_with(|| vec![demand]);
    }
}
