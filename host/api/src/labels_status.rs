//! The `labels` job's part of HostStatus.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HoldStatus, Mode, Problem};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LabelsStatus {
    pub mode: Mode,
    pub flags: LabelFlags,
    pub nodes: LabelCounts,
    /// Changes that wait for `nodeward approve`: the first 50 groups.
    pub holds: Vec<HoldStatus>,
    pub hold_count: i64,
    /// What the brake has let through in the last ten minutes.
    pub recent: Vec<RecentChange>,
    /// The first 20.
    pub problems: Vec<Problem>,
    pub problem_count: i64,
}

/// The controller's flags and configuration, which `nodeward plan` and `nodeward explain` start from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelFlags {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nfd_namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_whitelist: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_feature_namespace_selector: Option<String>,
    pub extra_label_ns: Vec<String>,
    pub deny_label_ns: Vec<String>,
    pub enable_taints: bool,
    pub disable_auto_prefix: bool,
    pub disable_labels: bool,
    pub disable_annotations: bool,
    pub disable_extended_resources: bool,
    pub deny_node_feature_labels: bool,
    /// restrictions.allowOverwrite is false.
    pub deny_overwrite: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LabelCounts {
    pub total: i64,
    /// --node-selector lets them be written.
    pub selected: i64,
    /// They are not as the policies would have them, whether they are selected or not.
    pub differing: i64,
    /// They are about to be written or, while observing, would be.
    pub pending: i64,
    /// They have a change that is held.
    pub held: i64,
    /// They have no NodeFeature of their own, so whatever nfd says of them is partial.
    pub without_features: i64,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
pub struct NodeKey {
    /// label, annotation, taint or resource.
    pub kind: String,
    /// For a taint, key:Effect.
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecentChange {
    #[serde(flatten)]
    pub key: NodeKey,
    pub node_count: i64,
    /// The nodes that those were counted against.
    pub among: i64,
    pub last_time: Time,
}
