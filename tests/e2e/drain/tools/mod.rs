//! The drains of other tools, which `--serve` takes over.

mod medik8s;
mod nvidia;
mod sriov_operator;
mod together;

use nodeward_lab::SriovDaemon;

use super::*;

const SERVE: &str = "--serve=nvidia,medik8s,sriov-operator";

/// Starts a controller that serves every tool. From now on the watcher checks their turns.
async fn serving(lab: &Lab) -> Controller {
    lab.check_turns().await;
    draining(lab, SERVE).await
}

/// Waits until the condition Ready of NVIDIA's object has this reason, and returns the object.
async fn nvidia_is(lab: &Lab, name: &str, reason: &str) -> Value {
    nvidia_says(lab, name, reason, "").await
}

async fn nvidia_says(lab: &Lab, name: &str, reason: &str, text: &str) -> Value {
    let is_so = |object: &Value| {
        let ready = condition(&object["status"], "Ready");
        ready["reason"] == reason && ready["message"].to_string().contains(text)
    };
    let object = async || Some(lab.api.get(&format!("{NVIDIA}/{name}")).await).filter(is_so);
    until_some(&format!("{name} is {reason}: {text}"), object).await
}

/// Waits until medik8s's object has this phase and this text in its lastError, and returns its status.
async fn medik8s_says(lab: &Lab, name: &str, phase: &str, text: &str) -> Value {
    let is_so = |it: &Value| it["phase"] == phase && it["lastError"].to_string().contains(text);
    let status = async || {
        Some(lab.api.get(&format!("{MEDIK8S}/{name}")).await["status"].take()).filter(is_so)
    };
    until_some(&format!("{name} is {phase}: {text}"), status).await
}

async fn is_gone(lab: &Lab, path: &str) {
    until(&format!("{path} is gone"), async || lab.api.get(path).await.is_null()).await;
}

/// Deletes an object, and waits for its finalizer, as its client does.
async fn delete(lab: &Lab, collection: &str, name: &str) {
    lab.api.delete(&format!("{collection}/{name}")).await;
    is_gone(lab, &format!("{collection}/{name}")).await;
}

fn writes_to_tools(lab: &Lab) -> usize {
    lab.proxy.seen(|it| [NVIDIA, MEDIK8S, OPERATOR_STATES].iter().any(|path| it.writes(path))).len()
}
