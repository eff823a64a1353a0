//! Finds the pods that request a resource whose removal is held. Pods are listed only then.

use std::collections::BTreeSet;

use nodeward_model::brake::Brake;
use nodeward_model::text::Text;
use nodeward_runtime::lookups::Lookups;
use nodeward_runtime::{ApiError, Client};

use super::planner::{ResourceHold, View};
use crate::drain::planner::Pod;
use crate::drain::pods_on;

/// A hold names only its first dependents, so the search ends at either of these.
const MAX_NODES: usize = 50;
const MAX_PODS: usize = 20;

/// One search for the users of a held resource.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Search {
    digest: String,
    resource: String,
    /// Each node's name, and the resource's full name there.
    nodes: Vec<(Text, String)>,
}

impl Search {
    pub fn new(ResourceHold { resource, hold }: &ResourceHold, view: &View) -> Self {
        let states = hold.nodes.iter().take(MAX_NODES).filter_map(|node| view.states.get(node));
        let nodes =
            states.map(|it| (it.name.clone(), format!("{}/{resource}", it.report.resource_prefix)));
        Self { digest: hold.digest.clone(), resource: resource.clone(), nodes: nodes.collect() }
    }

    /// Returns the pods among these that would lose their VFs, as a hold names them.
    pub fn among<'a>(&self, pods: impl IntoIterator<Item = &'a Pod>) -> BTreeSet<Text> {
        let is_user = |pod: &&Pod| {
            self.nodes.iter().any(|(node, resource)| {
                pod.node.as_ref() == Some(node)
                    && pod.shape.requests.get(resource).is_some_and(|amount| amount != "0")
            })
        };
        pods.into_iter().filter(is_user).map(|pod| format!("Pod {pod}").into()).collect()
    }

    pub async fn run(self, client: Client) -> Result<BTreeSet<Text>, ApiError> {
        let mut users = BTreeSet::new();
        for (node, _) in &self.nodes {
            users.extend(self.among(&pods_on(&client, node).await?));
            if users.len() >= MAX_PODS {
                break;
            }
        }
        Ok(users)
    }
}

/// The job's searches, one for each hold. No hold waits for its search.
pub(super) type Dependents = Lookups<Search, BTreeSet<Text>>;

/// Tells the brake what the searches have found.
pub(super) fn add_to(brake: &mut Brake, dependents: &Dependents) {
    for (Search { resource, .. }, users) in &dependents.found {
        if brake.engaged().contains_key(&**resource) {
            brake.engage(resource).add_dependents(users.iter().cloned());
        }
    }
}
