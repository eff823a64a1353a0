//! Tar files whose bytes depend on nothing but their contents.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

pub struct Archive {
    builder: Builder<Vec<u8>>,
    /// It goes before every name.
    prefix: String,
}

impl Archive {
    pub fn below(prefix: &str) -> Self {
        Self { builder: Builder::new(Vec::new()), prefix: prefix.into() }
    }

    pub fn file(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        self.add(name, EntryType::Regular, 0o644, contents)
    }

    pub fn program(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        self.add(name, EntryType::Regular, 0o755, contents)
    }

    pub fn folder(&mut self, name: &str) -> Result<()> {
        self.add(name, EntryType::Directory, 0o755, &[])
    }

    pub fn link(&mut self, name: &str, target: &str) -> Result<()> {
        let (mut header, name) =
            (header(EntryType::Symlink, 0o777, 0), format!("{}{name}", self.prefix));
        Ok(self.builder.append_link(&mut header, name, target)?)
    }

    /// A file, or all the files below a folder.
    pub fn copy(&mut self, name: &str, from: &Path) -> Result<()> {
        if !from.is_dir() {
            return self.file(name, &fs::read(from).with_context(|| from.display().to_string())?);
        }
        let mut entries = fs::read_dir(from)?
            .map(|entry| Ok(entry?.file_name()))
            .collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| {
            self.copy(&format!("{name}/{}", entry.display()), &from.join(entry))
        })
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.builder.into_inner()?)
    }

    fn add(&mut self, name: &str, kind: EntryType, mode: u32, contents: &[u8]) -> Result<()> {
        let (mut header, name) =
            (header(kind, mode, contents.len()), format!("{}{name}", self.prefix));
        Ok(self.builder.append_data(&mut header, name, contents)?)
    }
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    // Not zero, of which tar complains: the start of 2026.
    const MODIFIED: u64 = 1_767_225_600;
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(MODIFIED);
    header
}

pub fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
