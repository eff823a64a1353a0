//! What pod CIDRs are decided from.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use nodeward_api::AddressLedger;
use nodeward_jobs::cidr::objects::{ClusterCidrObject, ServiceCidrObject};
use nodeward_jobs::cidr::planner::{
    Cidr, ClusterSnapshot, JOB, Ledger, PolicyOrWhyNot, Unapproved, View,
};
use nodeward_jobs::cidr::{Config, Objects, read_ledger};
use nodeward_model::node::Node;
use nodeward_policies::{DefaultPolicy, Running};
use nodeward_runtime::objects::NodeDecoder;

use super::{Edition, Reader, Staged, World, lay_over};

pub struct CidrWorld {
    pub config: Config,
    pub objects: Objects,
    pub view: Arc<View>,
    pub ledger: Ledger,
    /// The ClusterCIDRs that have gone missing.
    pub unapproved: Vec<Unapproved>,
    policy: Running<Cidr>,
}

impl Staged for Cidr {
    const NEEDS: &str = "a Node, and a ClusterCIDR or --cluster-cidr";

    fn default_policy(reader: &Reader) -> &DefaultPolicy {
        &reader.cidr.policy
    }

    fn snapshot(World { cidr, .. }: &World, reader: &Reader) -> Option<ClusterSnapshot> {
        let (policy, only) =
            (cidr.config.policy.name.clone(), reader.only.as_deref().map(Into::into));
        Some(ClusterSnapshot { view: cidr.view.clone(), ledger: cidr.ledger.clone(), policy, only })
    }
}

impl CidrWorld {
    pub(super) async fn read(reader: &Reader) -> Result<Self> {
        let config = reader.cidr.clone();
        // As in the controller, the ledger comes before the Nodes, so that no claim falls between.
        let stored = reader.singleton::<AddressLedger>().await?;
        let stored = read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())
            .map_err(|e| anyhow!(e))?;
        let mut objects = match &reader.client {
            Some(client) => Objects::list(client).await?,
            None => Objects::default(),
        };
        lay_nodes_over(reader, &mut objects.nodes)?;
        let ranges = reader.json_of("ClusterCIDR").map(ClusterCidrObject::decode);
        lay_over(&mut objects.cluster_cidrs, ranges, |object| object.name.clone());
        let services = reader.json_of("ServiceCIDR").map(ServiceCidrObject::decode);
        lay_over(&mut objects.service_cidrs, services, |object| object.name.clone());

        let view = objects.view(&config.network).map_err(|error| anyhow!(error))?;
        let mut ledger = stored.settled(&[], &view.nodes, reader.now);
        // Whether the CRD has gone matters only to how long a hold lasts.
        ledger.note_ranges(&view, true, reader.now);
        let mut brake = reader.brake(JOB).await?.unwrap_or_default();
        let unapproved = ledger.review(&mut brake, &reader.approvals);
        Ok(Self {
            config,
            objects,
            view: view.into(),
            ledger,
            unapproved,
            policy: Err(String::new()),
        })
    }

    pub(super) async fn load(&mut self, reader: &Reader) {
        let name = &self.config.policy.name;
        let policy_set = reader.policy_set::<Cidr>(Edition::After, |other| *other == **name).await;
        self.policy = policy_set[name].running(name).cloned();
    }

    /// This blocks.
    pub fn with_policy<T>(&self, decide: impl FnOnce(PolicyOrWhyNot) -> T) -> T {
        match &self.policy {
            Ok(loaded) => decide(Ok(&mut loaded.batch())),
            Err(why) => decide(Err(why)),
        }
    }

    pub fn policy_error(&self) -> Option<String> {
        self.policy.as_ref().err().cloned()
    }

    /// Whether anything here suggests that nodeward is meant to hand out CIDRs.
    pub fn is_in_use(&self) -> bool {
        !self.view.ranges.is_empty()
            || !self.objects.cluster_cidrs.is_empty()
            || !self.unapproved.is_empty()
    }
}

fn lay_nodes_over(reader: &Reader, live: &mut Vec<Arc<Node>>) -> Result<()> {
    let mut nodes: BTreeMap<_, _> = live.drain(..).map(|node| (node.name.clone(), node)).collect();
    let mut decoder = NodeDecoder::default();
    for document in reader.of_kind("Node") {
        let mut node = decoder.decode(&document.json);
        if let Some(cause) = &node.unreadable {
            bail!("{document}: {cause}");
        }
        // Applying a file changes neither a Node's identity nor CIDRs that it has.
        match nodes.get(&node.name) {
            Some(live) if live.pod_cidrs.is_empty() => {
                (node.uid, node.created) = (live.uid.clone(), live.created)
            }
            Some(live) => (node.uid, node.pod_cidrs) = (live.uid.clone(), live.pod_cidrs.clone()),
            None => {}
        }
        nodes.insert(node.name.clone(), node.into());
    }
    *live = nodes.into_values().collect();
    Ok(())
}
