//! NFD's objects that the `labels` job does not read.

use nodeward_api::LabelFlags;
use serde_json::Value;

use crate::unread::{Unread, outside};

pub(super) static KINDS: [Unread<LabelFlags>; 2] = [
    Unread {
        api_version: "nfd.k8s-sigs.io/v1alpha1",
        kind: "NodeFeatureGroup",
        plural: "nodefeaturegroups",
        why: |group, flags, own| {
            outside(group, flags.nfd_namespace.as_deref().unwrap_or(own), "--nfd-namespace")
        },
    },
    Unread {
        api_version: "nfd.openshift.io/v1alpha1",
        kind: "NodeFeatureRule",
        plural: "nodefeaturerules",
        why: of_openshift,
    },
];

fn of_openshift(_: &Value, _: &LabelFlags, _: &str) -> Vec<String> {
    vec!["the group nfd.openshift.io is not read; keep a copy with the apiVersion nfd.k8s-sigs.io/v1alpha1, as OpenShift's NFD operator does".into()]
}
