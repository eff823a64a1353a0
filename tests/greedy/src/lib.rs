//! A `drain-order` policy that takes the candidates in order of name. Its settings, or a
//! candidate's `misbehave` label, make it do worse.

use std::hint::black_box;

use nodeward_sdk::drain_order::{Answer, Member, Pod, Policy, Request};
use nodeward_sdk::{Context, Result};

#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Greedy {
    /// Name a stranger, and then every node of the pool, twice.
    overreach: bool,
    /// Hold each candidate back, and give what the getters say of it as the reason.
    echo: bool,
    /// Sort the pods of every candidate.
    sort: bool,
}

nodeward_sdk::export!(drain_order, Greedy);

impl Policy for Greedy {
    type Settings = Self;

    fn load(settings: Self, _: &Context) -> Result<Self> {
        Ok(settings)
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        for member in request.waiting() {
            match member.node().label("misbehave").unwrap_or_default().as_str() {
                "error" => return Err("not today".into()),
                "loop" => while black_box(true) {},
                _ if self.sort => black_box(&mut member.pods()).sort_by_cached_key(Pod::name),
                _ => {}
            }
        }
        if self.overreach {
            answer.go("stranger", "");
            let twice = request.members().into_iter().chain(request.members());
            twice.for_each(|member| answer.go(&member.name(), ""));
        }
        let mut waiting = request.waiting();
        waiting.sort_by_key(Member::name);
        for member in waiting {
            match self.echo {
                true => answer.wait(&member.name(), &echo(request, &member), None),
                false => answer.go(&member.name(), "it is next by name"),
            }
        }
        Ok(())
    }
}

/// Calls the getters that the built-in policy does not.
fn echo(request: &Request, member: &Member) -> String {
    let (demand, pod) = (member.demands().remove(0), member.pods().remove(0));
    let budget = pod.budgets().remove(0);
    format!(
        "{:?}",
        (
            (
                request.pool_name(),
                request.utc_offset("Asia/Tokyo"),
                request.window_end(),
                request.max_parallel(),
                request.free_slots()
            ),
            (member.is_ready(), member.is_cordoned(), demand.since() <= request.now()),
            (
                demand.request_name(),
                demand.label("tier"),
                demand.reason(),
                demand.requestor(),
                demand.is_urgent(),
                demand.disruption()
            ),
            (
                pod.labels(),
                pod.annotation("note"),
                pod.owner(),
                pod.priority(),
                pod.requested("cpu"),
                pod.is_ready(),
                pod.has_empty_dir()
            ),
            (budget.namespace(), budget.name(), budget.desired_healthy()),
        )
    )
}
