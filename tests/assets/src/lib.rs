//! The programs of Kubernetes and the tools around it, downloaded once into the user's cache.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

pub const KUBERNETES_VERSION: &str = "1.34.3";

const DOWNLOADER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/download");

/// A conda-forge file for linux-64, its SHA-256, and the programs that we keep from it.
const PACKAGES: [(&str, &str, &[&str]); 8] = [
    (
        "etcd-3.4.16-ha8f183a_0.tar.bz2",
        "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        &["etcd"],
    ),
    (
        "kubernetes-server-1.34.3-h6950dcc_0.conda",
        "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
    ),
    (
        "kubernetes-client-1.34.3-h6950dcc_0.conda",
        "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        &["kubectl"],
    ),
    (
        "kubernetes-node-1.34.3-h6950dcc_0.conda",
        "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
        &["kubelet"],
    ),
    (
        "kubernetes-helm-4.2.0-h519d9b9_0.conda",
        "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
        &["helm"],
    ),
    (
        "cargo-deny-0.19.0-hb17b654_0.conda",
        "2fde7b941f0dbffabd1bbf73bd28bc7f68b122b3aa096fb8da26feca76000ce8",
        &["cargo-deny"],
    ),
    (
        "cosign-3.0.4-ha1ccbab_0.conda",
        "047e710de2ebe65c847d811f9f9d8cc39fec1ecca160ef2d38522bd5e825793b",
        &["cosign"],
    ),
    (
        "go-1.26.3-h1a1113d_0.conda",
        "79ca91d63d14f0eb151a6e3e199b880e277e8485083f7001321b6c3178f877da",
        &["go", "gofmt"],
    ),
];

/// The program from `$KUBEBUILDER_ASSETS` if it is there, and otherwise the pinned one.
pub fn program(name: &str) -> Result<PathBuf> {
    let given = env::var_os("KUBEBUILDER_ASSETS").map(|directory| Path::new(&directory).join(name));
    if let Some(path) = given.filter(|path| path.is_file()) {
        return Ok(path);
    }
    ensure!(
        cfg!(all(target_os = "linux", target_arch = "x86_64")),
        "downloads are pinned for x86-64 Linux only; put {name} in a folder, and name that in KUBEBUILDER_ASSETS"
    );
    let (file, sha256, programs) = PACKAGES
        .iter()
        .find(|(_, _, programs)| programs.contains(&name))
        .context("no such program")?;

    let cache = cache_directory()?;
    let directory = cache.join(&sha256[..16]);
    if !directory.exists() {
        // Tests start at the same time, and one download will do.
        fs::create_dir_all(&cache)?;
        let lock = File::create(cache.join("lock"))?;
        lock.lock()?;
        if !directory.exists() {
            fetch(file, sha256, programs, &directory)
                .with_context(|| format!("fetching {file}"))?;
        }
    }
    Ok(directory.join(name))
}

fn cache_directory() -> Result<PathBuf> {
    let given = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let base = given.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("set HOME or XDG_CACHE_HOME")?.join("nodeward-lab"))
}

fn fetch(file: &str, sha256: &str, programs: &[&str], directory: &Path) -> Result<()> {
    eprintln!("Fetching {file} into {}", directory.display());
    let scratch = tempfile::tempdir_in(cache_directory()?)?;
    let (python, archive) = (python_with_rattler()?, scratch.path().join(file));
    let conda = |action| {
        let mut command = Command::new(&python);
        command.arg(Path::new(DOWNLOADER).join("conda.py")).arg(action);
        command
    };
    run(conda("download").arg(file).arg(&archive))
        .context("the download failed; or name a folder of programs in KUBEBUILDER_ASSETS")?;
    check_digest(&archive, sha256)?;
    run(conda("unpack").arg(&archive).arg(scratch.path()))?;

    // The folder appears whole or not at all.
    let kept = scratch.path().join("kept");
    fs::create_dir(&kept)?;
    // Go finds its standard library by where its programs are, so its folder is kept whole.
    let go = scratch.path().join("go");
    if go.is_dir() {
        fs::rename(go, kept.join("goroot"))?;
        programs
            .iter()
            .try_for_each(|name| symlink(format!("goroot/bin/{name}"), kept.join(name)))?;
    } else {
        let bin = scratch.path().join("bin");
        programs.iter().try_for_each(|name| fs::rename(bin.join(name), kept.join(name)))?;
    }
    Ok(fs::rename(kept, directory)?)
}

/// The interpreter of a virtual environment in the cache, which has the client for conda-forge.
fn python_with_rattler() -> Result<PathBuf> {
    let environment = cache_directory()?.join("python");
    let python = environment.join("bin/python");
    if !python.exists() || !environment.join("bin/pip").exists() {
        run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&environment)).context(
            "downloads need Python 3.10 or later with venv, which Debian has in python3-venv",
        )?;
    }
    let mut pip = Command::new(&python);
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement"]);
    run(pip.arg(Path::new(DOWNLOADER).join("requirements.txt")))?;
    Ok(python)
}

fn check_digest(file: &Path, pinned: &str) -> Result<()> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(file)?, &mut hasher)?;
    let found = format!("{:x}", hasher.finalize());
    ensure!(found == pinned, "it has SHA-256 {found}, not the pinned {pinned}");
    Ok(())
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status();
    let status = status.with_context(|| format!("running {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_another_digest_is_refused() {
        const OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "abc").unwrap();
        check_digest(file.path(), OF_ABC).unwrap();
        fs::write(&file, "abd").unwrap();
        let error = check_digest(file.path(), OF_ABC).unwrap_err();
        assert!(error.to_string().contains("not the pinned"), "{error}");
    }
}
