//! Reads the text of a file, of standard input, or of the manifests in a folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nodeward_runtime::text_file::read_text;

/// Returns the name and text of a file, of standard input for `-`, or of each manifest in a folder.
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

/// Returns the YAML and JSON files in a folder, sorted by name, without any kustomization file.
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
