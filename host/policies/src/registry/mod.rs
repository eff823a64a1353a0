//! Modules in OCI registries, as Wasm OCI artifacts.

mod login;
mod signatures;

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use futures::TryStreamExt;
use k8s_openapi::ByteString;
use nodeward_model::text::printable;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE, OciImageManifest, OciManifest,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, ParseError, Reference};
use serde_json::json;

use crate::NotReady;
use crate::module::{MAX_MODULE_BYTES, ModuleError, sha256};
use crate::signature::{Proof, PublicKeys};

/// How long a registry may take to accept a connection, or to send more data.
const IO_TIMEOUT: Duration = Duration::from_secs(20);
const PULL_DEADLINE: Duration = Duration::from_secs(300);

const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];

/// The limit on a signed manifest, and on each signature. Both are stored in one annotation.
const MAX_PROOF_PART_BYTES: usize = 64 << 10;

/// The registries that modules may come from, and the credentials for them.
#[derive(Clone, Debug, Default)]
pub struct Registries {
    /// The allowed hosts, each perhaps with a scheme and the start of a path. With no list, any is
    /// allowed.
    pub allowed: Option<Vec<String>>,
    /// The path of Docker's `config.json`, which is also what a pull Secret holds. It is read for
    /// each pull, so that a rotated Secret takes effect.
    pub credentials: Option<PathBuf>,
}

/// Why a module cannot be pulled from a registry or pushed to one.
#[derive(Debug, thiserror::Error)]
pub enum RegistryError {
    #[error("{0} is not among the controller's --allow-registries")]
    NotAllowed(String),
    #[error("{text:?} is not of the form HOST/PATH[:TAG]: {cause}")]
    BadReference { text: String, cause: ParseError },
    #[error("--registry-config {}: {cause}", path.display())]
    UnreadableConfig { path: PathBuf, cause: io::Error },
    /// The parser's own message is left out, since it might quote a password.
    #[error("--registry-config {}: line {line} is not as in Docker's config.json", path.display())]
    InvalidConfig { path: PathBuf, line: usize },
    #[error("{}", describe(.0))]
    Request(Box<OciDistributionError>),
    #[error("it took more than {PULL_DEADLINE:?}")]
    TimedOut,
    #[error("it is an index of images, not a module")]
    ImageIndex,
    #[error("it has {0} layers, and a module has one")]
    LayerCount(usize),
    #[error("{}", ModuleError::TooLarge)]
    TooLarge,
    #[error("its manifest cannot be read, or is more than the limit of 64 KiB for a signed one")]
    BadManifest,
    #[error(
        "it is not signed, and the controller has --policy-keys; sign it with `cosign sign --key`"
    )]
    Unsigned,
    #[error("it is signed, but not by any of the controller's --policy-keys")]
    SignedByOthers,
    #[error("cannot push to {reference}: {cause}")]
    Push { reference: String, cause: Box<Self> },
}

impl From<OciDistributionError> for RegistryError {
    fn from(error: OciDistributionError) -> Self {
        Self::Request(error.into())
    }
}

/// Checks an entry of `--allow-registries`.
pub fn allowed_registry(text: &str) -> Result<String, &'static str> {
    let text = text.trim().trim_start_matches("oci://").trim_end_matches('/');
    let sample = format!("{}/x/y", without_scheme(text));
    let is_host = |it: Reference| sample.starts_with(&format!("{}/", it.registry()));
    let is_valid = sample.parse().is_ok_and(is_host);
    is_valid
        .then(|| text.into())
        .ok_or("give a host and perhaps a path, such as registry.example.com/policies")
}

fn without_scheme(text: &str) -> &str {
    text.split_once("://").map_or(text, |(_, rest)| rest)
}

impl Registries {
    /// Chooses HTTP or HTTPS, and fails if the reference is not allowed. Plain HTTP is for
    /// loopback, unless the list says otherwise.
    pub(crate) fn protocol(&self, reference: &Reference) -> Result<ClientProtocol, RegistryError> {
        let (host, path) = (reference.registry(), reference.repository());
        let covers = |entry: &&String| {
            format!("{host}/{path}/").starts_with(&format!("{}/", without_scheme(entry)))
        };
        let entry = match &self.allowed {
            Some(allowed) => match allowed.iter().find(covers) {
                Some(entry) => entry.as_str(),
                None => return Err(RegistryError::NotAllowed(format!("{host}/{path}"))),
            },
            None => host,
        };
        let is_plain = match entry.split_once("://") {
            Some((scheme, _)) => scheme == "http",
            None => matches!(host.split(':').next(), Some("localhost" | "127.0.0.1")),
        };
        Ok(if is_plain { ClientProtocol::Http } else { ClientProtocol::Https })
    }

