//! Lets nodes go only while every storage cluster reports that it is healthy.
//!
//! As a pool's second policy it only holds nodes back. As the pool's only policy, it also lets the
//! node that has waited longest go first. It never holds a node that already has its slot, because
//! that node's own drain may be why the storage is unhealthy.

use nodeward_sdk::drain_order::{Answer, Policy, Request};
use nodeward_sdk::{Context, Result};
use serde_json::Value;

/// The policy's `settings.yaml`: the entry of `reads.yaml` to check, the path of a field in its
/// objects, and the values of that field that mean healthy.
#[derive(serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    read: String,
    field: String,
    healthy: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let healthy = vec!["HEALTH_OK".into()];
        Self { read: "ceph".into(), field: "status.ceph.health".into(), healthy }
    }
}

/// The policy. It checks the objects once, since the host loads it again when one of them changes.
struct StorageHealthy {
    /// The reason why nodes must wait, or `None` while the storage is healthy.
    problem: Option<String>,
}

nodeward_sdk::export!(drain_order, StorageHealthy);

impl Policy for StorageHealthy {
    type Settings = Settings;

    fn load(Settings { read, field, healthy }: Settings, context: &Context) -> Result<Self> {
        // Untyped, so that any kind will do.
        let objects: Vec<Value> = context.objects_as(&read)?;
        if objects.is_empty() {
            return Ok(Self { problem: Some(format!("no {read} object was found")) });
        }
        let problem = objects.iter().find_map(|object| {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            let health = match field.split('.').fold(object, |value, key| &value[key]) {
                Value::Null => return Some(format!("{name} reports no {field}")),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            (!healthy.contains(&health)).then(|| format!("{name} reports {health}"))
        });
        Ok(Self { problem })
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        for member in request.waiting() {
            match &self.problem {
                Some(problem) => answer.wait(&member.name(), problem, None),
                None => answer.go(&member.name(), "storage is healthy"),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
