//! The volumes that a drain waits for.

use nodeward_runtime::objects::Wire;
use serde::Deserialize;

use super::planner::{Attachment, Claim};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: String,
    source: AttachmentSource,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: Option<String>,
}

pub(crate) fn decode_attachment(json: &str) -> Attachment {
    let AttachmentSpec { node_name, source } = Wire::read(json).spec;
    Attachment { node: node_name.into(), volume: source.persistent_volume_name.map(Into::into) }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpec {
    volume_name: Option<String>,
}

pub(crate) fn decode_claim(json: &str) -> Claim {
    let Wire::<ClaimSpec> { metadata, spec } = Wire::read(json);
    Claim {
        name: format!("{}/{}", metadata.namespace, metadata.name).into(),
        volume: spec.volume_name.map(Into::into),
    }
}