    /// Downloads a module, provided that one of the keys has signed it, if there are keys. An
    /// artifact that is no module is refused. Any other failure may pass, a missing signature too.
    pub(crate) async fn pull(
        &self,
        reference: &Reference,
        keys: Option<&PublicKeys>,
    ) -> Result<(Vec<u8>, Option<Proof>), NotReady> {
        let pull = async {
            let (client, login) = self.connect(reference)?;
            let (manifest, _) =
                client.pull_manifest_raw(reference, &login, &MANIFEST_TYPES).await?;
            let layers = match serde_json::from_slice(&manifest) {
                Ok(OciManifest::Image(OciImageManifest { layers, .. })) => layers,
                Ok(OciManifest::ImageIndex(_)) => return Err(RegistryError::ImageIndex),
                Err(_) => return Err(RegistryError::BadManifest),
            };
            let [layer] = &layers[..] else {
                return Err(RegistryError::LayerCount(layers.len()));
            };
            let proof = match keys {
                None => None,
                Some(_) if manifest.len() > MAX_PROOF_PART_BYTES => {
                    return Err(RegistryError::BadManifest);
                }
                Some(keys) => {
                    let signature = signatures::find(&client, &login, reference, keys).await?;
                    Some(Proof { manifest: ByteString(manifest.into()), signature })
                }
            };
            let module = pull_blob(&client, reference, &layer.digest, MAX_MODULE_BYTES).await?;
            Ok((module.ok_or(RegistryError::TooLarge)?, proof))
        };
        let pulled = tokio::time::timeout(PULL_DEADLINE, pull).await;
        pulled.unwrap_or(Err(RegistryError::TimedOut)).map_err(|error| match error {
            RegistryError::Unsigned | RegistryError::SignedByOthers => {
                NotReady::Waiting(format!("source {reference}: {error}"))
            }
            RegistryError::ImageIndex
            | RegistryError::LayerCount(_)
            | RegistryError::TooLarge
            | RegistryError::BadManifest => NotReady::Refused(format!("{reference}: {error}")),
            _ => NotReady::Waiting(format!("cannot pull {reference}: {error}")),
        })
    }

    /// Uploads a module, and returns the `source` that names it by digest.
    pub async fn push(&self, reference: &str, wasm: &[u8]) -> Result<String, RegistryError> {
        let parsed = reference.trim_start_matches("oci://").parse::<Reference>();
        let reference = parsed
            .map_err(|cause| RegistryError::BadReference { text: reference.into(), cause })?;
        let failed = |cause| RegistryError::Push {
            reference: reference.to_string(),
            cause: Box::new(cause),
        };
        let (client, login) = self.connect(&reference).map_err(failed)?;

        // With no real time in it, the same module always gets the same digest.
        let about = json!({
            "created": "1970-01-01T00:00:00Z", "architecture": "wasm", "os": "wasip2",
            "layerDigests": [sha256(wasm)], "component": {"imports": [], "exports": []},
        });
        let config =
            Config::new(about.to_string(), "application/vnd.wasm.config.v0+json".into(), None);
        let layers = [ImageLayer::new(wasm.to_vec(), "application/wasm".into(), None)];
        let manifest = OciImageManifest {
            media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
            ..OciImageManifest::build(&layers, &config, None)
        };
        let push = async {
            client.push(&reference, &layers, config, &login, Some(manifest)).await?;
            client.fetch_manifest_digest(&reference, &login).await
        };
        let digest = push.await.map_err(|error| failed(error.into()))?;
        Ok(format!("oci://{}/{}@{digest}", reference.registry(), reference.repository()))
    }

    fn connect(&self, reference: &Reference) -> Result<(Client, RegistryAuth), RegistryError> {
        install_tls_provider();
        let config = ClientConfig {
            protocol: self.protocol(reference)?,
            connect_timeout: Some(IO_TIMEOUT),
            read_timeout: Some(IO_TIMEOUT),
            use_monolithic_push: true,
            user_agent: concat!("nodeward/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        Ok((
            Client::try_from(config)?,
            login::for_reference(self.credentials.as_deref(), reference)?,
        ))
    }
}

/// Tells rustls which cryptography to use. Every client other than the API server's needs that first.
pub fn install_tls_provider() {
    // This fails only if it has been done before.
    #[expect(deprecated, reason = "the API client uses ring, and one TLS library is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Downloads a blob, or returns None if it is past the limit. It goes by the digest alone, since a
/// descriptor can send us to other hosts. The stream checks that digest.
async fn pull_blob(
    client: &Client,
    reference: &Reference,
    digest: &str,
    limit: usize,
) -> Result<Option<Vec<u8>>, RegistryError> {
    let (mut stream, mut bytes) = (client.pull_blob_stream(reference, digest).await?, Vec::new());
    while let Some(chunk) = stream.try_next().await.map_err(OciDistributionError::from)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

/// Words a client error for a status, in a form that is safe to print.
fn describe(error: &OciDistributionError) -> String {
    let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    let root = causes.last().map(ToString::to_string).unwrap_or_default();
    let message = match error {
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::AuthenticationFailure(_) => {
            "the registry wants other credentials (--registry-config)".into()
        }
        OciDistributionError::RequestError(request) if request.status().is_none() => {
            format!("the registry is unreachable: {root}")
        }
        OciDistributionError::RegistryError { envelope, .. } => {
            format!("the registry says: {envelope}")
        }
        _ if matches!(error, OciDistributionError::DigestError(_))
            || root.starts_with("Invalid digest") =>
        {
            format!("what the registry sent does not match the digest: {root}")
        }
        _ => error.to_string(),
    };
    printable(&message, 400)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_allows_whole_hosts_and_whole_path_segments() {
        let allowed = ["a.example/team/", "http://b.example:5000", "localhost:5000"]
            .map(|entry| allowed_registry(entry).unwrap());
        let registries = Registries { allowed: Some(allowed.into()), credentials: None };
        for (reference, want) in [
            ("a.example/team", Some(ClientProtocol::Https)),
            ("a.example/team/policy", Some(ClientProtocol::Https)),
            ("b.example:5000/policy", Some(ClientProtocol::Http)),
            ("localhost:5000/policy", Some(ClientProtocol::Http)),
            ("a.example/team-b/policy", None),
            ("a.example.net/team/policy", None),
            ("b.example:50001/policy", None),
            ("team/policy", None),
        ] {
            assert_eq!(registries.protocol(&reference.parse().unwrap()).ok(), want, "{reference}");
        }
        assert!(
            ["", "team", "*", "a.example/*"]
                .into_iter()
                .all(|entry| allowed_registry(entry).is_err())
        );
    }
}
