//! The volumes that a drain waits for.

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use nodeward_runtime::objects::Wire;
use nodeward_runtime::source::Object;
use serde::Deserialize;

use super::planner::{Attachment, Claim};

/// A VolumeAttachment's `spec`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: String,
    source: AttachmentSource,
}

/// A VolumeAttachment's `spec.source`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: Option<String>,
}

impl Object for Attachment {
    type Kind = VolumeAttachment;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        decode_attachment
    }
}

fn decode_attachment(json: &str) -> Attachment {
    let AttachmentSpec { node_name, source } = Wire::read(json).spec;
    Attachment { node: node_name.into(), volume: source.persistent_volume_name.map(Into::into) }
}

/// A PersistentVolumeClaim's `spec`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpec {
    volume_name: Option<String>,
}

impl Object for Claim {
    type Kind = PersistentVolumeClaim;

    fn decoder() -> impl FnMut(&str) -> Self + Send + 'static {
        decode_claim
    }
}

fn decode_claim(json: &str) -> Claim {
    let Wire::<ClaimSpec> { metadata, spec } = Wire::read(json);
    Claim {
        name: format!("{}/{}", metadata.namespace, metadata.name).into(),
        volume: spec.volume_name.map(Into::into),
    }
}
