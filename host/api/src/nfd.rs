//! The kinds of node-feature-discovery. These types generate the CRDs and validate users' files.
//! The controller decodes the objects with smaller types of its own.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

type Strings = BTreeMap<String, String>;

impl NodeFeature {
    /// The label that names a NodeFeature's node. Nothing else ties the object to the node.
    pub const NODE_LABEL: &str = "nfd.node.kubernetes.io/node-name";
}

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nfd.k8s-sigs.io",
    version = "v1alpha1",
    kind = "NodeFeature",
    namespaced,
    doc = "What one publisher has found on one node."
)]
#[serde(deny_unknown_fields)]
pub struct NodeFeatureSpec {
    features: Option<Features>,
    /// Labels to put on the node.
    labels: Option<Strings>,
}

/// Each kind is a map from a feature's name, such as kernel.config, to its elements.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
struct Features {
    flags: Option<BTreeMap<String, Elements<BTreeMap<String, Flag>>>>,
    attributes: Option<BTreeMap<String, Elements<Strings>>>,
    instances: Option<BTreeMap<String, Elements<Vec<Instance>>>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
struct Elements<T> {
    elements: Option<T>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
struct Flag {}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
struct Instance {
    attributes: Option<Strings>,
}

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nfd.k8s-sigs.io",
    version = "v1alpha1",
    kind = "NodeFeatureRule",
    shortname = "nfr",
    doc = "Rules that turn features into labels, annotations, taints and extended resources."
)]
#[serde(deny_unknown_fields)]
pub struct NodeFeatureRuleSpec {
    /// They run in order, and a later one wins.
    rules: Vec<Rule>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Rule {
    name: String,
    labels: Option<Strings>,
    /// A Go template that prints one key=value on each line.
    labels_template: Option<String>,
    annotations: Option<Strings>,
    extended_resources: Option<Strings>,
    taints: Option<Vec<Taint>>,
    /// Later rules see these in the feature rule.matched. They never reach the node.
    vars: Option<Strings>,
    vars_template: Option<String>,
    /// All must match.
    match_features: Option<Vec<Term>>,
    /// One must match.
    match_any: Option<Vec<Branch>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Taint {
    key: String,
    value: Option<String>,
    /// NoSchedule, PreferNoSchedule or NoExecute.
    effect: String,
    time_added: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Branch {
    match_features: Vec<Term>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Term {
    feature: String,
    /// By the name of an element.
    match_expressions: Option<BTreeMap<String, Expression>>,
    /// Applies to the names of the elements.
    match_name: Option<Expression>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
struct Expression {
    op: Operator,
    value: Option<Vec<String>>,
    /// With "version", comparisons are of versions and not of integers.
    r#type: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
enum Operator {
    In,
    NotIn,
    InRegexp,
    Exists,
    DoesNotExist,
    Gt,
    Ge,
    Lt,
    Le,
    GtLt,
    GeLe,
    IsTrue,
    IsFalse,
}

#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "nfd.k8s-sigs.io",
    version = "v1alpha1",
    kind = "NodeFeatureGroup",
    namespaced,
    shortname = "nfg",
    status = "NodeFeatureGroupStatus",
    doc = "The nodes that match any of a list of rules."
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeFeatureGroupSpec {
    feature_group_rules: Vec<GroupRule>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct GroupRule {
    name: String,
    vars: Option<Strings>,
    vars_template: Option<String>,
    match_features: Option<Vec<Term>>,
    match_any: Option<Vec<Branch>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
pub struct NodeFeatureGroupStatus {
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub nodes: Vec<GroupNode>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
pub struct GroupNode {
    pub name: String,
}
