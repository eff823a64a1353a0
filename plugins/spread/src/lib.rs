//! The built-in `drain-order` policy. It takes first the nodes whose disruption budgets let them
//! drain now, finishes one zone before the next, and prefers the node with least to evict.

mod pod_selector;
#[cfg(test)]
mod tests;

use nodeward_sdk::drain_order::{Answer, Member, Pod, Policy, Request};
use nodeward_sdk::{Context, Result};
use serde::Deserialize;

use pod_selector::PodSelector;

const ZONE: &str = "topology.kubernetes.io/zone";

/// The policy, which is also its own settings.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Spread {
    /// A node waits while it runs a pod that matches any of these.
    blocking_pod_selectors: Vec<PodSelector>,
    /// The label that makes a zone. By default, the pool's first topology key, or else [`ZONE`].
    zone_label: Option<String>,
}

nodeward_sdk::export!(drain_order, Spread);

/// The sort key of a waiting node. Fields are compared in this order, and the least goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    evictability: Evictability,
    attempts: usize,
    is_in_another_zone: bool,
    zone: Option<String>,
    pods: u32,
}

/// When all the pods of a node could be evicted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evictability {
    Now,
    /// A disruption budget has no room, but will once its pods are healthy again.
    Later,
    /// Some pod cannot be evicted until someone changes it or its budgets.
    Never,
}

impl Policy for Spread {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        // A pod may have started between the grant and the cordon.
        for member in request.evicting() {
            if let Some(reason) = self.blocking_reason(&member) {
                answer.let_finish(&member.name(), &reason, None);
            }
        }

        let key = match &self.zone_label {
            Some(label) => label.clone(),
            None => request.topology_keys().into_iter().next().unwrap_or_else(|| ZONE.into()),
        };
        // The nodes that lack the label count as one zone.
        let current_zone = latest_drained(request).map(|member| member.node().label(&key));
        let mut order = Vec::new();
        for member in request.waiting() {
            if let Some(reason) = self.blocking_reason(&member) {
                answer.wait(&member.name(), &reason, None);
                continue;
            }
            let zone = member.node().label(&key);
            let rank = Rank {
                evictability: evictability(&member),
                attempts: member.attempts().len(),
                is_in_another_zone: current_zone.as_ref() != Some(&zone),
                zone,
                pods: member.pod_count(),
            };
            order.push((rank, member.name()));
        }
        order.sort_by(|(a, _), (b, _)| a.cmp(b));
        for (rank, name) in &order {
            answer.go(name, &rank.reason());
        }
        Ok(())
    }
}

impl Spread {
    /// Returns why the node must wait, if it runs a pod that `blockingPodSelectors` matches.
    fn blocking_reason(&self, member: &Member) -> Option<String> {
        let selectors = &self.blocking_pod_selectors;
        if selectors.is_empty() {
            return None;
        }
        let is_active = |pod: &Pod| matches!(&*pod.phase(), "Pending" | "Running");
        for pod in member.pods().into_iter().chain(member.staying_pods()) {
            if let Some(selector) = selectors.iter().find(|selector| selector.matches(&pod))
                && is_active(&pod)
            {
                return Some(format!("pod {}/{} matches {selector}", pod.namespace(), pod.name()));
            }
        }
        None
    }
}

/// Returns the node whose zone is to be finished first: one that holds a slot, or else the one that
/// gave its slot back last.
fn latest_drained(request: &Request) -> Option<Member> {
    if let Some(holder) = request.unavailable().into_iter().find(Member::holds_slot) {
        return Some(holder);
    }
    let mut latest = None;
    for member in request.members() {
        match (member.last_released(), &latest) {
            (None, _) => {}
            (Some(released), Some((latest, _))) if released < *latest => {}
            (Some(released), _) => latest = Some((released, member)),
        }
    }
    latest.map(|(_, member)| member)
}

fn evictability(member: &Member) -> Evictability {
    if member.blocked_pod_count() == 0 {
        return Evictability::Now;
    }
    let is_evictable_eventually = |pod: &Pod| match &pod.budgets()[..] {
        _ if !pod.is_evictable() => false,
        [] => true,
        [one] => one.disruptions_allowed() > 0 || one.current_healthy() < one.expected_pods(),
        _ => false,
    };
    if member.pods().iter().all(is_evictable_eventually) {
        Evictability::Later
    } else {
        Evictability::Never
    }
}

impl Rank {
    fn reason(&self) -> String {
        let evictability = match self.evictability {
            Evictability::Now => "",
            Evictability::Later => "; a disruption budget has no room just now",
            Evictability::Never => "; one of them cannot be evicted",
        };
        let zone = match &self.zone {
            Some(zone) => format!("zone {zone}, "),
            None => String::new(),
        };
        format!("{zone}pods to evict: {}{evictability}", self.pods)
    }
}
