//! Finds an artifact's signatures in its repository, in both of cosign's layouts.

use k8s_openapi::ByteString;
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OciDescriptor, OciManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde::Deserialize;

use super::{MAX_PROOF_PART_BYTES, RegistryError, pull_blob};
use crate::signature::{Layout, PublicKeys, Signature};

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";

/// The most manifests that are fetched, and the most layers of each.
const MAX_LISTED: usize = 64;

/// The part of a Sigstore bundle that a key is enough to check.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: Envelope,
}

#[derive(Deserialize)]
struct Envelope {
    payload: ByteString,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Deserialize)]
struct EnvelopeSignature {
    sig: ByteString,
}

/// Returns a signature of the artifact by one of the keys.
pub(super) async fn find(
    client: &Client,
    login: &RegistryAuth,
    artifact: &Reference,
    keys: &PublicKeys,
) -> Result<Signature, RegistryError> {
    let digest = artifact.digest().unwrap_or_default();
    let tag = format!("{}.sig", digest.replace(':', "-"));
    let mut places =
        vec![Reference::with_tag(artifact.registry().into(), artifact.repository().into(), tag)];
    // The index does not say reliably which referrers are bundles, so each is fetched. A registry
    // that cannot list them may still have the other layout.
    let mut failure = RegistryError::Unsigned;
    match client.pull_referrers(artifact, None).await {
        Ok(index) => places.extend(
            index
                .manifests
                .into_iter()
                .take(MAX_LISTED)
                .map(|it| artifact.clone_with_digest(it.digest)),
        ),
        Err(error) => failure = error.into(),
    }
    for place in places {
        let layers = match client.pull_manifest(&place, login).await {
            Ok((OciManifest::Image(manifest), _)) => manifest.layers,
            Err(error) if !is_not_found(&error) => {
                failure = error.into();
                continue;
            }
            _ => continue,
        };
        for layer in layers.iter().take(MAX_LISTED) {
            for signature in in_layer(client, artifact, layer).await? {
                if signature.signs(digest, keys) {
                    return Ok(signature);
                } else if matches!(failure, RegistryError::Unsigned) {
                    failure = RegistryError::SignedByOthers;
                }
            }
        }
    }
    Err(failure)
}

/// Returns the signatures that a layer holds. One that cannot be read holds none.
async fn in_layer(
    client: &Client,
    artifact: &Reference,
    layer: &OciDescriptor,
) -> Result<Vec<Signature>, RegistryError> {
    if layer.media_type != SIMPLE_SIGNING && !layer.media_type.starts_with(BUNDLE) {
        return Ok(Vec::new());
    }
    let blob =
        pull_blob(client, artifact, &layer.digest, MAX_PROOF_PART_BYTES).await?.unwrap_or_default();
    if layer.media_type == SIMPLE_SIGNING {
        let base64 = layer.annotations.as_ref().and_then(|all| all.get(SIGNATURE_ANNOTATION));
        let signature = serde_json::from_value(serde_json::json!(base64)).ok();
        let signature = signature.map(|signature| Signature {
            layout: Layout::Tag,
            payload: ByteString(blob),
            signature,
        });
        return Ok(Vec::from_iter(signature));
    }
    let Ok(Bundle { dsse_envelope: Envelope { payload, signatures } }) =
        serde_json::from_slice(&blob)
    else {
        return Ok(Vec::new());
    };
    let each = signatures.into_iter().take(MAX_LISTED);
    Ok(each
        .map(|it| Signature { layout: Layout::Bundle, payload: payload.clone(), signature: it.sig })
        .collect())
}

fn is_not_found(error: &OciDistributionError) -> bool {
    match error {
        OciDistributionError::ImageManifestNotFoundError(_)
        | OciDistributionError::ServerError { code: 404, .. } => true,
        OciDistributionError::RegistryError { envelope, .. } => envelope.errors.iter().any(|it| {
            matches!(
                it.code,
                OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound
            )
        }),
        _ => false,
    }
}
