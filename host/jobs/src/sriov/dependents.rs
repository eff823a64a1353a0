//! Finds the pods that request a resource whose removal is held. Pods are listed only then.

use std::collections::BTreeSet;

use nodeward_model::brake::Brake;
use nodeward_model::text::Text;
use nodeward_runtime::retry_queue::RetryQueue;
use nodeward_runtime::{ApiError, Client};

use super::planner::{ResourceHold, View};
use crate::drain::planner::Pod;
use crate::drain::pods_on;

/// A hold names only its first dependents, so the search ends at either of these.
const MAX_NODES: usize = 50;
const MAX_PODS: usize = 20;

/// One search for the users of a held resource.
#[derive(Clone, PartialEq)]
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
pub(super) struct Dependents {
    searches: RetryQueue<Search, BTreeSet<Text>>,
    /// The digests of the holds that have had theirs.
    done: BTreeSet<String>,
    /// Each resource's users, kept until the brake has been told of them.
    found: Vec<(String, BTreeSet<Text>)>,
}

impl Dependents {
    pub fn new() -> Self {
        Self { searches: RetryQueue::default(), done: BTreeSet::new(), found: Vec::new() }
    }

    /// Searches for these holds, and no others.
    pub fn search(&mut self, client: &Client, holds: &[ResourceHold], view: &View) {
        self.done.retain(|digest| holds.iter().any(|it| it.hold.digest == *digest));
        let new = holds.iter().filter(|it| !self.done.contains(&it.hold.digest));
        let wanted: Vec<_> = new.map(|hold| Search::new(hold, view)).collect();
        for search in self.searches.due(&wanted) {
            self.searches.start(search.clone(), search.run(client.clone()));
        }
    }

    /// A search that fell due with no pass to start it would wake the loop without end.
    pub fn suspend(&mut self) {
        self.searches.due(&[]);
    }

    pub fn add_to(&mut self, brake: &mut Brake) {
        for (resource, users) in self.found.drain(..) {
            if brake.engaged().contains_key(&*resource) {
                brake.engage(&resource).add_dependents(users);
            }
        }
    }

    pub async fn changed(&mut self) {
        if let Some((search, users)) = self.searches.next().await {
            self.done.insert(search.digest);
            self.found.push((search.resource, users));
        }
    }
}
