//! From a path to text, however it was saved.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

pub const MAX_BYTES: usize = 256 << 20;

/// The name and text of a file, of standard input for `-`, or of each manifest in a folder.
pub fn read(path: &Path) -> Result<Vec<(String, String)>> {
    if path == Path::new("-") {
        return Ok(vec![("standard input".into(), decode(io::stdin().lock())?)]);
    }
    if !path.is_dir() {
        return Ok(vec![(path.display().to_string(), read_one(path)?)]);
    }
    let read = |file: &Path| Ok::<_, anyhow::Error>((file.display().to_string(), read_one(file)?));
    manifests_in(path)?
        .iter()
        .map(|file| read(file).with_context(|| file.display().to_string()))
        .collect()
}

/// By name.
pub fn manifests_in(path: &Path) -> Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let is_manifest =
        |extension: &str| ["yaml", "yml", "json"].contains(&&*extension.to_lowercase());
    files.retain(|file| {
        file.is_file() && file.extension().and_then(|e| e.to_str()).is_some_and(is_manifest)
    });
    files.sort();
    ensure!(!files.is_empty(), "the folder has no .yaml, .yml or .json file");
    Ok(files)
}

pub fn read_one(path: &Path) -> Result<String> {
    decode(File::open(path)?)
}

fn decode(reader: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_BYTES, "it is larger than the limit of {} MiB", MAX_BYTES >> 20);

    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let text =
            char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
        text.ok().filter(|_| rest.is_empty()).context("it begins as UTF-16, but is not")
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let good = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            anyhow!(
                "line {} is not UTF-8; save the file as UTF-8",
                good.split(|&byte| byte == b'\n').count()
            )
        })?,
    };
    // Files that were joined end to end have a byte order mark in the middle too.
    Ok(if text.contains('\u{feff}') { text.replace('\u{feff}', "") } else { text })
}
