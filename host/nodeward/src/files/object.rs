//! From what people write to what the API server would have stored.

use anyhow::{Context, Result, bail, ensure};
use nodeward_api::{
    DrainRequestSpec, MaintenancePoolSpec, NodeFeatureGroupSpec, NodeFeatureRuleSpec,
    NodeFeatureSpec, SriovNetworkNodePolicySpec,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Document;

/// The kinds that we read.
const KINDS: [&str; 20] = [
    "AddressLedger",
    "ClusterCIDR",
    "ConfigMap",
    "ControllerRevision",
    "DaemonSet",
    "DrainLedger",
    "DrainRequest",
    "HostStatus",
    "MaintenancePool",
    "Namespace",
    "Node",
    "NodeFeature",
    "NodeFeatureGroup",
    "NodeFeatureRule",
    "NodeState",
    "Pod",
    "PodDisruptionBudget",
    "RolloutLedger",
    "ServiceCIDR",
    "SriovNetworkNodePolicy",
];

const NAMESPACED: [&str; 8] = [
    "ConfigMap",
    "ControllerRevision",
    "DaemonSet",
    "NodeFeature",
    "NodeFeatureGroup",
    "Pod",
    "PodDisruptionBudget",
    "SriovNetworkNodePolicy",
];

/// Fields that hold only strings, where `rack: 7` can mean nothing but "7".
const TEXT_FIELDS: [&str; 7] =
    ["name", "labels", "annotations", "capacity", "data", "value", "values"];

/// The fields that we read, at the levels where a slip would silently change a plan.
const KNOWN_FIELDS: [(&str, &[&str]); 2] = [
    ("", &["apiVersion", "kind", "metadata", "spec", "status", "data", "binaryData", "immutable"]),
    ("/spec/nodeSelector", &["nodeSelectorTerms"]),
];
const NODE_SPEC: [&str; 7] =
    ["podCIDR", "podCIDRs", "providerID", "taints", "unschedulable", "configSource", "externalID"];

/// Adds the object, or the objects of a list.
pub fn collect(mut value: Value, origin: &str, documents: &mut Vec<Document>) -> Result<()> {
    let kind = match &mut value {
        Value::Null => return Ok(()),
        Value::Array(items) => {
            return items.drain(..).try_for_each(|item| collect(item, origin, documents));
        }
        Value::Object(fields) => {
            fields.get("kind").and_then(Value::as_str).context("an object has no kind")?.to_owned()
        }
        _ => bail!("this is not a Kubernetes object"),
    };
    if let (Some(item_kind), Some(items)) = (kind.strip_suffix("List"), value.get_mut("items")) {
        // The items of a NodeList, unlike those of a List, do not say what they are.
        let objects = items.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
        objects
            .filter(|_| !item_kind.is_empty())
            .for_each(|item| _ = item.entry("kind").or_insert(item_kind.into()));
        return collect(items.take(), origin, documents);
    }

    let mut document = Document {
        kind,
        api_version: value["apiVersion"].as_str().unwrap_or_default().into(),
        is_known: false,
        namespace: String::new(),
        name: String::new(),
        json: String::new(),
        origin: origin.into(),
    };
    let letters = document.kind.trim_matches(|c: char| !c.is_alphanumeric());
    ensure!(!letters.is_empty(), "an object has no kind");
    let read = KINDS.iter().find(|kind| kind.eq_ignore_ascii_case(letters));
    if let Some(kind) = read {
        ensure!(*kind == document.kind, "kind {:?} should be {kind}", document.kind);
        // A rule's `true` is left unquoted, to be refused here as the API server would refuse it.
        let part = if kind.starts_with("NodeFeature") || *kind == "ControllerRevision" {
            "/metadata"
        } else {
            ""
        };
        // Only managedFields can tell whose a cordon is.
        let is_cordoned = value["spec"]["unschedulable"] == true;
        let owners = value["metadata"].get("managedFields").filter(|_| is_cordoned).cloned();
        value.pointer_mut(part).into_iter().for_each(|part| tidy(part, false));
        if let Some(owners) = owners {
            value["metadata"]["managedFields"] = owners;
        }
        let name = value["metadata"]["name"].as_str().filter(|name| !name.is_empty());
        document.name = name.with_context(|| format!("a {kind} has no metadata.name"))?.into();
        // kubectl passes over a namespace on a kind that has none, and Helm often writes one.
        if !NAMESPACED.contains(kind) {
            value["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
        }
        document.namespace = value["metadata"]["namespace"].as_str().unwrap_or_default().into();
        check_fields(kind, &value).with_context(|| format!("{kind} {}", document.name))?;
        if value["metadata"]["uid"].as_str().is_none_or(str::is_empty) {
            value["metadata"]["uid"] = format!("file:{}", document.name).into();
        }
    } else {
        [document.namespace, document.name] = ["namespace", "name"]
            .map(|field| value["metadata"][field].as_str().unwrap_or_default().into());
    }
    (document.is_known, document.json) = (read.is_some(), value.to_string());
    documents.push(document);
    Ok(())
}

/// Drops nulls and managedFields, and quotes the numbers and booleans that stand for strings.
fn tidy(value: &mut Value, is_text: bool) {
    match value {
        Value::Null if is_text => *value = "".into(),
        Value::Number(_) | Value::Bool(_) if is_text => *value = value.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(|item| tidy(item, is_text)),
        Value::Object(fields) => {
            fields.retain(|key, value| is_text || !(value.is_null() || key == "managedFields"));
            for (key, value) in fields {
                tidy(value, is_text || TEXT_FIELDS.contains(&key.as_str()));
            }
        }
        _ => {}
    }
}

fn check_fields(kind: &str, object: &Value) -> Result<()> {
    let only = |pointer: &str, value: Option<&Value>, known: &[&str]| {
        let mut fields =
            value.and_then(Value::as_object).into_iter().flat_map(|fields| fields.keys());
        match fields.find(|field| !known.contains(&field.as_str())) {
            Some(field) => {
                bail!("unknown field {pointer}/{field}; the fields there are {}", known.join(", "))
            }
            None => Ok(()),
        }
    };
    let known_fields = match kind {
        "ControllerRevision" => &[][..],
        "MaintenancePool" | "SriovNetworkNodePolicy" => &KNOWN_FIELDS[..1],
        _ => &KNOWN_FIELDS,
    };
    for (pointer, known) in known_fields {
        only(pointer, object.pointer(pointer), known)?;
    }
    match kind {
        "Node" => only("/spec", object.get("spec"), &NODE_SPEC),
        "DrainRequest" => check_spec::<DrainRequestSpec>(object),
        "MaintenancePool" => check_spec::<MaintenancePoolSpec>(object),
        "NodeFeature" => check_spec::<NodeFeatureSpec>(object),
        "NodeFeatureGroup" => check_spec::<NodeFeatureGroupSpec>(object),
        "NodeFeatureRule" => check_spec::<NodeFeatureRuleSpec>(object),
        "SriovNetworkNodePolicy" => check_spec::<SriovNetworkNodePolicySpec>(object),
        "ClusterCIDR" => {
            only(
                "/spec",
                object.get("spec"),
                &["ipv4", "ipv6", "perNodeHostBits", "nodeSelector"],
            )?;
            let terms =
                object.pointer("/spec/nodeSelector/nodeSelectorTerms").and_then(Value::as_array);
            for term in terms.into_iter().flatten() {
                only(
                    "/spec/nodeSelector/nodeSelectorTerms",
                    Some(term),
                    &["matchExpressions", "matchFields"],
                )?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn check_spec<S: DeserializeOwned>(object: &Value) -> Result<()> {
    let spec = object.get("spec").context("it has no spec")?;
    match serde_path_to_error::deserialize::<_, S>(spec) {
        Ok(_) => Ok(()),
        Err(error) if error.path().iter().len() == 0 => bail!("spec: {error}"),
        Err(error) => bail!("spec.{error}"),
    }
}
