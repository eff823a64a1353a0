//! The one loop that drives every job: plan a pass, wait for a change, and plan again.

use std::sync::Arc;

use nodeward_model::UnixTime;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::blocked::Blocked;
use crate::clock::{alarm, now};
use crate::debounce::Debounce;
use crate::source::{InformerPool, Informers};
use crate::{Client, Report, Reporter, StatusWriter};

/// One job's work during one term as leader. Dropping it stops every request that it has begun.
#[expect(async_fn_in_trait, reason = "a reconciler stays on the thread that made it")]
pub trait Reconciler: 'static {
    /// What a reconciler is made from at the start of each term, such as settings and policies.
    type Setup: Send + Sync + 'static;

    /// The job's name in its own condition, such as `Cidr` in `CidrDegraded`. In lower case, it is
    /// the job's field in HostStatus.
    const CONDITION: &'static str;

    /// Reads the job's inputs, and drops them. That starts their informers, so a standby has warm
    /// caches, and it tells the runner which changes concern the job.
    async fn subscribe(informers: &Informers, setup: &Self::Setup);

    /// Begins a term. The client refuses to write once the term is over.
    fn new(setup: Arc<Self::Setup>, client: &Client, informers: &Informers) -> Self;

    /// Makes one pass: reads, plans, writes and reports. Returns when the next pass is due, should
    /// nothing change.
    async fn reconcile(
        &mut self,
        informers: &Informers,
        reporter: &mut Reporter,
    ) -> Result<Option<UnixTime>, Blocked>;

    /// Stops the writes that are not safe without a current plan. It is called after a blocked pass.
    fn suspend(&mut self) {}

    /// Waits between two passes, so that many changes share one. `is_due` says that the last pass
    /// asked for another at once.
    async fn rest(&mut self, _is_due: bool) {}

    /// Waits for a change to anything that the job does not read through the informers.
    async fn changed(&mut self);
}

/// The jobs of one replica, whether or not it leads.
pub struct Runner {
    pool: InformerPool,
    jobs: Vec<Box<StartJob>>,
}

/// Starts one job for a term, on a thread of its own.
type StartJob = dyn Fn(&mut Running, &Client, &StatusWriter);

/// The jobs of one term. Each has a thread of its own, so a busy job delays neither the Lease nor
/// another job.
pub struct Running {
    threads: JoinSet<()>,
    /// The threads end when this is dropped.
    stop: watch::Sender<()>,
}

impl Runner {
    pub fn new(client: &Client) -> Self {
        Self { pool: InformerPool::new(client), jobs: Vec::new() }
    }

    pub fn pool(&self) -> &InformerPool {
        &self.pool
    }

    /// Adds a job, and starts its informers.
    pub async fn add<R: Reconciler>(&mut self, setup: R::Setup) {
        R::subscribe(&self.pool.informers(), &setup).await;
        let (setup, pool) = (Arc::new(setup), self.pool.clone());
        self.jobs.push(Box::new(move |running, client, status| {
            let (setup, pool, client) = (setup.clone(), pool.clone(), client.clone());
            let reporter = status.reporter(R::CONDITION);
            running.spawn(async move || {
                let informers = pool.informers();
                R::subscribe(&informers, &setup).await;
                run(R::new(setup, &client, &informers), informers, reporter).await;
            });
        }));
    }

    /// Starts every job for one term.
    pub fn lead(&self, client: &Client, status: &StatusWriter) -> Running {
        let mut running = Running::new();
        self.jobs.iter().for_each(|start| start(&mut running, client, status));
        running
    }
}

impl Running {
    fn new() -> Self {
        Self { threads: JoinSet::new(), stop: watch::Sender::new(()) }
    }

    fn spawn(&mut self, work: impl AsyncFnOnce() + Send + 'static) {
        let mut stop = self.stop.subscribe();
        self.threads.spawn_blocking(move || {
            Handle::current().block_on(async {
                tokio::select! {
                    biased;
                    _ = stop.changed() => {}
                    () = work() => {}
                }
            });
        });
    }

    /// Never returns. If a job panics, so does this, since a leader must not carry on without it.
    pub async fn supervise(&mut self) {
        while let Some(ended) = self.threads.join_next().await {
            if let Err(Ok(panic)) = ended.map_err(|error| error.try_into_panic()) {
                std::panic::resume_unwind(panic);
            }
        }
        std::future::pending().await
    }

    /// Returns once every job has stopped, so that nothing more is written.
    pub async fn stop(self) {
        drop(self.stop);
        self.threads.join_all().await;
    }
}

async fn run<R: Reconciler>(mut reconciler: R, mut informers: Informers, mut reporter: Reporter) {
    let mut blocked = Debounce::default();
    loop {
        let again_at = match reconciler.reconcile(&informers, &mut reporter).await {
            Ok(again_at) => {
                blocked.reset();
                again_at
            }
            Err(Blocked { why, retry_in }) => {
                reconciler.suspend();
                if blocked.should_report(false) {
                    reporter.report(Report::default().blocked(why));
                }
                if let Some(delay) = retry_in {
                    sleep(delay).await;
                    continue;
                }
                None
            }
        };
        reconciler.rest(again_at.is_some_and(|at| at <= now())).await;
        tokio::select! {
            () = informers.changed() => {}
            () = reconciler.changed() => {}
            () = blocked.ended() => {}
            () = alarm(again_at) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn a_job_that_never_yields_delays_neither_another_job_nor_a_task_such_as_the_lease() {
        let (release, released) = mpsc::channel::<()>();
        let (is_busy, became_busy) = oneshot::channel();
        let mut running = Running::new();
        running.spawn(async move || {
            is_busy.send(()).unwrap();
            released.recv().unwrap();
        });
        became_busy.await.unwrap();

        // Both need the runtime's timer, while the first job holds its thread.
        let (has_worked, worked) = oneshot::channel();
        running.spawn(async move || {
            alarm(Some(now())).await;
            has_worked.send(7).unwrap();
            std::future::pending().await
        });
        tokio::spawn(alarm(Some(now()))).await.unwrap();
        assert_eq!(worked.await, Ok(7));

        release.send(()).unwrap();
        running.stop().await;
    }

    #[tokio::test]
    #[should_panic(expected = "the job has a bug")]
    async fn a_panic_in_a_job_ends_the_leader() {
        let mut running = Running::new();
        running.spawn(async || panic!("the job has a bug"));
        running.supervise().await;
    }
}
