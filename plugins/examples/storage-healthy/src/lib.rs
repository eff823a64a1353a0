//! Lets nodes go only while every storage cluster reports that it is healthy.
//!
//! As a pool's second policy it is a gate. As its only one, the longest waiting goes first. It
//! never holds a node that has its slot, whose own drain may be why the storage is unhealthy.

use nodeward_sdk::drain_order::{Answer, Policy, Request};
use nodeward_sdk::{Context, Result};
use serde_json::Value;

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

struct StorageHealthy {
    /// Worked out once, since the host loads the policy again when an object changes.
    trouble: Option<String>,
}

nodeward_sdk::export!(drain_order, StorageHealthy);

impl Policy for StorageHealthy {
    type Settings = Settings;

    fn load(Settings { read, field, healthy }: Settings, context: &Context) -> Result<Self> {
        // Untyped, so that any kind will do.
        let objects: Vec<Value> = context.objects_as(&read)?;
        if objects.is_empty() {
            return Ok(Self { trouble: Some(format!("no {read} object was found")) });
        }
        let trouble = objects.iter().find_map(|object| {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            let health = match field.split('.').fold(object, |value, key| &value[key]) {
                Value::Null => return Some(format!("{name} reports no {field}")),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            (!healthy.contains(&health)).then(|| format!("{name} reports {health}"))
        });
        Ok(Self { trouble })
    }

    fn decide(&self, request: &Request, answer: &Answer) -> Result<()> {
        for member in request.waiting() {
            match &self.trouble {
                Some(trouble) => answer.wait(&member.name(), trouble, None),
                None => answer.go(&member.name(), "storage is healthy"),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
