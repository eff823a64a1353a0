//! What runs on the nodes: pods, their disruption budgets, DaemonSets and volumes.

use nodeward_model::daemon_set::DaemonSet;
use nodeward_model::list::List;
use nodeward_runtime::source::{Object, Source};
use nodeward_runtime::{ApiError, Client, Collection, list_all};

use super::planner::{Attachment, Claim, DisruptionBudget, Pod, Workloads};

/// How much to read. Pods are by far the most to list or watch, so nothing is read without need.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// The pods of one node, and the disruption budgets.
    Node(&'a str),
    /// All pods, and the disruption budgets.
    Pods,
    /// Those, and also what matters only to a node that holds a slot: DaemonSets and volumes.
    Everything,
}

pub async fn read<S: Source>(source: &S, scope: Scope<'_>) -> Result<Workloads, S::Error> {
    read_again(source, scope, Workloads::default()).await
}

/// Reads the workloads into the result of an earlier read, which is quicker than starting afresh.
pub async fn read_again<S: Source>(
    source: &S,
    scope: Scope<'_>,
    earlier: Workloads,
) -> Result<Workloads, S::Error> {
    let pods = match scope {
        Scope::Node(node) => on_node(node),
        Scope::Pods | Scope::Everything => Pod::all(),
    };
    let for_holders = async {
        if !matches!(scope, Scope::Everything) {
            return Ok(Default::default());
        }
        let (daemon_sets, attachments, claims) = tokio::join!(
            source.list(DaemonSet::all()),
            source.list(Attachment::all()),
            source.list(Claim::all()),
        );
        Ok((daemon_sets?, attachments?, claims?))
    };
    let (pods, budgets, for_holders) =
        tokio::join!(source.list(pods), source.list(DisruptionBudget::all()), for_holders);
    let workloads = earlier.with_pods(&pods?).with_budgets(budgets?.iter());
    let (daemon_sets, attachments, claims): (List<_>, List<_>, List<_>) = for_holders?;
    Ok(workloads.with_daemon_sets(daemon_sets.iter()).with_volumes(attachments, claims))
}

/// Lists a node's pods afresh, since a cache may lack a pod that has just arrived.
pub async fn pods_on(client: &Client, node: &str) -> Result<Vec<Pod>, ApiError> {
    list_all(client, &on_node(node), Pod::decoder()).await
}

fn on_node(node: &str) -> Collection {
    Pod::all().with_field("spec.nodeName", node)
}
