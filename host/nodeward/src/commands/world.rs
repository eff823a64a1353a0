//! What `plan` and `explain` decide from: a cluster, files, or files laid over a cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use nodeward_api::{
    AddressLedger, HOOK_LABEL, HostState, HostStatus, Mode, PolicyStatus, SINGLETON,
};
use nodeward_cluster::{Client, Collection, list_all};
use nodeward_controller::cidr::{Config, Objects, read_ledger};
use nodeward_controller::objects::{ClusterCidrObject, NodeDecoder, ServiceCidrObject};
use nodeward_controller::policies::{Choice, PolicyObject, Running, config_maps};
use nodeward_controller::{blocking, now};
use nodeward_core::cidr::{Cidr, Ledger, PolicyOrWhyNot, View};
use nodeward_core::text::{counted, joined};
use nodeward_sandbox::Sandbox;
use serde::de::DeserializeOwned;

use crate::files::{self, Document};
use crate::flags::{CidrArgs, Connection, LimitArgs};
use crate::output;

#[derive(clap::Args)]
pub struct Sources {
    /// A YAML or JSON file, a folder of them, or - for standard input. Files that hold Nodes stand
    /// for a whole cluster; others are laid over the live one
    #[arg(long = "filename", short, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Lay the files over the live cluster even if they hold Nodes, as --kubeconfig does
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    cidr: CidrArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

pub struct World {
    /// Where it all came from, in words.
    pub source: String,
    pub config: Config,
    pub objects: Objects,
    pub view: View,
    pub ledger: Ledger,
    policy: Running<Cidr>,
}

impl World {
    pub async fn read(connection: &Connection, args: Sources) -> Result<Self> {
        let documents = files::read(&args.files)?;
        let has_nodes = documents.iter().any(|document| document.kind == "Node");
        let is_live = args.files.is_empty()
            || args.live
            || connection.is_explicit()
            || (!has_nodes && connection.is_configured());
        let client = if is_live { Some(connection.client().await?) } else { None };

        // Flags that are not given here are the running controller's.
        let status = singleton::<HostStatus>(client.as_ref(), &documents).await?;
        let HostState { controller, cidr, policies: running, .. } =
            status.and_then(|object| object.status).unwrap_or_default();
        let namespace =
            connection.namespace(controller.as_ref().map(|controller| &*controller.namespace));
        let flags = args.cidr.over(cidr.map(|cidr| cidr.flags).unwrap_or_default());
        let config = Config::new(Mode::Observe, flags, namespace)?;

        // As in the controller, the ledger comes before the Nodes, so that no claim falls between.
        let stored = singleton::<AddressLedger>(client.as_ref(), &documents).await?;
        let stored = read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())
            .map_err(|e| anyhow!(e))?;
        let mut objects = Objects::default();
        let mut policies = Vec::new();
        if let Some(client) = &client {
            objects = Objects::list(client).await?;
            if let Choice::ConfigMap { namespace, .. } = &config.policy {
                policies = list_all(client, &config_maps(namespace), |json| {
                    Arc::new(PolicyObject::decode(json))
                })
                .await?;
            }
        }
        let skipped = lay_over(&documents, &mut objects, &mut policies, &config.policy)?;
        let view = objects.view(&config.network).map_err(|error| anyhow!(error))?;
        let ledger = stored.settled(&[], &view.nodes, now());

        let (sandbox, choice) = (Sandbox::new(args.limits.limits())?, config.policy.clone());
        let object = policies.into_iter().find(|object| object.name == choice.name());
        for key in object.iter().flat_map(|object| &object.unknown_keys) {
            eprintln!("warning: ConfigMap {}: the key {key:?} means nothing here", choice.name());
        }
        let policy = blocking(move || choice.load(&sandbox, object.as_deref())).await;

        if policy.is_err() {
            warn_of_older_version(&running, config.policy.name());
        }

        let source = describe(client.as_ref(), documents.len(), &skipped);
        Ok(Self { source, config, objects, view, ledger, policy })
    }

    /// Runs `decide` with the policy, off the async threads.
    pub async fn with_policy<T: Send + 'static>(
        self,
        decide: impl FnOnce(&Self, PolicyOrWhyNot) -> T + Send + 'static,
    ) -> T {
        blocking(move || match &self.policy {
            Ok(loaded) => decide(&self, Ok(&mut loaded.batch())),
            Err(why) => decide(&self, Err(why)),
        })
        .await
    }

    pub fn policy_error(&self) -> Option<String> {
        self.policy.as_ref().err().cloned()
    }
}

