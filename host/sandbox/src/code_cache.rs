//! Keeps the compiler's output in a folder, so that an unchanged module is compiled only once.
//!
//! What the folder holds is run as machine code, so only its owner may be able to write there.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

/// Past this total, the entries that were used longest ago are deleted.
const MAX_BYTES: u64 = 512 << 20;

const EXTENSION: &str = "cwasm";

/// A folder of machine code. Each file ends with the digest of the rest, which shows any damage.
#[derive(Debug)]
pub struct CodeCache(pub PathBuf);

impl CodeCache {
    /// Returns the code of a module, and calls `compile` only if the folder lacks it. `settings`
    /// is everything else that the result depends on.
    pub(crate) fn get_or_compile<E>(
        &self,
        wasm: &[u8],
        settings: impl Hash,
        compile: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let mut hasher = DefaultHasher::new();
        settings.hash(&mut hasher);
        let name = format!("{:x}-{:016x}.{EXTENSION}", Sha256::digest(wasm), hasher.finish());
        if let Some(code) = self.read(&name) {
            return Ok(code);
        }
        let code = compile()?;
        if let Err(error) = self.write(&name, &code).and_then(|()| self.trim(MAX_BYTES)) {
            tracing::warn!("compiled code is not kept in {}: {error}", self.0.display());
        }
        Ok(code)
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        let path = self.0.join(name);
        let mut code = fs::read(&path).ok()?;
        let digest = code.split_off(code.len().checked_sub(Sha256::output_size())?);
        _ = File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        (*Sha256::digest(&code) == *digest).then_some(code)
    }

    fn write(&self, name: &str, code: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(code)?;
        file.write_all(&Sha256::digest(code))?;
        file.persist(self.0.join(name))?;
        Ok(())
    }

    /// Deletes the entries that do not fit in this many bytes, and leaves any other file alone.
    fn trim(&self, max_bytes: u64) -> io::Result<()> {
        let paths = self.0.read_dir()?.flatten().map(|entry| entry.path());
        let ours = paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION));
        let mut entries: Vec<_> =
            ours.filter_map(|path| Some((path.metadata().ok()?, path))).collect();
        entries.sort_by_key(|(file, _)| Reverse(file.modified().ok()));
        let mut total = 0;
        for (file, path) in entries {
            total += file.len();
            if total > max_bytes {
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_compiled_again_only_for_other_settings_or_after_damage() {
        let folder = tempfile::tempdir().unwrap();
        let cache = CodeCache(folder.path().join("new"));
        let get = |settings: u8, fresh: &str| {
            cache.get_or_compile(b"wasm", settings, || Ok::<_, ()>(fresh.into())).unwrap()
        };
        assert_eq!(
            [get(1, "first"), get(1, "again"), get(2, "other")],
            [b"first", b"first", b"other"]
        );
        for entry in cache.0.read_dir().unwrap() {
            fs::write(entry.unwrap().path(), [0; 37]).unwrap();
        }
        assert_eq!([get(1, "fresh"), get(1, "again")], [b"fresh"; 2]);
    }

    #[test]
    fn the_entries_used_longest_ago_go_first_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = CodeCache(folder.path().into());
        for name in ["a.cwasm", "b.cwasm", "notes.txt"] {
            cache.write(name, &[1; 68]).unwrap();
            File::open(cache.0.join(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        cache.read("a.cwasm").unwrap();
        cache.trim(150).unwrap();
        let kept = ["a.cwasm", "b.cwasm", "notes.txt"].map(|name| cache.0.join(name).exists());
        assert_eq!(kept, [true, false, true]);
    }
}
