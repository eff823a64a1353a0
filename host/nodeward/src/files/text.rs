//! From a path to text, however it was saved.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use nodeward_model::text;

pub const MAX_BYTES: usize = 256 << 20;

/// The name and text of a file, of standard input for `-`, or of each manifest in a folder.
pub fn read(path: &Path) -> Result<Vec<(String, String)>> {
    if path == Path::new("-") {
        return Ok(vec![("standard input".into(), read_text(path)?)]);
    }
    if !path.is_dir() {
        return Ok(vec![(path.display().to_string(), read_text(path)?)]);
    }
    let read = |file: &Path| Ok::<_, anyhow::Error>((file.display().to_string(), read_text(file)?));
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
    files.retain(|file| file.file_stem().is_none_or(|stem| stem != "kustomization"));
    files.sort();
    ensure!(!files.is_empty(), "the folder has no .yaml, .yml or .json file");
    Ok(files)
}

/// A file, or standard input for `-`.
pub fn read_text(path: &Path) -> Result<String> {
    if path == Path::new("-") { decode(io::stdin().lock()) } else { decode(File::open(path)?) }
}

fn decode(reader: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_BYTES, "it is larger than the limit of {} MiB", MAX_BYTES >> 20);
    text::decode(bytes).map_err(|why| anyhow!(why))
}
