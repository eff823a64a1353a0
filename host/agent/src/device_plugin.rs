//! Writes the SR-IOV device plugin's configuration file, and restarts its pod.

use std::io;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Pod};
use nodeward_nodestate::planner::PluginConfig;
use nodeward_runtime::{ApiError, Client, Collection, list_all};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::machine::{error_at, optional};
use crate::{Config, Machine, RecordStore};

/// How long the agent waits for a deleted device plugin pod to disappear.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Brings the configuration file in line with the record. It holds the record's write lock, so only
/// one thread writes the file at a time.
pub(crate) fn write_config(
    machine: &dyn Machine,
    config: &Config,
    records: &RecordStore,
    boot_id: &str,
) -> io::Result<()> {
    let (path, mut written) = (&config.device_plugin_config, Ok(()));
    records.update(|record| {
        let wanted = PluginConfig::new(record, boot_id, &config.resource_prefix).json;
        written = match (wanted, optional(machine.read(path))) {
            (Some(json), Ok(Some(found))) if json.as_bytes() == found => Ok(()),
            (Some(json), _) => machine.replace(path, json.as_bytes()),
            // Someone else wrote the file, unless this agent has offered VFs before.
            (None, Ok(Some(_))) if record.offers > 0 => machine.remove(path),
            (None, _) => Ok(()),
        };
    })?;
    written.map_err(error_at(path))
}

/// How an attempt to restart the device plugin has ended.
pub(crate) enum Restart {
    /// The plugin's pod has been deleted, or no plugin runs on this node.
    Done,
    /// A plugin advertises VFs, but no pod matches the selector. The text is a warning for the user.
    PodNotFound(String),
}

impl Restart {
    pub fn into_warning(self) -> Option<String> {
        match self {
            Self::Done => None,
            Self::PodNotFound(warning) => Some(warning),
        }
    }
}

/// Deletes this node's device plugin pod, because the plugin reads its file and the devices only
/// when it starts.
pub(crate) async fn restart(client: &Client, config: &Config) -> Result<Restart, ApiError> {
    let all = Collection::in_namespace::<Pod>(&config.device_plugin_namespace);
    let here = all
        .clone()
        .labelled(&config.device_plugin_selector)
        .with_field("spec.nodeName", &config.node);
    let pods =
        list_all(client, &here, |json| serde_json::from_str::<Value>(json).unwrap_or_default())
            .await?;
    if pods.is_empty() {
        let (namespace, selector) =
            (&config.device_plugin_namespace, &config.device_plugin_selector);
        if let Some(resource) = advertised_resource(client, config).await? {
            return Ok(Restart::PodNotFound(format!(
                "the device plugin was not restarted, and may offer outdated VFs: this node advertises \
                {resource}, but has no pod that matches {selector} in the namespace {namespace}"
            )));
        }
        tracing::warn!(namespace, selector, "no device plugin runs here, so none was restarted");
    }
    for pod in pods {
        let [name, uid] =
            ["name", "uid"].map(|field| pod["metadata"][field].as_str().unwrap_or_default());
        if pod["metadata"]["deletionTimestamp"].is_string() {
            continue;
        }
        match client.delete(&all, name, uid).await {
            Err(error) if !matches!(error.code(), Some(404 | 409)) => return Err(error),
            _ => tracing::info!(pod = name, "restarted the device plugin"),
        }
        // Until the old pod has stopped, it offers the VFs as they were.
        let deadline = Instant::now() + STOP_TIMEOUT;
        let is_there = |pod: Value| pod["metadata"]["uid"] == uid;
        while Instant::now() < deadline && client.get(&all, name).await?.is_some_and(is_there) {
            sleep(POLL_INTERVAL).await;
        }
    }
    Ok(Restart::Done)
}

/// Returns a resource with our prefix that the Node offers to pods. It shows that a plugin runs here.
async fn advertised_resource(client: &Client, config: &Config) -> Result<Option<String>, ApiError> {
    let node = client.get::<Node>(&Collection::of::<Node>(), &config.node).await?;
    let allocatable = node.and_then(|it| it.status?.allocatable).unwrap_or_default();
    let prefix = format!("{}/", config.resource_prefix);
    let mut offered = allocatable.into_iter().filter(|(_, count)| count.0 != "0");
    Ok(offered.find(|(name, _)| name.starts_with(&prefix)).map(|(name, _)| name))
}
