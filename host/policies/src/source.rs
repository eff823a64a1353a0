//! Where a policy's module comes from.

use std::path::PathBuf;
use std::sync::Arc;

use nodeward_model::text::joined;
use nodeward_sandbox::{BUILT_INS, BuiltIn};
use oci_client::Reference;

use crate::module::sha256;

const MAX_SOURCE_BYTES: usize = 1024;

/// The place that a version's module is fetched from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    BuiltIn(&'static str, &'static [u8]),
    Inline(Arc<[u8]>),
    File(PathBuf),
    Oci(Reference),
}

/// Why the `source` key of a ConfigMap names no module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    #[error("source is longer than {MAX_SOURCE_BYTES} bytes, or has a control character")]
    Unprintable,
    #[error("there is no built-in policy named {0:?}; the built-ins are: {known}", known = joined(BUILT_INS.iter().map(|it| it.name)))]
    UnknownBuiltIn(String),
    #[error("source {0:?} must end in @sha256:DIGEST, since a tag can move")]
    NoDigest(String),
    #[error("source {text:?} is not of the form oci://HOST/PATH@sha256:DIGEST: {cause}")]
    BadReference { text: String, cause: String },
    #[error(
        "source is {0:?}, not of the form builtin:NAME, oci://HOST/PATH@sha256:DIGEST or file:///PATH"
    )]
    UnknownScheme(String),
}

impl Source {
    pub fn parse(text: &str) -> Result<Self, SourceError> {
        // The source is quoted in error messages, so it must be safe to print.
        if text.len() > MAX_SOURCE_BYTES || text.contains(char::is_control) {
            Err(SourceError::Unprintable)
        } else if let Some(name) = text.strip_prefix("builtin:") {
            match BuiltIn::named(name) {
                Some(BuiltIn { name, wasm, .. }) => Ok(Self::BuiltIn(name, wasm)),
                None => Err(SourceError::UnknownBuiltIn(name.into())),
            }
        } else if let Some(path) = text.strip_prefix("file://").filter(|path| path.starts_with('/'))
        {
            Ok(Self::File(path.into()))
        } else if let Some(reference) = text.strip_prefix("oci://") {
            let has_digest =
                |it: &Reference| it.digest().is_some_and(|digest| digest.starts_with("sha256:"));
            match reference.parse::<Reference>() {
                Ok(reference) if has_digest(&reference) => Ok(Self::Oci(reference)),
                Ok(_) => Err(SourceError::NoDigest(text.into())),
                Err(error) => {
                    Err(SourceError::BadReference { text: text.into(), cause: error.to_string() })
                }
            }
        } else {
            Err(SourceError::UnknownScheme(text.into()))
        }
    }

    /// Returns the digest that identifies the module, or None for a file, which has to be read
    /// first.
    pub fn module_id(&self) -> Option<String> {
        match self {
            Self::BuiltIn(_, wasm) => Some(sha256(wasm)),
            Self::Inline(bytes) => Some(sha256(bytes)),
            Self::File(_) => None,
            Self::Oci(reference) => reference.digest().map(Into::into),
        }
    }
}
