//! What the `run` job asks of this one. It says so in its ledger, so that a node stays drained
//! under its work whichever controller leads, and even if none runs that job.

use nodeward_model::UnixTime;
use nodeward_model::text::Text;
use serde::{Deserialize, Serialize};

use super::{Activity, Demand};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct RunRequests {
    pub queues: Vec<RunQueue>,
    pub begun: Vec<RunRequest>,
    /// The runs that a repair can use: they have no selector, and are valid.
    pub templates: Vec<Text>,
}

/// The nodes that one run wants next. A node is in one queue at most.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunQueue {
    pub run: Text,
    /// The token of each node's demand. A node that is queued again gets another.
    pub token: Text,
    pub since: UnixTime,
    /// Whether the run has yet to succeed on a node.
    pub is_trial: bool,
    pub nodes: Vec<Text>,
}

/// A node on which a run has begun.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct RunRequest {
    pub run: Text,
    pub node: Text,
    pub token: Text,
    pub since: UnixTime,
    pub activity: Activity,
    pub failure: Option<Text>,
}

/// Returns the requestor of a run's demands.
pub fn run_requestor(run: &str) -> Text {
    format!("run/{run}").into()
}

impl RunRequests {
    /// Returns the demands. The queues count only while something would work on their nodes.
    pub fn demands(&self, has_run_job: bool) -> impl Iterator<Item = Demand> {
        let of = |run: &str, token: &Text, since, activity| Demand {
            token: token.clone(),
            requestor: Some(run_requestor(run)),
            reason: format!("MaintenanceRun {run}").into(),
            since,
            activity: Some(activity),
            ..Demand::default()
        };
        let queued = self.queues.iter().filter(move |_| has_run_job).flat_map(move |queue| {
            let activity = Activity::Waiting { is_trial: queue.is_trial };
            let demand = of(&queue.run, &queue.token, queue.since, activity);
            queue.nodes.iter().map(move |node| Demand { node: node.clone(), ..demand.clone() })
        });
        queued.chain(self.begun.iter().map(move |it| Demand {
            node: it.node.clone(),
            is_answered: true,
            failure: it.failure.clone(),
            ..of(&it.run, &it.token, it.since, it.activity.clone())
        }))
    }
}
