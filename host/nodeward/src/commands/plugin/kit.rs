//! The SDK, WIT and templates that are embedded in the binary, so that a policy's author needs no
//! checkout of nodeward.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, include_dir};

pub static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../wit");
pub static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/sdk");
pub static GLUE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/glue");
/// The Go module that generated bindings import. The build script finds it.
pub static GO_RUNTIME: Dir = include_dir!("$OUT_DIR/go-runtime");
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../plugins/templates");

/// The pinned versions of the tools that build JavaScript and Python.
pub const NPM_TOOLS: &str = include_str!("../../../../../plugins/package.json");
const PIP_TOOLS: &str = include_str!("../../../../../plugins/requirements.txt");

/// Writes the contents of an embedded folder into the folder `to`.
pub fn unpack(from: &Dir, to: &Path) -> Result<()> {
    from.entries().iter().try_for_each(|entry| {
        let path = to.join(entry.path().file_name().unwrap_or_default());
        match entry {
            DirEntry::Dir(folder) => unpack(folder, &path),
            DirEntry::File(file) => write(&path, file.contents()),
        }
    })
}

/// Writes a file, and creates its parent folders if necessary.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, contents)).with_context(|| path.display().to_string())
}

pub fn template(path: &str) -> Result<&'static str> {
    TEMPLATES
        .get_file(path)
        .and_then(|file| file.contents_utf8())
        .with_context(|| format!("there is no template {path}"))
}

/// Returns the pinned pip requirement for componentize-py.
pub fn pip_builder() -> &'static str {
    PIP_TOOLS.lines().find(|line| line.starts_with("componentize-py")).unwrap_or("componentize-py")
}
