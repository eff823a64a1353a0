//! A `node-health` policy that calls every import. A node's labels choose its answer.

#[path = "../../common.rs"]
mod common;

use nodeward_sdk::node_health::{Answer, Pod, Policy, Request};
use nodeward_sdk::{Context, NoSettings, Result};

use common::{fold, read_context, read_node};

struct Probe(String);

nodeward_sdk::export!(node_health, Probe);

impl Policy for Probe {
    type Settings = NoSettings;

    fn load(_: NoSettings, context: &Context) -> Result<Self> {
        Ok(Self(read_context(context).0))
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        let node = request.node();
        if node.label("probe/fail").is_some() {
            return Err("the node asks for an error".into());
        }
        if node.label("probe/warn").is_some() {
            answer.warn("the node asks for a warning");
        }
        if node.label("probe/well").is_some() {
            return Ok(());
        }
        answer.check_again(request.now() + 3600.0);
        let pods = Vec::from_iter(request.pods().iter().map(read_pod));
        let readable = format!("{}; {} pods in {}", self.0, pods.len(), request.pool_name());
        answer.unfit(&fold(&readable, (read_node(&node), pods)));
        Ok(())
    }
}

fn read_pod(pod: &Pod) -> String {
    let state = (pod.phase(), pod.is_ready(), pod.started().map(f64::to_bits));
    fold(&pod.name(), (pod.namespace(), pod.label("app"), pod.labels(), pod.owner(), state))
}
