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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Spread {
    /// A node waits while it runs a pod that matches any of these.
    blocking_pod_selectors: Vec<PodSelector>,
    /// The label that makes a zone. By default, the pool's first topology key, or else [`ZONE`].
    zone_label: Option<String>,
}

nodeward_sdk::export!(drain_order, Spread);

/// The fields are in the order in which they count.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    outlook: Outlook,
    attempts: usize,
    is_in_another_zone: bool,
    zone: Option<String>,
    pods: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outlook {
    Clear,
    /// A budget has no room, but will once its pods are healthy again.
    Delayed,
    Blocked,
}

impl Policy for Spread {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        // A pod may have started between the grant and the cordon.
        for member in request.evicting() {
            if let Some(reason) = self.blocker(&member) {
                answer.let_finish(&member.name(), &reason, None);
            }
        }

        let first_key = || request.topology_keys().into_iter().next();
        let key = self.zone_label.clone().or_else(first_key).unwrap_or_else(|| ZONE.into());
        let current = current_zone(request, &key);
        let mut line = Vec::new();
        for member in request.waiting() {
            if let Some(reason) = self.blocker(&member) {
                answer.wait(&member.name(), &reason, None);
                continue;
            }
            let zone = member.node().label(&key);
            let rank = Rank {
                outlook: outlook(&member),
                attempts: member.attempts().len(),
                is_in_another_zone: current.as_ref() != Some(&zone),
                zone,
                pods: member.pod_count(),
            };
            line.push((rank, member.name()));
        }
        line.sort_by(|(a, _), (b, _)| a.cmp(b));
        line.iter().for_each(|(rank, name)| answer.go(name, &rank.reason()));
        Ok(())
    }
}

impl Spread {
    fn blocker(&self, member: &Member) -> Option<String> {
        let selectors = &self.blocking_pod_selectors;
        if selectors.is_empty() {
            return None;
        }
        let is_active = |pod: &Pod| matches!(&*pod.phase(), "Pending" | "Running");
        member.pods().into_iter().chain(member.staying_pods()).find_map(|pod| {
            let selector = selectors.iter().find(|selector| selector.matches(&pod))?;
            is_active(&pod)
                .then(|| format!("pod {}/{} matches {selector}", pod.namespace(), pod.name()))
        })
    }
}

/// The zone of a node that is out now, or else of the one that came back last.
fn current_zone(request: &Request, key: &str) -> Option<Option<String>> {
    let holder = request.unavailable().into_iter().find(Member::holds_slot);
    let latest = || {
        let released = request
            .members()
            .into_iter()
            .filter_map(|member| Some((member.last_released()?, member)));
        released.max_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, member)| member)
    };
    holder.or_else(latest).map(|member| member.node().label(key))
}

fn outlook(member: &Member) -> Outlook {
    if member.blocked_pod_count() == 0 {
        return Outlook::Clear;
    }
    let can_go_in_time = |pod: &Pod| match &pod.budgets()[..] {
        _ if !pod.is_evictable() => false,
        [] => true,
        [one] => one.disruptions_allowed() > 0 || one.current_healthy() < one.expected_pods(),
        _ => false,
    };
    if member.pods().iter().all(can_go_in_time) { Outlook::Delayed } else { Outlook::Blocked }
}

impl Rank {
    fn reason(&self) -> String {
        let outlook = match self.outlook {
            Outlook::Clear => "",
            Outlook::Delayed => "; a disruption budget has no room just now",
            Outlook::Blocked => "; one of them cannot be evicted",
        };
        let zone = self.zone.as_ref().map(|zone| format!("zone {zone}, ")).unwrap_or_default();
        format!("{zone}pods to evict: {}{outlook}", self.pods)
    }
}
