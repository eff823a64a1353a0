//! The SR-IOV operator's objects that the `sriov` job does not read, and what replaces their fields.

use serde_json::Value;

use super::flags::SriovFlags;
use super::planner::Policy;
use crate::unread::{Unread, outside};

type Why = fn(&Value, &SriovFlags, &str) -> Vec<String>;

const fn kind(kind: &'static str, plural: &'static str, why: Why) -> Unread<SriovFlags> {
    Unread { api_version: "sriovnetwork.openshift.io/v1", kind, plural, why }
}

pub(super) static KINDS: [Unread<SriovFlags>; 5] = [
    kind("SriovNetworkNodePolicy", "sriovnetworknodepolicies", |policy, flags, own| {
        match policy["metadata"]["name"] == Policy::IGNORED {
            true => Vec::new(),
            false => outside(
                policy,
                flags.sriov_namespace.as_deref().unwrap_or(own),
                "--sriov-namespace",
            ),
        }
    }),
    kind("SriovIBNetwork", "sriovibnetworks", |_, _, _| {
        vec!["nodeward does not support InfiniBand, so it makes no definition for this".into()]
    }),
    kind("OVSNetwork", "ovsnetworks", |_, _, _| {
        vec!["nodeward does not support switchdev, so it makes no definition for this".into()]
    }),
    kind("SriovNetworkPoolConfig", "sriovnetworkpoolconfigs", |object, _, _| fields(object)),
    kind("SriovOperatorConfig", "sriovoperatorconfigs", |object, _, _| fields(object)),
];

/// Returns a sentence for each field of the spec that asks for something.
fn fields(object: &Value) -> Vec<String> {
    let spec = object["spec"].as_object().into_iter().flatten();
    let asking = spec.filter(|(field, value)| {
        !is_unset(value) && (*field != "configurationMode" || *value != "daemon")
    });
    asking.map(|(field, _)| format!("{field} is not read; {}", replacement(field))).collect()
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(|it| it.is_null() || *it == false),
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || *value == false || value == "",
    }
}

/// Says what does the job of a field of a SriovNetworkPoolConfig or a SriovOperatorConfig.
fn replacement(field: &str) -> &'static str {
    match field {
        "nodeSelector" => "use a MaintenancePool's nodeSelector",
        "maxUnavailable" => "use a MaintenancePool's maxParallel",
        "disableDrain" => {
            "use a MaintenancePool's drain.skipEviction, which applies to every drain"
        }
        "configDaemonNodeSelector" => "use the chart's agent.nodeSelector",
        "configDaemonEnvVars" => "use the chart's agent.extraEnv",
        "logLevel" => "use --log-level",
        "enableOperatorWebhook" => {
            "the controller checks each policy, and `nodeward plan -f` does so beforehand"
        }
        "enableInjector" => {
            "keep network-resources-injector, or have pods request their VFs themselves"
        }
        "rdmaMode" => "set the kernel argument ib_core.netns_mode yourself",
        "configurationMode" => {
            "VFs are made once the agent runs, and not before the kubelet starts"
        }
        "useCDI" => "run a device plugin of your own with --use-cdi",
        "enableOvsOffload" | "ovsHardwareOffloadConfig" => "nodeward does not support switchdev",
        "disablePlugins" => "the agent has no vendor plugins, and never changes firmware",
        _ => "nothing replaces it",
    }
}
