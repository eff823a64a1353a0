//! What pod CIDRs are decided from.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use nodeward_api::{AddressLedger, Mode};
use nodeward_controller::cidr::{Config, Objects, read_ledger};
use nodeward_controller::objects::{ClusterCidrObject, NodeDecoder, ServiceCidrObject};
use nodeward_controller::policies::{Choice, PolicyObject, Running};
use nodeward_controller::{blocking, now};
use nodeward_core::cidr::{Cidr, Ledger, PolicyOrWhyNot, View};
use nodeward_core::node::Node;
use nodeward_core::reads::Reads;

use super::{Reader, lay_over, singleton};
use crate::flags::CidrArgs;

pub struct CidrWorld {
    pub config: Config,
    pub objects: Objects,
    pub view: View,
    pub ledger: Ledger,
    policy: Running<Cidr>,
}

impl CidrWorld {
    pub(super) async fn read(reader: &Reader, args: CidrArgs) -> Result<Self> {
        let flags =
            args.over(reader.running.cidr.clone().map(|cidr| cidr.flags).unwrap_or_default());
        let config = Config::new(Mode::Observe, flags, &reader.namespace)?;

        // As in the controller, the ledger comes before the Nodes, so that no claim falls between.
        let stored = singleton::<AddressLedger>(reader.client.as_ref(), &reader.documents).await?;
        let stored = read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())
            .map_err(|e| anyhow!(e))?;
        let mut objects = match &reader.client {
            Some(client) => Objects::list(client).await?,
            None => Objects::default(),
        };
        lay_nodes_over(reader, &mut objects.nodes)?;
        let ranges = reader.of_kind("ClusterCIDR").map(|d| ClusterCidrObject::decode(&d.json));
        lay_over(&mut objects.cluster_cidrs, ranges, |object| object.name.clone());
        let services = reader.of_kind("ServiceCIDR").map(|d| ServiceCidrObject::decode(&d.json));
        lay_over(&mut objects.service_cidrs, services, |object| object.name.clone());

        let view = objects.view(&config.network).map_err(|error| anyhow!(error))?;
        let ledger = stored.settled(&[], &view.nodes, now());
        let policy = load(reader, config.policy.clone()).await?;
        Ok(Self { config, objects, view, ledger, policy })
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
        !self.view.ranges.is_empty() || !self.objects.cluster_cidrs.is_empty()
    }
}

async fn load(reader: &Reader, choice: Choice) -> Result<Running<Cidr>> {
    let mut policies = match choice {
        Choice::BuiltIn(_) => Vec::new(),
        _ => reader.live_policies().await?,
    };
    let given = reader.of_kind("ConfigMap").map(|document| PolicyObject::decode(&document.json));
    lay_over(&mut policies, given, |object| object.name.clone());
    let object = policies.into_iter().find(|object| choice.is::<Cidr>(object));

    let (name, sandbox, source) =
        (choice.name().to_owned(), reader.sandbox.clone(), object.clone());
    let policy = blocking(move || choice.load(&sandbox, source.as_deref(), &Reads::new())).await;
    reader.warn_about(&name, object.as_deref(), &policy);
    Ok(policy)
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
