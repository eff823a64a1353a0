//! Where a module comes from, and the limits on its size.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use nodeward_model::text::joined;
use nodeward_sandbox::{BUILT_INS, LoadError, Outline};
use oci_client::Reference;
use sha2::{Digest, Sha256};

/// As it is fetched, and once it is unpacked.
pub(crate) const MAX_MODULE_BYTES: usize = 64 << 20;

/// The API server's limit on the values of one ConfigMap.
pub const MAX_STORED_BYTES: usize = 1 << 20;

const MAX_SOURCE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    BuiltIn(&'static str, &'static [u8]),
    Inline(Arc<[u8]>),
    File(PathBuf),
    Oci(Reference),
}

impl Source {
    pub fn parse(text: &str) -> Result<Self, String> {
        // Errors about the module quote it.
        if text.len() > MAX_SOURCE_BYTES || text.contains(char::is_control) {
            Err(format!(
                "source is longer than {MAX_SOURCE_BYTES} bytes, or has a control character"
            ))
        } else if let Some(name) = text.strip_prefix("builtin:") {
            let found = BUILT_INS.iter().find(|(other, _)| *other == name);
            found.map(|&(name, wasm)| Self::BuiltIn(name, wasm)).ok_or_else(|| {
                let known = joined(BUILT_INS.iter().map(|(name, _)| name));
                format!("there is no built-in policy named {name:?}; the built-ins are: {known}")
            })
        } else if let Some(path) = text.strip_prefix("file://").filter(|path| path.starts_with('/'))
        {
            Ok(Self::File(path.into()))
        } else if let Some(reference) = text.strip_prefix("oci://") {
            let is_pinned =
                |it: &Reference| it.digest().is_some_and(|digest| digest.starts_with("sha256:"));
            match reference.parse::<Reference>() {
                Ok(reference) if is_pinned(&reference) => Ok(Self::Oci(reference)),
                Ok(_) => {
                    Err(format!("source {text:?} must end in @sha256:DIGEST, since a tag can move"))
                }
                Err(error) => Err(format!(
                    "source {text:?} is not of the form oci://HOST/PATH@sha256:DIGEST: {error}"
                )),
            }
        } else {
            Err(format!(
                "source is {text:?}, not of the form builtin:NAME, oci://HOST/PATH@sha256:DIGEST or file:///PATH"
            ))
        }
    }

    /// What tells its module from any other. A file has to be read first.
    pub fn module_id(&self) -> Option<String> {
        match self {
            Self::BuiltIn(_, wasm) => Some(sha256(wasm)),
            Self::Inline(bytes) => Some(sha256(bytes)),
            Self::File(_) => None,
            Self::Oci(reference) => reference.digest().map(Into::into),
        }
    }
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// Refuses what is neither a module nor gzip, so that no digest of a password gets out. This blocks.
pub fn read_file(path: &Path) -> Result<Vec<u8>, String> {
    let read = || {
        // Opening a pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let bytes =
            capped(File::open(path)?)?.ok_or_else(|| io::Error::other(too_large("it is")))?;
        match Outline::read(&bytes) {
            Err(error @ LoadError::NotWasm) if !is_gzip(&bytes) => Err(io::Error::other(error)),
            _ => Ok(bytes),
        }
    };
    read().map_err(|error| format!("{}: {error}", path.display()))
}

/// Takes a module, gzipped or not. This blocks.
pub fn unpack(bytes: &[u8]) -> Result<Vec<u8>, String> {
    if !is_gzip(bytes) {
        return Ok(bytes.into());
    }
    let wasm = capped(MultiGzDecoder::new(bytes));
    let wasm = wasm.map_err(|error| {
        format!("its gzip is damaged or cut short ({error}); copy the whole file again")
    })?;
    wasm.ok_or_else(|| too_large("it unpacks to"))
}

/// This blocks.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a Vec takes any write")
}

pub(crate) fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

pub(crate) fn too_large(what: &str) -> String {
    format!("{what} more than the limit of {} MiB", MAX_MODULE_BYTES >> 20)
}

/// None if there is too much.
fn capped(reader: impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    reader.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= MAX_MODULE_BYTES).then_some(bytes))
}
