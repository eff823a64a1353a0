//! Reads a user's file as text, and detects the file's encoding.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use nodeward_model::text;

/// The size of the largest file that is read.
pub const MAX_BYTES: usize = 256 << 20;

/// Why a file cannot be read as text. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum TextFileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Encoding(#[from] text::DecodeError),
}

/// Reads a file, or standard input for `-`.
pub fn read_text(path: &Path) -> Result<String, TextFileError> {
    if path == Path::new("-") { decode(io::stdin().lock()) } else { decode(File::open(path)?) }
}

fn decode(reader: impl Read) -> Result<String, TextFileError> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(TextFileError::TooLarge);
    }
    Ok(text::decode(bytes)?)
}
