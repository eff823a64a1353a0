//! The bytes of a policy's module: reading, hashing and packing them, within the limits on size.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use nodeward_sandbox::{ComponentInterface, LoadError};
use sha2::{Digest, Sha256};

/// The limit on a module's size, both as it is fetched and once it is unpacked.
pub(crate) const MAX_MODULE_BYTES: usize = 64 << 20;

/// The API server's limit on the values of one ConfigMap.
pub const MAX_STORED_BYTES: usize = 1 << 20;

/// Why a module's bytes cannot be read or unpacked.
#[derive(Debug, thiserror::Error)]
pub enum ModuleError {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("it is more than the limit of {} MiB", MAX_MODULE_BYTES >> 20)]
    TooLarge,
    #[error("it unpacks to more than the limit of {} MiB", MAX_MODULE_BYTES >> 20)]
    TooLargeUnpacked,
    #[error("its gzip is damaged or cut short ({0}); copy the whole file again")]
    DamagedGzip(io::Error),
    #[error("{} no longer holds this version", .0.display())]
    FileChanged(PathBuf),
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

/// Reads a module from a file. It refuses what is neither a module nor gzip, so that a status never
/// shows the digest of a password. This blocks.
pub fn read_file(path: &Path) -> Result<Vec<u8>, ModuleError> {
    let read = || {
        // Opening a pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let bytes =
            capped(File::open(path)?)?.ok_or_else(|| io::Error::other(ModuleError::TooLarge))?;
        match ComponentInterface::read(&bytes) {
            Err(error @ LoadError::NotWasm) if !is_gzip(&bytes) => Err(io::Error::other(error)),
            _ => Ok(bytes),
        }
    };
    read().map_err(|cause| ModuleError::File { path: path.into(), cause })
}

/// Returns the plain bytes of a module that may be gzipped. This blocks.
pub fn unpack(bytes: &[u8]) -> Result<Vec<u8>, ModuleError> {
    if !is_gzip(bytes) {
        return Ok(bytes.into());
    }
    let wasm = capped(MultiGzDecoder::new(bytes)).map_err(ModuleError::DamagedGzip)?;
    wasm.ok_or(ModuleError::TooLargeUnpacked)
}

/// Compresses a module for a ConfigMap. This blocks.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a Vec takes any write")
}

pub(crate) fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// Reads to the end, or returns None if that is past the limit on a module's size.
fn capped(reader: impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    reader.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= MAX_MODULE_BYTES).then_some(bytes))
}
