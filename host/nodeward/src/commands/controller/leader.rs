//! What a replica does while it has the Lease.

use futures::future::OptionFuture;
use nodeward_policies::PolicyStore;
use nodeward_runtime::runner::Runner;
use nodeward_runtime::{Client, Election, StatusWriter};
use prometheus_client::metrics::gauge::Gauge;

/// What runs while this replica leads.
pub struct Leader {
    pub status: StatusWriter,
    pub policies: Option<PolicyStore>,
    pub runner: Runner,
    pub is_leader: Gauge,
}

impl Leader {
    /// Leads whenever this replica has the Lease, until `stopped` ends.
    pub async fn whenever_elected(
        &self,
        client: &Client,
        election: Option<&mut Election>,
        stopped: impl Future<Output = ()>,
    ) {
        let Some(election) = election else { return self.lead(client, false, stopped).await };
        let mut stopped = std::pin::pin!(stopped);
        loop {
            let term = tokio::select! {
                term = election.win() => term,
                () = &mut stopped => return,
            };
            tracing::info!("leading");
            let end = async {
                tokio::select! {
                    () = election.hold(&term) => false,
                    () = &mut stopped => true,
                }
            };
            if self.lead(&client.for_term(&term), true, end).await {
                return;
            }
            tracing::warn!("lost the Lease; standing by");
        }
    }

    /// Runs the jobs and the status writer until `end`. `holds_lease` says that the Lease is held.
    async fn lead<T>(&self, client: &Client, holds_lease: bool, end: impl Future<Output = T>) -> T {
        self.is_leader.set(1);
        let mut jobs = None;
        let work = async {
            let _leading =
                OptionFuture::from(self.policies.as_ref().map(|it| it.lead(client))).await;
            let jobs = jobs.insert(self.runner.lead(client, &self.status));
            tokio::join!(self.status.run(client, holds_lease), jobs.supervise());
        };
        let ended = tokio::select! {
            ended = end => ended,
            () = work => unreachable!("a leader's work never ends"),
        };
        if let Some(jobs) = jobs {
            jobs.stop().await;
        }
        self.is_leader.set(0);
        ended
    }
}