fn warn_of_older_version(running: &[PolicyStatus], name: &str) {
    if let Some(older) =
        running.iter().find(|policy| policy.name == name && !policy.running.is_empty())
    {
        eprintln!(
            "warning: the controller still decides with {} of policy {name}, which only it has; \
             what follows is what it would do after a restart",
            output::safe(&older.running),
        );
    }
}

fn describe(client: Option<&Client>, documents: usize, skipped: &BTreeMap<&str, usize>) -> String {
    let read = counted(documents - skipped.values().sum::<usize>(), "object");
    let source = match client.map(Client::server) {
        Some(server) if documents == 0 => format!("the cluster at {server}"),
        Some(server) => format!("the cluster at {server}, with {read} from files laid over it"),
        None => format!("{read} from files, and no cluster"),
    };
    let skipped = joined(skipped.iter().map(|(kind, count)| format!("{count} {kind}")));
    if skipped.is_empty() { source } else { format!("{source} (skipped: {skipped})") }
}

async fn singleton<K>(client: Option<&Client>, documents: &[Document]) -> Result<Option<K>>
where
    K: kube::Resource<DynamicType = ()> + DeserializeOwned,
{
    match (documents.iter().find(|document| document.kind == K::kind(&())), client) {
        (Some(document), _) => {
            serde_json::from_str(&document.json).with_context(|| document.to_string())
        }
        (None, Some(client)) => Ok(client.get(&Collection::of::<K>(), SINGLETON).await?),
        (None, None) => Ok(None),
    }
}

/// Returns how many documents of each kind have no bearing.
fn lay_over<'a>(
    documents: &'a [Document],
    objects: &mut Objects,
    policies: &mut Vec<Arc<PolicyObject>>,
    choice: &Choice,
) -> Result<BTreeMap<&'a str, usize>> {
    let mut nodes: BTreeMap<_, _> =
        objects.nodes.drain(..).map(|node| (node.name.clone(), node)).collect();
    let (mut decoder, mut skipped) = (NodeDecoder::default(), BTreeMap::new());
    for document @ Document { kind, name, json, .. } in documents {
        match kind.as_str() {
            "Node" => {
                let mut node = decoder.decode(json);
                if let Some(cause) = &node.unreadable {
                    return Err(anyhow!("{document}: {cause}"));
                }
                // Applying a file changes neither a Node's identity nor CIDRs that it has.
                match nodes.get(&node.name) {
                    Some(live) if live.pod_cidrs.is_empty() => {
                        (node.uid, node.created) = (live.uid.clone(), live.created)
                    }
                    Some(live) => {
                        (node.uid, node.pod_cidrs) = (live.uid.clone(), live.pod_cidrs.clone())
                    }
                    None => {}
                }
                nodes.insert(node.name.clone(), node.into());
            }
            "ClusterCIDR" => {
                replace(&mut objects.cluster_cidrs, ClusterCidrObject::decode(json), |o| &o.name)
            }
            "ServiceCIDR" => {
                replace(&mut objects.service_cidrs, ServiceCidrObject::decode(json), |o| &o.name)
            }
            "ConfigMap" if matches!(choice, Choice::ConfigMap { name: named, .. } if named == name) =>
            {
                replace(policies, PolicyObject::decode(json), |o| &o.name);
            }
            "HostStatus" | "AddressLedger" => {}
            _ => {
                if kind == "ConfigMap" && json.contains(HOOK_LABEL) {
                    eprintln!(
                        "warning: policy {name:?} is not used; to try it, pass --cidr-policy"
                    );
                }
                *skipped.entry(kind.as_str()).or_default() += 1;
            }
        }
    }
    objects.nodes = nodes.into_values().collect();
    Ok(skipped)
}

/// Keeps a list that is sorted by name so.
fn replace<T>(list: &mut Vec<Arc<T>>, object: T, name: fn(&T) -> &String) {
    match list.binary_search_by(|other| name(other).cmp(name(&object))) {
        Ok(index) => list[index] = object.into(),
        Err(index) => list.insert(index, object.into()),
    }
}
