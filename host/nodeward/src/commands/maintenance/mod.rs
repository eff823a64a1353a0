//! `nodeward drain`, `release` and `retry`.

pub mod drain;
pub mod release;
pub mod retry;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use k8s_openapi::api::core::v1 as core;
use kube::api::Patch;
use nodeward_api::{DrainLedger, DrainRequest, NodeState, SINGLETON};
use nodeward_cluster::{Client, Collection, list_all};
use nodeward_controller::drain::read_ledger;
use nodeward_controller::objects::{NodeDecoder, RequestObject, StateObject};
use nodeward_core::drain::Ledger;
use nodeward_core::label_selector::LabelSelector;
use serde::Serialize;
use serde_json::json;

use crate::output::{self, Output};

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
    /// Who is asking
    #[arg(long, value_name = "NAME", env = "USER", default_value = ANYONE, value_parser = requestor)]
    requestor: String,
}

const ANYONE: &str = "cli";

/// `$USER` may be set, and empty.
fn requestor(name: &str) -> Result<String, std::convert::Infallible> {
    Ok(if name.is_empty() { ANYONE } else { name }.into())
}

/// What a command did about one node.
#[derive(Serialize)]
struct Outcome {
    node: String,
    request: Option<String>,
    result: String,
    message: String,
}

#[derive(Serialize)]
struct Outcomes {
    nodes: Vec<Outcome>,
}

fn node_name(text: &str) -> Result<String, &'static str> {
    crate::flags::object_name(text.strip_prefix("node/").unwrap_or(text))
}

/// An empty one, as from a variable that is not set, would mean the whole fleet.
fn selector(text: &str) -> Result<LabelSelector, String> {
    match text.trim() {
        "" => Err("it is empty; for every node, give kubernetes.io/hostname".into()),
        text => LabelSelector::parse(text),
    }
}

impl Targets {
    /// A name must be a Node's, unless it is among `known`.
    async fn names(&self, client: &Client, known: &[&str]) -> Result<Vec<String>> {
        let mut decoder = NodeDecoder::default();
        let all =
            list_all(client, &Collection::of::<core::Node>(), |json| decoder.decode(json)).await?;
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

async fn requests(client: &Client) -> Result<Vec<Arc<RequestObject>>> {
    Ok(list_all(client, &Collection::of::<DrainRequest>(), |json| {
        RequestObject::decode(json).into()
    })
    .await?)
}

async fn ledger(client: &Client) -> Result<Ledger> {
    let stored = client.get::<DrainLedger>(&Collection::of::<DrainLedger>(), SINGLETON).await?;
    read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default()).map_err(anyhow::Error::msg)
}

async fn annotate(client: &Client, node: &str, key: &str, value: &str) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {key: value}}});
    Ok(client.patch(&Collection::of::<core::Node>(), node, Patch::Merge(patch)).await?)
}

impl Outcome {
    fn new(node: &str, request: Option<&str>, result: &str, message: impl ToString) -> Self {
        Self {
            node: node.into(),
            request: request.map(Into::into),
            result: result.into(),
            message: message.to_string(),
        }
    }
}

fn print(output: &Output, nodes: Vec<Outcome>) -> Result<()> {
    output.print(&Outcomes { nodes }, |Outcomes { nodes }| {
        let rows = nodes.iter().map(|Outcome { node, request, result, message }| {
            [
                node.clone(),
                request.clone().unwrap_or_else(|| "-".into()),
                result.clone(),
                message.clone(),
            ]
        });
        vec![output::table(["NODE", "REQUEST", "RESULT", "MESSAGE"], rows)]
    })
}

async fn states(client: &Client) -> Result<Vec<StateObject>> {
    Ok(list_all(client, &Collection::of::<NodeState>().optional(), StateObject::decode).await?)
}
