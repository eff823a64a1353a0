//! The built-in `drain-order` policy. It takes first the nodes whose disruption budgets let them
//! drain now and whose pods fit elsewhere, finishes one zone before the next, and prefers the node
//! with least to evict.

mod pod_selector;
#[cfg(test)]
mod tests;

use nodeward_sdk::drain_order::{Answer, Member, Pod, Policy, Request};
use nodeward_sdk::{Context, Result};
use serde::Deserialize;

use pod_selector::PodSelector;

const ZONE: &str = "topology.kubernetes.io/zone";

/// A mere preference is not worth a search of the whole pool, so it ends after this many nodes
/// whose pods do not fit.
const MAX_MISFITS: usize = 16;

/// With `waitForRoom`, the search ends after this many more nodes than there are free slots have
/// been found to fit. The spare ones are for when the pool's rules skip some.
const SPARE_FITS: usize = 64;

/// The policy, which is also its own settings.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Spread {
    /// A node waits while it runs a pod that matches any of these.
    blocking_pod_selectors: Vec<PodSelector>,
    /// The label that makes a zone. By default, the pool's first topology key, or else [`ZONE`].
    zone_label: Option<String>,
    /// Whether a node waits for as long as one of its pods would fit on no other node.
    wait_for_room: bool,
}

nodeward_sdk::export!(drain_order, Spread);

/// The sort key of a waiting node. Fields are compared in this order, and the least goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    evictability: Evictability,
    leaves_pods_pending: bool,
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
                leaves_pods_pending: false,
                attempts: member.attempts().len(),
                is_in_another_zone: current_zone.as_ref() != Some(&zone),
                zone,
                pods: member.pod_count(),
            };
            order.push((rank, member));
        }
        order.sort_by(|(a, _), (b, _)| a.cmp(b));
        self.look_for_room(&mut order, request.free_slots() as usize, answer);
        order.sort_by(|(a, _), (b, _)| a.cmp(b));
        for (rank, member) in &order {
            answer.go(&member.name(), &rank.reason());
        }
        Ok(())
    }
}

impl Spread {
    /// Marks the nodes whose pods would not fit elsewhere, or has them wait. Nodes that would go
    /// out together need room together.
    fn look_for_room(&self, order: &mut Vec<(Rank, Member)>, free_slots: usize, answer: &Answer) {
        let (mut fitting, mut misfits) = (Vec::new(), 0);
        order.retain_mut(|(rank, member)| {
            if !self.wait_for_room && (fitting.len() >= free_slots.max(1) || misfits == MAX_MISFITS)
            {
                return true;
            }
            if fitting.len() >= free_slots + SPARE_FITS {
                answer.wait(&member.name(), "other nodes go first", None);
                return false;
            }
            let along_with = &fitting[..fitting.len().min(free_slots.saturating_sub(1))];
            match member.pods_left_pending(along_with).first() {
                Some(pod) if self.wait_for_room => {
                    let reason = format!(
                        "pod {}/{} would fit on no other node",
                        pod.namespace(),
                        pod.name()
                    );
                    answer.wait(&member.name(), &reason, None);
                    return false;
                }
                Some(_) => (rank.leaves_pods_pending, misfits) = (true, misfits + 1),
                None if member.held_back().is_none() => fitting.push(member.name()),
                None => {}
            }
            true
        });
    }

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
        let room = if self.leaves_pods_pending { "; some would fit on no other node" } else { "" };
        format!("{zone}pods to evict: {}{evictability}{room}", self.pods)
    }
}
