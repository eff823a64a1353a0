//! A policy's entry in HostStatus.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    pub name: String,
    pub hook: String,
    /// The mode that is asked for: enforce, shadow or off.
    pub mode: String,
    /// How the version that is asked for stands: Loading, Running, Waiting (it is tried again),
    /// Refused or Off. More may be added.
    #[serde(default)]
    pub phase: String,
    /// The digest of the version that is asked for. It covers the module, settings, reads and mode.
    pub wanted: String,
    /// The digest of the version that is being called; empty if none is.
    pub running: String,
    /// Why the two differ, or why the running version cannot be called.
    pub error: String,
    /// The resourceVersion of the ConfigMap that this describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_version: Option<String>,
    /// What keeps it from deciding until `nodeward approve`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<crate::HoldStatus>,
    /// No flag or pool names it, or its job is disabled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unused: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<ShadowStatus>,
}

impl PolicyStatus {
    pub const LOADING: &str = "Loading";
    pub const RUNNING: &str = "Running";
    pub const WAITING: &str = "Waiting";
    pub const REFUSED: &str = "Refused";
    pub const OFF: &str = "Off";
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct ShadowStatus {
    /// The digest of the version of this policy that goes on deciding; empty if there is none.
    pub enforcing: String,
    #[serde(flatten)]
    pub comparison: Comparison,
}

/// How a candidate's decisions differ from those that are made now. A subject is a node or a pool.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct Comparison {
    pub subjects: i64,
    /// Fewer than the subjects if several calls used their whole budget.
    pub compared: i64,
    pub differing: i64,
    /// The candidate gave no answer.
    pub failed: i64,
    /// The first five, failures first.
    pub examples: Vec<Difference>,
}

/// The decisions that only one side makes.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct Difference {
    pub subject: String,
    pub running: String,
    pub candidate: String,
}
