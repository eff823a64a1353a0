//! The `node-health` hook's imports and exports, and how commands ask its policies.

use std::collections::BTreeSet;

use nodeward_model::node;
use nodeward_model::policy::{Fault, Policy};
use nodeward_model::text::Text;
use nodeward_policies::{BrakedHook, DefaultPolicy, PolicySet, PolicyState};
use nodeward_sandbox::bindings::nodes::Node;
use nodeward_sandbox::{Batch, State, copy, guest, methods};
use serde_json::Value;
use wasmtime::Result;
use wasmtime::component::Resource;

use self::bindings::nodeward::policy::health::{self, Answer, Pod, Request};
use super::DrainJob;
use super::flags::Config;
use super::input::Objects;
use super::planner::{self, HealthPolicies, HealthPolicy, HealthSnapshot, NodeHealth};
use super::workloads::{self, Scope};
use crate::{Context, DryRunError, JobHook};

guest!(NodeHealth, world: "node-health-policy", imports: "health", exports: NodeHealthPolicy::nodeward_policy_node_health_hook);

/// Returns the hook's policies as the planner asks them. Nothing is instantiated before its first call.
pub fn health_policies<'a, P: Policy<NodeHealth> + 'a>(
    policy_set: &'a PolicySet<NodeHealth>,
    wrap: impl Fn(Batch<'a, NodeHealth>) -> P,
) -> HealthPolicies<'a> {
    let of = |state: &'a PolicyState<NodeHealth>| match state {
        PolicyState::Off | PolicyState::Shadow => HealthPolicy::Idle,
        PolicyState::Starting => HealthPolicy::Starting,
        PolicyState::Started(Ok(loaded)) => HealthPolicy::Running(Box::new(wrap(loaded.batch()))),
        PolicyState::Started(Err(why)) => HealthPolicy::Unavailable(why.clone()),
    };
    policy_set.iter().map(|(name, state)| (name.clone(), of(state))).collect()
}

impl BrakedHook for NodeHealth {
    fn dependents(policy: &str, snapshot: Option<&HealthSnapshot>) -> BTreeSet<Text> {
        let pools = snapshot.into_iter().flat_map(|snapshot| &snapshot.pools);
        let naming = pools.filter(|pool| pool.checks_health_by(policy));
        naming.map(|pool| format!("MaintenancePool {}", pool.name).into()).collect()
    }
}

impl JobHook for NodeHealth {
    type Job = DrainJob;

    const NEEDS: &'static str = "a MaintenancePool, and a Node that it selects";
    const CEL_KEYS: &'static [&'static str] = &["unfit"];

    fn default_policy(config: &Config) -> &DefaultPolicy {
        &config.no_health_policy
    }

    async fn snapshot(context: &Context) -> Result<Option<HealthSnapshot>, DryRunError> {
        let source = context.source.whole();
        let Objects { nodes, pools, now, .. } =
            Objects::read(&source, context.config::<DrainJob>(), Default::default()).await?;
        if pools.is_empty() {
            return Ok(None);
        }
        let workloads = Some(workloads::read(&source, Scope::Pods).await?.into());
        let pools = pools.iter().map(|object| object.pool.clone()).collect();
        Ok(Some(HealthSnapshot { nodes, pools, workloads, now }))
    }

    /// A case has the node, its pods and the pools.
    fn case_filter(_: &HealthSnapshot, node: &node::Node) -> impl Fn(&Value) -> bool {
        move |object| match object["kind"].as_str().unwrap_or_default() {
            "Node" => object["metadata"]["name"] == *node.name,
            "Pod" => object["spec"]["nodeName"] == *node.name,
            kind => kind == "MaintenancePool",
        }
    }
}

fn pod_of<'a>(
    state: &'a mut State<NodeHealth>,
    handle: &Resource<Pod>,
) -> Result<&'a planner::Pod, Fault> {
    let index = state.enter(handle)?;
    Ok(state.request()?.pods().get(index).ok_or(Fault::StaleHandle)?)
}

impl health::Host for State<NodeHealth> {}

impl health::HostRequest for State<NodeHealth> {
    methods! { Request, Self::enter_at;
        node((it, _)) -> Resource<Node> = it.handles.give(0)?;
        pool_name((it, _)) -> String = it.request()?.pool.to_string();
        now((it, _)) -> f64 = it.read_time().ok_or(Fault::StaleHandle)? as f64;
        pods((it, _)) -> Vec<Resource<Pod>> = {
            it.answer()?.has_read_pods = true;
            it.give_all(0..it.request()?.pods().len())?
        };
    }
}

impl health::HostPod for State<NodeHealth> {
    methods! { Pod, pod_of;
        namespace(pod) -> String = pod.shape.namespace.to_string();
        name(pod) -> String = pod.name.to_string();
        label(pod, key: String) -> Option<String> = pod.shape.labels.get(&key).map(Into::into);
        labels(pod) -> Vec<(String, String)> = copy(&pod.shape.labels);
        owner(pod) -> Option<(String, String)> =
            pod.shape.owner.as_ref().map(|(kind, name)| (kind.to_string(), name.to_string()));
        phase(pod) -> String = format!("{:?}", pod.phase);
        is_ready(pod) -> bool = pod.is_ready;
        started(pod) -> Option<f64> = pod.started.map(|at| at as f64);
    }
}

impl health::HostAnswer for State<NodeHealth> {
    methods! { Answer, Self::enter_answer;
        unfit(answer, reason: String) -> () = answer.unfit(&reason)?;
        check_again(answer, at: f64) -> () = answer.check_again(at);
        warn(answer, message: String) -> () = answer.warn(&message)?;
    }
}
