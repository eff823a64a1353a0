//! Watches the workloads while the drain job needs them, and limits how often they cause a pass.

use std::sync::Arc;
use std::time::Duration;

use nodeward_runtime::source::{InformerPool, Informers};
use nodeward_runtime::{Client, NotSynced};
use tokio::time::{Instant, sleep_until};

use super::planner::Workloads;
use super::workloads::{self, Scope};

/// Pods never stop changing in a large cluster, so the passes that workloads alone cause get one
/// part in this many of the time. The job's duty cycle cannot do this, because it delays every pass.
const SHARE: u32 = 30;
const MAX_DELAY: Duration = Duration::from_secs(2);

/// Dropping this ends the watches, and frees the pods.
pub struct WorkloadWatch {
    informers: Informers,
    /// The workloads of the last pass, which the next read updates.
    last: Option<Arc<Workloads>>,
    /// Until then, a change to the workloads causes no pass by itself.
    quiet_until: Instant,
}

impl WorkloadWatch {
    pub async fn start(client: &Client) -> Self {
        let informers = InformerPool::new(client).informers();
        _ = workloads::read(&informers, Scope::Everything).await;
        Self { informers, last: None, quiet_until: Instant::now() }
    }

    pub async fn read(&mut self) -> Result<Workloads, NotSynced> {
        let earlier = self.last.take().map(Arc::unwrap_or_clone).unwrap_or_default();
        workloads::read_again(&self.informers, Scope::Everything, earlier).await
    }

    /// Keeps the workloads of this pass for the next read.
    pub fn keep(&mut self, workloads: Option<Arc<Workloads>>) {
        self.last = workloads;
    }

    /// Records that a pass has just ended, and how long it took.
    pub fn spend(&mut self, effort: Duration) {
        self.quiet_until = Instant::now() + (effort * SHARE).min(MAX_DELAY);
    }

    /// Waits until the workloads have changed, and may cause another pass.
    pub async fn changed(&mut self) {
        sleep_until(self.quiet_until).await;
        self.informers.changed().await;
    }
}
