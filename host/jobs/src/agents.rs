//! Follows the agents' DaemonSet, for HostStatus.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::DaemonSet;
use nodeward_api::AgentsStatus;
use nodeward_model::UnixTime;
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_model::text::counted;
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::debounce::Debounce;
use nodeward_runtime::runner::Reconciler;
use nodeward_runtime::source::{Informers, Object, Source};
use nodeward_runtime::{Client, Collection, ConditionDetail, NotSynced, Report, Reporter};

const SELECTOR: &str = "app.kubernetes.io/name=nodeward-agent";

/// Reports how far the agents' DaemonSets have got. It writes nothing else, so it is not a [`crate::Job`].
pub struct AgentsReconciler {
    /// The controller's namespace.
    namespace: Arc<String>,
    listing: Debounce,
}

/// How far one DaemonSet has got.
#[derive(Debug, PartialEq)]
struct DaemonSetProgress {
    counts: AgentsStatus,
    is_observed: bool,
}

impl Reconciler for AgentsReconciler {
    type Setup = String;
    const CONDITION: &'static str = "Agents";

    async fn subscribe(informers: &Informers, namespace: &String) {
        _ = daemon_sets(informers, namespace).await;
    }

    fn new(namespace: Arc<String>, _: &Client, _: &Informers) -> Self {
        Self { namespace, listing: Debounce::default() }
    }

    /// It is never blocked, since that would make the whole controller unavailable.
    async fn reconcile(
        &mut self,
        informers: &Informers,
        reporter: &mut Reporter,
    ) -> Result<Option<UnixTime>, Blocked> {
        let report = self.report(informers).await;
        if self.listing.should_report(report.is_ok()) {
            reporter.report(report.unwrap_or_else(|waiting| Report {
                degraded: Some(ConditionDetail::new("NotSynced", waiting)),
                ..Report::default()
            }));
        }
        Ok(None)
    }

    async fn changed(&mut self) {
        self.listing.ended().await;
    }
}

async fn daemon_sets(
    informers: &Informers,
    namespace: &str,
) -> Result<List<DaemonSetProgress>, NotSynced> {
    informers.list(Collection::in_namespace::<DaemonSet>(namespace).labelled(SELECTOR)).await
}

impl AgentsReconciler {
    async fn report(&self, informers: &Informers) -> Result<Report, NotSynced> {
        let all = daemon_sets(informers, &self.namespace).await?;
        let sum = |count: fn(&AgentsStatus) -> i64| all.iter().map(|it| count(&it.counts)).sum();
        let counts @ AgentsStatus { desired, updated, available } = AgentsStatus {
            desired: sum(|it| it.desired),
            updated: sum(|it| it.updated),
            available: sum(|it| it.available),
        };
        if all.is_empty() {
            return Ok(Report::healthy(None::<AgentsStatus>));
        }

        // No pod can start on a node that is down, as one that reboots is.
        let nodes = informers.list::<Node>(Node::all()).await?;
        let down = nodes.iter().filter(|node| !node.is_ready).count() as i64;
        let is_rolling = desired - updated > down || all.iter().any(|it| !it.is_observed);
        let lacking = usize::try_from(desired - available - down).ok().filter(|count| *count > 0);
        Ok(Report {
            progressing: is_rolling.then(|| {
                ConditionDetail::new(
                    "AgentsUpdating",
                    format!("{updated} of {desired} agents are updated"),
                )
            }),
            degraded: lacking.filter(|_| !is_rolling || available == 0).map(|count| {
                ConditionDetail::new(
                    "AgentsUnavailable",
                    format!(
                        "the agent is not available on {}; see its pods",
                        counted(count, "Ready node")
                    ),
                )
            }),
            ..Report::healthy(counts)
        })
    }
}

impl Object for DaemonSetProgress {
    type Kind = DaemonSet;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        Self::decode
    }
}

impl DaemonSetProgress {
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
