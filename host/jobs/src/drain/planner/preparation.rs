//! What a cordoned node waits for before its first eviction: load balancers, and pods that are let
//! finish.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::text::Text;
use serde::{Deserialize, Serialize};

use super::slot::SlotContext;
use super::{AwaitedPods, Phase, Pod, Slot, Wait, marks};

/// One demand's wait for pods to end. It is kept in the ledger, so that its timeout survives a failover.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodWait {
    token: Text,
    since: UnixTime,
    is_over: bool,
}

impl PodWait {
    /// It ends a second later, as it may have begun at the end of one.
    fn deadline(&self, awaited: &AwaitedPods) -> Option<UnixTime> {
        awaited.timeout.map(|timeout| self.since + timeout + 1)
    }
}

impl<'a> SlotContext<'a> {
    /// Returns the matching pods that have not ended, or None while pods are being listed. The pods of
    /// DaemonSets never end, so they are not waited for.
    fn running(&self, awaited: &AwaitedPods) -> Option<Vec<Arc<Pod>>> {
        let pods = self.workloads?.on(&self.node.name).iter();
        let running = pods.filter(|pod| !pod.shape.stays && !pod.is_finished());
        Some(running.filter(|pod| awaited.selector.matches(&pod.shape.labels)).cloned().collect())
    }

    fn awaited_by(&self, token: &Text) -> Option<&'a AwaitedPods> {
        self.demands.iter().find(|demand| demand.token == *token)?.pods.wait_for.as_ref()
    }
}

impl Slot {
    /// Begins a wait for each new demand that names pods, and ends the waits that are over.
    pub(super) fn follow_pod_waits(&mut self, context: &SlotContext) {
        self.pod_waits.retain(|wait| context.awaited_by(&wait.token).is_some());
        if !matches!(self.phase, Phase::Cordoned | Phase::Evicting) {
            return;
        }
        for demand in context.demands {
            let Some(awaited) = &demand.pods.wait_for else { continue };
            if self.pod_waits.iter().all(|wait| wait.token != demand.token) {
                let (token, is_over) = (demand.token.clone(), demand.is_answered);
                self.pod_waits.push(PodWait { token, since: context.now, is_over });
            }
            for wait in
                self.pod_waits.iter_mut().filter(|it| it.token == demand.token && !it.is_over)
            {
                wait.is_over = context.running(awaited).is_some_and(|pods| pods.is_empty())
                    || wait.deadline(awaited).is_some_and(|at| context.now >= at);
                // The time that the pods took does not count towards the phase's deadline.
                self.since = if wait.is_over { context.now } else { self.since };
            }
        }
    }

    pub(super) fn awaits_pods(&self) -> bool {
        self.pod_waits.iter().any(|wait| !wait.is_over)
    }

    /// Says why a node that is cordoned may not have its pods evicted yet.
    pub(super) fn preparation(&self, context: &SlotContext) -> Option<Wait> {
        if self.phase != Phase::Cordoned {
            return None;
        }
        let Some(wait) = self.pod_waits.iter().find(|wait| !wait.is_over) else {
            let delay = context.rules.load_balancer_delay.filter(|delay| *delay > 0)?;
            let until = marks::left_load_balancers_at(context.node)? + delay + 1;
            return (context.now < until).then_some(Wait::LoadBalancers { until });
        };
        let awaited = context.awaited_by(&wait.token)?;
        Some(match context.running(awaited) {
            Some(pods) => Wait::PodsFinishing { pods, until: wait.deadline(awaited) },
            None => Wait::NotSynced,
        })
    }
}
