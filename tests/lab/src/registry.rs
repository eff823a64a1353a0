//! A real OCI registry on loopback, which wants a password.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use serde_json::json;
use tempfile::TempDir;

use crate::servers::free_ports;
use crate::{Process, until};

/// The user `author`, whose password is `secret`.
const HTPASSWD: &str = "author:$2b$04$bBKJJfZiaee6.ub71k/z0.P7fsW7kClpaL10wmx7osyFddUmKBCkC\n";

pub struct Registry {
    /// Its address and port.
    pub host: String,
    process: Option<Process>,
    directory: TempDir,
}

impl Registry {
    pub async fn start() -> Result<Self> {
        let [port] = free_ports()?;
        let host = format!("127.0.0.1:{port}");
        let mut registry = Self { host, process: None, directory: tempfile::tempdir()? };
        let config = json!({
            "version": "0.1",
            "http": {"addr": registry.host},
            "storage": {"filesystem": {"rootdirectory": registry.path("")}},
            "auth": {"htpasswd": {"realm": "lab", "path": registry.path("htpasswd")}},
        });
        fs::write(registry.path("config.yaml"), config.to_string())?;
        fs::write(registry.path("htpasswd"), HTPASSWD)?;
        registry.resume().await?;
        Ok(registry)
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    pub async fn resume(&mut self) -> Result<()> {
        let _ = fs::remove_file(self.path("log"));
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(self.path("config.yaml"));
        let process = Process::start(&mut command, &self.path("log"));
        let process = self.process.insert(process.context("install Debian's docker-registry")?);
        until("the registry listens", async || {
            assert_eq!(process.exit_status(), None, "{}", process.log());
            process.log().contains("listening on")
        })
        .await;
        Ok(())
    }

    /// Writes what `docker login` would.
    pub fn log_in(&self, file: &Path, password: &str) -> Result<()> {
        let auth = ByteString(format!("author:{password}").into());
        Ok(fs::write(file, json!({"auths": {&self.host: {"auth": auth}}}).to_string())?)
    }

    /// Where it stores what has this digest.
    pub fn blob(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.path(&format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }
}
