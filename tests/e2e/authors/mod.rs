//! The author's commands, as an author runs them: from a shell, in a folder of their own.

mod commands;
mod compatibility;
mod languages;
mod records;
mod tutorial;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub use nodeward_lab::manifests::*;
use nodeward_lab::{assets, checkout};
use tempfile::TempDir;

pub use crate::support::*;

/// An empty folder outside the checkout, with `nodeward` on the path.
struct Workdir {
    home: TempDir,
    kubeconfig: Option<PathBuf>,
}

impl Workdir {
    fn new() -> Self {
        let dir = Self { home: tempfile::tempdir().unwrap(), kubeconfig: None };
        fs::create_dir(dir.path("")).unwrap();
        fs::create_dir(dir.home.path().join("bin")).unwrap();
        dir.install(&program());
        dir
    }

    /// With `kubectl` too, and both pointed at the lab.
    fn at(lab: &Lab) -> Self {
        let mut dir = Self::new();
        dir.point_at(lab);
        dir
    }

    fn point_at(&mut self, lab: &Lab) {
        self.kubeconfig = Some(lab.plane.kubeconfig(User::Admin));
        self.install(&assets::program("kubectl").unwrap());
    }

    fn install(&self, program: &Path) {
        let link = self.home.path().join("bin").join(program.file_name().unwrap());
        std::os::unix::fs::symlink(program, link).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join("dir").join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies one of `plugins/examples`, unbuilt, into a folder of that name.
    fn copy_example(&self, name: &str) {
        let from = checkout().join("plugins/examples").join(name);
        let copy = format!("cp -R '{}' . && rm -f {name}/plugin.wasm", from.display());
        self.sh(&copy).ok();
    }

    fn sh(&self, script: &str) -> Ran {
        let path = env::var_os("PATH").unwrap();
        let path = [self.home.path().join("bin")].into_iter().chain(env::split_paths(&path));
        let mut command = Command::new("bash");
        command
            .args(["-e", "-o", "pipefail", "-c", script])
            .current_dir(self.path(""))
            .env("PATH", env::join_paths(path).unwrap())
            .env("KUBECACHEDIR", self.home.path().join("cache"))
            .env("DOCKER_CONFIG", self.home.path())
            // The SDK's dependencies are this workspace's, and are built once for all projects.
            .env("CARGO_NET_OFFLINE", "true")
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("authors"))
            .envs(self.kubeconfig.iter().map(|file| ("KUBECONFIG", file)));
        Ran::new(&mut command, b"")
    }

    /// What a script that must fail prints.
    #[track_caller]
    fn fails(&self, script: &str) -> String {
        let Ran { code, stdout, stderr } = self.sh(script);
        assert_eq!(code, Some(1), "{script}\n{stdout}{stderr}");
        stdout + &stderr
    }
}
