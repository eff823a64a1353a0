//! The [`Machine`] of a real Linux host.

mod netlink;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::fs::{AtFlags, Mode, OFlags, ResolveFlags};

use crate::machine::{PATH, optional};
use crate::{CommandError, Link, LinkChange, Machine, Route};

const SYSFS_MAGIC: u64 = 0x6265_6572;

/// The most that is read of one file. It is larger than any list of modules.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// A path that takes more steps than this to resolve has a loop of links.
const MAX_PATH_STEPS: usize = 256;

/// A Linux host, whose root file system may be mounted at some path in the agent's container.
pub struct Linux {
    root: PathBuf,
    /// Whether `root` holds a mounted sysfs and not a copy. Netlink ignores `root`, so with a copy
    /// it would change the interfaces of the wrong machine.
    has_real_sysfs: bool,
}

impl Linux {
    pub fn new(root: &Path) -> io::Result<Self> {
        let root = root.canonicalize()?;
        let has_real_sysfs =
            rustix::fs::statfs(root.join("sys")).is_ok_and(|it| it.f_type as u64 == SYSFS_MAGIC);
        Ok(Self { root, has_real_sysfs })
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    /// Opens a path so that an absolute link, such as /var/run to /run, resolves within the host's
    /// root.
    fn open(&self, path: &str, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::CLOEXEC;
        match rustix::fs::openat2(
            File::open(&self.root)?,
            path,
            flags,
            Mode::empty(),
            ResolveFlags::IN_ROOT,
        ) {
            // openat2 fails before Linux 5.6, under some sandboxes, and during a mount.
            Err(rustix::io::Errno::NOSYS | rustix::io::Errno::PERM | rustix::io::Errno::AGAIN) => {
                Ok(rustix::fs::open(self.resolve(path)?, flags, Mode::empty())?.into())
            }
            opened => Ok(opened?.into()),
        }
    }

    /// Follows the links in a path by hand, as if the host's root were the root.
    fn resolve(&self, path: &str) -> io::Result<PathBuf> {
        let (mut found, mut rest) = (self.root.clone(), PathBuf::from(path));
        for _ in 0..MAX_PATH_STEPS {
            let mut components = rest.components();
            let Some(next) = components.next() else { return Ok(found) };
            let mut after = components.as_path().to_owned();
            match next {
                Component::RootDir => found.clone_from(&self.root),
                Component::ParentDir if found != self.root => _ = found.pop(),
                Component::Normal(name) => match fs::read_link(found.join(name)) {
                    Ok(target) => after = target.join(after),
                    Err(_) => found.push(name),
                },
                _ => {}
            }
            rest = after;
        }
        Err(rustix::io::Errno::LOOP.into())
    }

    fn folder(&self, path: &str) -> io::Result<File> {
        self.open(path, OFlags::RDONLY | OFlags::DIRECTORY)
    }

    fn make_folder(&self, path: &str) -> io::Result<File> {
        if let Some(folder) = optional(self.folder(path))? {
            return Ok(folder);
        }
        let (parent, name) = split(path);
        match rustix::fs::mkdirat(self.make_folder(parent)?, name, Mode::from(0o755)) {
            Ok(()) | Err(rustix::io::Errno::EXIST) => self.folder(path),
            Err(error) => Err(error.into()),
        }
    }
}

/// Splits a path into its folder and its file name.
fn split(path: &str) -> (&str, &str) {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    (if folder.is_empty() { "/" } else { folder }, name)
}

impl Machine for Linux {
    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        // Opening a pipe would wait for ever.
        let file = self.open(path, OFlags::RDONLY | OFlags::NONBLOCK)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
        }
        let mut bytes = Vec::new();
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let entries = rustix::fs::Dir::new(self.folder(path)?)?;
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.retain(|name| name != "." && name != "..");
        names.sort();
        Ok(names)
    }

    fn target(&self, path: &str) -> io::Result<String> {
        Ok(fs::read_link(self.path(path))?.file_name().unwrap_or_default().to_string_lossy().into())
    }

    fn write(&self, path: &str, text: &str) -> io::Result<()> {
        self.open(path, OFlags::WRONLY | OFlags::TRUNC)?.write_all(text.as_bytes())
    }

    fn replace(&self, path: &str, contents: &[u8]) -> io::Result<()> {
        let (folder, name) = split(path);
        let (folder, draft) = (self.make_folder(folder)?, format!("{name}.new"));
        let flags =
            OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(&folder, &draft, flags, Mode::from(0o644))?);
        file.write_all(contents)?;
        file.sync_all()?;
        rustix::fs::renameat(&folder, draft, &folder, name)?;
        folder.sync_all()
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        let (folder, name) = split(path);
        Ok(rustix::fs::unlinkat(self.folder(folder)?, name, AtFlags::empty())?)
    }

    fn exists(&self, path: &str) -> io::Result<bool> {
        Ok(optional(self.open(path, OFlags::PATH))?.is_some())
    }

    fn link(&self, name: &str) -> io::Result<Link> {
        if self.has_real_sysfs { netlink::link(name) } else { Ok(Link::default()) }
    }

    fn change_link(&self, name: &str, change: LinkChange) -> io::Result<()> {
        if !self.has_real_sysfs {
            return Err(io::Error::other(format!(
                "{} is not a real sysfs",
                self.path("sys").display()
            )));
        }
        netlink::change(name, change)
    }

    fn routes(&self) -> io::Result<Vec<Route>> {
        if self.has_real_sysfs { netlink::routes() } else { Ok(Vec::new()) }
    }

    fn run(&self, command_line: &[String]) -> io::Result<Result<(), CommandError>> {
        let (program, args) = command_line.split_first().ok_or(ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        command.args(args).env_clear().env("PATH", PATH).stdin(Stdio::null()).stdout(Stdio::null());
        if self.root != Path::new("/") {
            let root = File::open(&self.root)?;
            let enter = move || {
                Ok(rustix::process::fchdir(&root).and_then(|()| rustix::process::chroot(c"."))?)
            };
            // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
            #[expect(unsafe_code)]
            unsafe {
                command.pre_exec(enter)
            };
        }
        let output = command.stderr(Stdio::piped()).output()?;
        if output.status.success() {
            return Ok(Ok(()));
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let last_line = stderr.trim().lines().next_back().map(String::from);
        Ok(Err(CommandError { status: output.status, last_line }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_behind_an_absolute_link_stay_within_the_host() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let inside = root.path().join(outside.path().strip_prefix("/").unwrap());
        fs::create_dir_all(&inside).unwrap();
        std::os::unix::fs::symlink(outside.path(), root.path().join("run")).unwrap();

        let host = Linux::new(root.path()).unwrap();
        host.replace("/run/a/b/config.json", b"{}").unwrap();
        assert_eq!(fs::read(inside.join("a/b/config.json")).unwrap(), b"{}");
        let resolved = host.resolve("/../run/a/./b/config.json").unwrap();
        assert_eq!(resolved, inside.join("a/b/config.json").canonicalize().unwrap());
        host.remove("/run/a/b/config.json").unwrap();
        assert_eq!(host.list("/run/a/b").unwrap(), [""; 0]);
        assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    }
}
