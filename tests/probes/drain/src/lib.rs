//! A `drain-order` policy that calls every import and says what it read. Every candidate goes, but
//! a node with the label `probe/hold` waits, or has its pods left to finish.

#[path = "../../common.rs"]
mod common;

use std::hash::Hash;

use nodeward_sdk::drain_order::{Answer, Attempt, Demand, DisruptionBudget, Member, Pod};
use nodeward_sdk::drain_order::{Policy, Request};
use nodeward_sdk::{Context, NoSettings, Result};

use common::{fold, read_context, read_node};

const HOLD_SECONDS: f64 = 60.0;

struct Probe(String);

nodeward_sdk::export!(drain_order, Probe);

impl Policy for Probe {
    type Settings = NoSettings;

    fn load(_: NoSettings, context: &Context) -> Result<Self> {
        Ok(Self(read_context(context).0))
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let pool = read_pool(request);
        let reason = |member: &Member| {
            let node = read_node(&member.node());
            fold(&[&*self.0, &pool, &node, &read_member(member)].join("; "), ())
        };
        let is_held = |member: &Member| member.node().label("probe/hold").is_some();
        // Counted from the demand, so that asking again does not put it off.
        let until = |member: &Member| {
            let until = member.demands().first()?.since() + HOLD_SECONDS;
            (until > request.now()).then_some(until)
        };
        for member in request.waiting() {
            if is_held(&member) {
                answer.wait(&member.name(), &reason(&member), until(&member));
            } else {
                answer.go(&member.name(), &reason(&member));
            }
        }
        for member in request.evicting().into_iter().filter(is_held) {
            answer.let_finish(&member.name(), &reason(&member), until(&member));
            answer.warn("it lets a node finish for no good reason");
        }
        Ok(())
    }
}

fn read_pool(request: &Request) -> String {
    let readable = format!(
        "pool {}: {} members, {} out, {} of {} slots free",
        request.pool_name(),
        request.members().len(),
        request.unavailable().len(),
        request.free_slots(),
        request.max_parallel()
    );
    let times = (request.utc_offset("Asia/Tokyo"), request.window_end().map(f64::to_bits));
    let year = request.local_time("Asia/Tokyo").map(|time| time.year);
    let others: Vec<_> = request.other_nodes().iter().map(Member::name).collect();
    fold(&readable, (times, year, request.topology_keys(), others))
}

fn read_member(member: &Member) -> String {
    let demands: Vec<_> = member.demands().iter().map(read_demand).collect();
    let attempts: Vec<_> = member.attempts().iter().map(read_attempt).collect();
    let read_pods = |pods: Vec<Pod>| pods.iter().map(read_pod).collect::<Vec<_>>();
    let (pods, staying) = (read_pods(member.pods()), read_pods(member.staying_pods()));
    let readable = format!(
        "{} demands, {} attempts, {} pods, {} blocked, {} staying",
        demands.len(),
        attempts.len(),
        member.pod_count(),
        member.blocked_pod_count(),
        staying.len()
    );
    let state = (member.is_ready(), member.is_cordoned(), member.holds_slot());
    let released = member.last_released().map(f64::to_bits);
    let pending = member.pods_left_pending(&[]).len();
    let hold = member.held_back().map(|hold| (hold.policy, hold.reason));
    fold(&readable, (state, released, demands, attempts, pods, staying, pending, hold))
}

fn read_demand(demand: &Demand) -> impl Hash + use<> {
    let request = (demand.request_name(), demand.label("tier"), demand.requestor());
    (request, demand.reason(), demand.is_urgent(), demand.disruption(), demand.since().to_bits())
}

fn read_attempt(attempt: &Attempt) -> impl Hash + use<> {
    (attempt.started().to_bits(), attempt.ended().to_bits(), attempt.reason())
}

fn read_pod(pod: &Pod) -> impl Hash + use<> {
    let tolerations = pod.tolerations().into_iter();
    let tolerations: Vec<_> =
        tolerations.map(|it| (it.key, it.operator, it.value, it.effect)).collect();
    (
        (pod.namespace(), pod.name(), pod.label("app"), pod.labels(), pod.annotation("note")),
        (pod.owner(), pod.priority(), pod.requested("cpu").map(f64::to_bits)),
        (pod.started().map(f64::to_bits), pod.phase(), pod.is_ready(), pod.has_empty_dir()),
        pod.is_evictable(),
        (pod.node_selector(), pod.affinity(), tolerations, pod.claims()),
        pod.budgets().iter().map(read_budget).collect::<Vec<_>>(),
    )
}

fn read_budget(budget: &DisruptionBudget) -> impl Hash + use<> {
    let pods = (budget.current_healthy(), budget.desired_healthy(), budget.expected_pods());
    (budget.namespace(), budget.name(), budget.disruptions_allowed(), pods)
}

#[cfg(test)]
mod tests {
    use nodeward_sdk::testing::drain_order::*;

    #[test]
    fn all_go_but_those_that_are_held() -> Result<(), String> {
        let probe = load::<super::Probe>("{}")?;
        assert!(probe.decide(&FakePool::new([]))?.reasons.is_empty());

        let pod = FakePod::new("shop", "web").budget(FakeBudget::new("web", 2));
        let decision = probe.decide(&FakePool::new([
            FakeMember::waiting("a").pod(pod).attempt(1.0, 2.0, "a budget"),
            FakeMember::waiting("b").label("probe/hold", ""),
            FakeMember::evicting("c").label("probe/hold", ""),
        ]))?;
        assert_eq!([decision.go, decision.wait, decision.let_finish], [["a"], ["b"], ["c"]]);
        assert!(decision.reasons["a"].contains("1 attempts, 1 pods, 1 blocked, 0 staying"));
        assert_eq!(decision.until["b"], 60.0);
        Ok(())
    }
}
