//! The flags of `nodeward drain` that become a DrainRequest's spec.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use nodeward_api::{DrainRequestSpec, WaitForPods};
use nodeward_jobs::drain::planner::ResourcePattern;
use nodeward_model::UnixTime;
use nodeward_model::label_selector::LabelSelector;
use nodeward_runtime::clock::time;

use crate::flags;

#[derive(clap::Args)]
pub(super) struct Terms {
    /// Why, for people and policies. It replaces the reason of a request that you have made already
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Do not wait for a maintenance window
    #[arg(long)]
    urgent: bool,
    /// A higher priority gets a slot first, from -1000 to 1000 [default: 0]
    #[arg(long, value_name = "NUMBER", allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i32).range(-1000..=1000))]
    priority: Option<i32>,
    /// Give the node back after this long, even if it is drained and you are still at work
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    expires_after: Option<Duration>,
    /// Share the node with no other request, run or repair
    #[arg(long)]
    exclusive: bool,
    /// Evict only the pods that match, such as app!=storage
    #[arg(long, value_name = "SELECTOR", value_parser = pod_selector)]
    pod_selector: Option<String>,
    /// Evict only the pods that request a resource whose name matches, such as nvidia.com/gpu. It may be repeated
    #[arg(long, value_name = "REGEX", value_parser = resource)]
    pod_resource: Vec<String>,
    /// Once the node is cordoned, evict nothing until the pods that match have ended
    #[arg(long, value_name = "SELECTOR", value_parser = pod_selector)]
    wait_for_pods: Option<String>,
    /// Stop waiting for those pods after this long, and evict them
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, requires = "wait_for_pods")]
    wait_for_pods_timeout: Option<Duration>,
}

impl Terms {
    pub fn spec(&self, node: &str, requestor: &str, now: UnixTime) -> DrainRequestSpec {
        let timeout = self.wait_for_pods_timeout.map(|it| format!("{}s", seconds(it)));
        DrainRequestSpec {
            node_name: node.into(),
            reason: self.reason.clone(),
            requestor: Some(requestor.into()),
            urgent: self.urgent,
            pod_selector: self.pod_selector.clone(),
            pod_resources: Some(self.pod_resource.clone()).filter(|all| !all.is_empty()),
            wait_for_pods: self
                .wait_for_pods
                .clone()
                .map(|selector| WaitForPods { selector, timeout }),
            exclusive: self.exclusive.then_some(true),
            priority: self.priority,
            expires: self.expires_after.map(|after| later(now, after)),
        }
    }
}

/// Whether two requests mean the same by `Drained`, so that one can stand for the other.
pub(super) fn are_alike(a: &DrainRequestSpec, b: &DrainRequestSpec) -> bool {
    (&a.node_name, &a.pod_selector, &a.pod_resources, &a.wait_for_pods, a.exclusive == Some(true))
        == (
            &b.node_name,
            &b.pod_selector,
            &b.pod_resources,
            &b.wait_for_pods,
            b.exclusive == Some(true),
        )
}

pub(super) fn later(now: UnixTime, after: Duration) -> Time {
    time(now + seconds(after))
}

/// Rounds up, so that a short duration does not become none.
fn seconds(duration: Duration) -> i64 {
    duration.as_secs_f64().ceil() as i64
}

/// An empty selector, as from an unset shell variable, is refused because it would match every pod.
fn pod_selector(text: &str) -> Result<String, String> {
    match text.trim() {
        "" => Err("it is empty".into()),
        text => LabelSelector::parse(text).map(|_| text.into()).map_err(|error| error.to_string()),
    }
}

fn resource(text: &str) -> Result<String, String> {
    match text {
        "" => Err("it is empty".into()),
        text => {
            ResourcePattern::parse(text).map(|_| text.into()).map_err(|error| error.to_string())
        }
    }
}
