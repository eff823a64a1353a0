//! Follows the agents' DaemonSet, for HostStatus.

use k8s_openapi::api::apps::v1::DaemonSet;
use nodeward_api::{AgentsStatus, Section};
use nodeward_model::node::Node;
use nodeward_model::text::counted;
use nodeward_runtime::debounce::Debounce;
use nodeward_runtime::{Cache, Client, Collection, Finding, NotSynced, Report, Reporter};

const SELECTOR: &str = "app.kubernetes.io/name=nodeward-agent";

pub struct Job {
    daemon_sets: Cache<Rolled>,
    nodes: Cache<Node>,
}

/// How far one DaemonSet has got.
#[derive(Debug, PartialEq)]
struct Rolled {
    counts: AgentsStatus,
    is_observed: bool,
}

impl Job {
    pub fn start(client: &Client, namespace: &str, nodes: &Cache<Node>) -> Self {
        let ours = Collection::in_namespace::<DaemonSet>(namespace).labelled(SELECTOR);
        Self { daemon_sets: Cache::start(client, ours, Rolled::decode), nodes: nodes.clone() }
    }

    /// Does the job for as long as it is polled.
    pub async fn run(&mut self, reporter: Reporter) {
        let mut listing = Debounce::default();
        loop {
            let report = self.report();
            // Without a DaemonSet, the Nodes are of no interest.
            let has_agents = !matches!(report, Ok(Report { section: Section::Agents(None), .. }));
            if listing.should_report(report.is_ok()) {
                reporter.report(report.unwrap_or_else(|waiting| Report {
                    degraded: Some(Finding::new("NotSynced", waiting)),
                    ..Report::healthy(Section::SameAgents)
                }));
            }
            tokio::select! {
                () = self.daemon_sets.changed() => {}
                () = self.nodes.changed(), if has_agents => {}
                () = listing.ended() => {}
            }
        }
    }

    fn report(&mut self) -> Result<Report, NotSynced> {
        let all = self.daemon_sets.snapshot().inspect_err(|_| _ = self.nodes.snapshot())?;
        let sum = |count: fn(&AgentsStatus) -> i64| all.iter().map(|it| count(&it.counts)).sum();
        let counts @ AgentsStatus { desired, updated, available } = AgentsStatus {
            desired: sum(|it| it.desired),
            updated: sum(|it| it.updated),
            available: sum(|it| it.available),
        };
        if all.iter().len() == 0 {
            return Ok(Report::healthy(Section::Agents(None)));
        }

        // No pod can start on a node that is down, as one that reboots is.
        let down = self.nodes.snapshot()?.iter().filter(|node| !node.is_ready).count() as i64;
        let is_rolling = desired - updated > down || all.iter().any(|it| !it.is_observed);
        let lacking = usize::try_from(desired - available - down).ok().filter(|count| *count > 0);
        Ok(Report {
            progressing: is_rolling.then(|| {
                Finding::new("AgentsUpdating", format!("{updated} of {desired} agents are updated"))
            }),
            degraded: lacking.filter(|_| !is_rolling || available == 0).map(|count| {
                Finding::new(
                    "AgentsUnavailable",
                    format!(
                        "the agent is not available on {}; see its pods",
                        counted(count, "Ready node")
                    ),
                )
            }),
            ..Report::healthy(Section::Agents(Some(counts)))
        })
    }
}

impl Rolled {
    fn decode(json: &str) -> Self {
        let DaemonSet { metadata, status, .. } = serde_json::from_str(json).unwrap_or_default();
        let status = status.unwrap_or_default();
        Self {
            is_observed: status.observed_generation >= metadata.generation,
            counts: AgentsStatus {
                desired: status.desired_number_scheduled.into(),
                updated: status.updated_number_scheduled.unwrap_or(0).into(),
                available: status.number_available.unwrap_or(0).into(),
            },
        }
    }
}
