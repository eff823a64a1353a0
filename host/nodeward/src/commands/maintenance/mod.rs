//! `nodeward drain`, `release`, `retry`, `pause` and `resume`.

pub mod drain;
mod outcomes;
pub mod pause;
pub mod release;
pub mod resume;
pub mod retry;
mod terms;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ObjectMeta, Patch};
use nodeward_api::{
    DrainLedger, DrainRequest, DrainRequestSpec, NodeState, RequestStatus, SINGLETON,
};
use nodeward_jobs::drain::planner::Ledger;
use nodeward_jobs::drain::read_ledger;
use nodeward_jobs::sriov::objects::StateObject;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::Node;
use nodeward_runtime::source::Object;
use nodeward_runtime::{ApiError, Client, Collection, list_all};
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) use outcomes::unless_stopped;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Targets {
    /// The nodes' names
    #[arg(value_name = "NODE", value_parser = node_name)]
    nodes: Vec<String>,
    /// Every node that matches, such as pool=gpu
    #[arg(long, short = 'l', value_name = "SELECTOR", value_parser = selector)]
    selector: Option<LabelSelector>,
}

#[derive(clap::Args)]
struct Requestor {
    /// The requestor's name. `drain` records it, and `release` deletes only the requests that have it
    #[arg(long, value_name = "NAME", env = "USER", default_value = ANYONE, value_parser = requestor)]
    requestor: String,
}

/// The requestor that is used when neither `--requestor` nor `$USER` gives a name.
const ANYONE: &str = "cli";

/// Replaces an empty name with the default, because `$USER` may be set but empty.
fn requestor(name: &str) -> Result<String, std::convert::Infallible> {
    Ok(if name.is_empty() { ANYONE } else { name }.into())
}

/// The fields of a DrainRequest that these commands use.
#[derive(PartialEq)]
struct Request {
    name: String,
    uid: String,
    node: String,
    requestor: Option<String>,
    /// None if it has a field that this version does not know.
    spec: Option<DrainRequestSpec>,
    generation: i64,
    status: RequestStatus,
    created: Option<Time>,
    /// Whether the request has been deleted and only a finalizer keeps it. Such a request no longer
    /// asks for a drain.
    is_withdrawn: bool,
}

pub(super) fn node_name(text: &str) -> Result<String, &'static str> {
    nodeward_jobs::flags::object_name(text.strip_prefix("node/").unwrap_or(text))
}

/// Parses a label selector. An empty selector, as from an unset shell variable, is refused because
/// it would match every node.
fn selector(text: &str) -> Result<LabelSelector, String> {
    match text.trim() {
        "" => Err("it is empty; for every node, give kubernetes.io/hostname".into()),
        text => LabelSelector::parse(text).map_err(|error| error.to_string()),
    }
}

impl Targets {
    async fn names(&self, client: &Client) -> Result<Vec<String>> {
        self.among(&nodes(client).await?, &[])
    }

    /// Returns the names of the target nodes. Each name on the command line must belong to a Node
    /// in `all`, or be listed in `known`.
    fn among(&self, all: &[Node], known: &[&str]) -> Result<Vec<String>> {
        let Some(selector) = &self.selector else {
            let exists =
                |name: &str| known.contains(&name) || all.iter().any(|node| *node.name == *name);
            if let Some(name) = self.nodes.iter().find(|name| !exists(name)) {
                bail!("there is no node {name:?}, so nothing was done");
            }
            let mut names = self.nodes.clone();
            names.sort();
            names.dedup();
            return Ok(names);
        };
        let names: Vec<_> = all
            .iter()
            .filter(|node| selector.matches(&node.labels))
            .map(|node| node.name.to_string())
            .collect();
        ensure!(!names.is_empty(), "the selector matches no node");
        Ok(names)
    }
}

impl Request {
    /// Decodes each field separately, so that a request with an unknown field can still be
    /// released.
    fn decode(json: &str) -> Self {
        let object: Value = serde_json::from_str(json).unwrap_or_default();
        let meta = ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default();
        let text = |field: &str| object["spec"][field].as_str().map(str::to_owned);
        Self {
            name: meta.name.unwrap_or_default(),
            uid: meta.uid.unwrap_or_default(),
            node: text("nodeName").unwrap_or_default(),
            requestor: text("requestor"),
            spec: DrainRequestSpec::deserialize(&object["spec"]).ok(),
            generation: meta.generation.unwrap_or_default(),
            status: RequestStatus::deserialize(&object["status"]).unwrap_or_default(),
            created: meta.creation_timestamp,
            is_withdrawn: meta.deletion_timestamp.is_some(),
        }
    }

    fn is_from(&self, who: &Requestor) -> bool {
        self.requestor.as_ref() == Some(&who.requestor)
    }
}

async fn nodes(client: &Client) -> Result<Vec<Node>> {
    Ok(list_all(client, &Node::all(), Node::decoder()).await?)
}

/// Lists the DrainRequests that have not been deleted.
async fn requests(client: &Client) -> Result<Vec<Request>> {
    let mut all = list_all(client, &Collection::of::<DrainRequest>(), Request::decode).await?;
    all.retain(|request| !request.is_withdrawn);
    Ok(all)
}

pub(super) async fn ledger(client: &Client) -> Result<Ledger> {
    let stored = client.get::<DrainLedger>(&Collection::of::<DrainLedger>(), SINGLETON).await?;
    Ok(read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())?)
}

/// Deletes an object. An object that is already gone counts as deleted.
async fn delete(
    client: &Client,
    collection: &Collection,
    name: &str,
    uid: &str,
) -> Result<(), ApiError> {
    match client.delete(collection, name, uid).await {
        Err(error) if error.code() == Some(404) => Ok(()),
        result => result,
    }
}

async fn annotate(client: &Client, node: &str, key: &str, value: &str) -> Result<(), ApiError> {
    let patch = json!({"metadata": {"annotations": {key: value}}});
    client.patch(&Collection::of::<core::Node>(), node, Patch::Merge(patch)).await
}

async fn states(client: &Client) -> Result<Vec<StateObject>> {
    Ok(list_all(client, &Collection::of::<NodeState>().optional(), StateObject::decode).await?)
}
