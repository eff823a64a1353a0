//! A test's access to etcd and kube-apiserver: clients, kubeconfigs, and a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, bail};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tempfile::TempDir;

use crate::etcd::Seed;
use crate::servers::Servers;
use crate::{Api, Process, assets, until};

/// Another process can take a port between our finding it free and the server's binding it.
const ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub enum User<'a> {
    Admin,
    /// The chart's service account for the controller.
    Nodeward,
    /// The chart's service account for the agent, on this node. It works only through the proxy,
    /// which adds the node's name as a pod's token would.
    Agent(&'a str),
}

pub struct ControlPlane {
    pub api: Api,
    /// Carries no credentials of its own.
    pub(crate) anonymous: kube::Client,
    pub(crate) servers: Arc<Servers>,
    directory: TempDir,
}

impl ControlPlane {
    pub async fn start() -> Result<Self> {
        Self::start_from(&Seed::default()).await
    }

    pub(crate) async fn start_from(seed: &Seed) -> Result<Self> {
        Self::start_with([&["--unsafe-no-fsync"], &[]], seed).await
    }

    /// etcd loses nothing when it is killed. The API server has no cache, with which it would
    /// forget the events that the watcher has yet to see.
    pub(crate) async fn start_restartable() -> Result<Self> {
        // Compaction would expire the version of a kind that has been quiet for some minutes.
        let flags = ["--watch-cache=false", "--etcd-compaction-interval=0"];
        Self::start_with([&[], &flags], &Seed::default()).await
    }

    /// Kills etcd or the API server, starts it again, and waits until the cluster works.
    pub(crate) async fn restart(&self, is_etcd: bool) {
        self.servers.restart(is_etcd);
        until("the API server is back", async || self.api.is_ready().await).await;
        // Each custom resource has a connection of its own to etcd.
        self.api.serves_all().await;
    }

    async fn start_with(flags: [&[&str]; 2], seed: &Seed) -> Result<Self> {
        let mut log = String::new();
        for _ in 0..ATTEMPTS {
            let plane = Self::connect(Servers::spawn(flags, seed).await?.into()).await?;
            until("the API server is ready", async || {
                plane.servers.has_died() || plane.api.is_ready().await
            })
            .await;
            if !plane.servers.has_died() {
                return Ok(plane);
            }
            log = plane.servers.log();
        }
        bail!("the control plane would not start:\n{log}")
    }

    pub(crate) async fn connect(servers: Arc<Servers>) -> Result<Self> {
        let directory = tempfile::Builder::new().prefix("nodeward-lab-").tempdir()?;
        fs::write(directory.path().join("server.crt"), servers.certificate()?)?;
        let kubeconfig = write_kubeconfig(directory.path(), &servers.url, User::Admin, &servers)?;
        let mut config = Self::client_config(&kubeconfig).await?;
        let api = Api::new(config.clone().try_into()?);
        config.auth_info = Default::default();
        Ok(Self { api, anonymous: config.try_into()?, servers, directory })
    }

    pub async fn client_config(kubeconfig: &Path) -> Result<kube::Config> {
        let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        (config.default_retry, config.proxy_url) = (false, None);
        Ok(config)
    }

    pub async fn api_with(&self, token: &str) -> Api {
        let mut config =
            Self::client_config(&self.kubeconfig(User::Admin)).await.expect("the lab wrote it");
        config.auth_info.token = Some(token.to_owned().into());
        Api::new(config.try_into().expect("the lab wrote it"))
    }

    /// One of Kubernetes' own controllers, as the administrator.
    pub(crate) fn run(&self, program: &str, flags: &[&str]) -> Result<Process> {
        let mut command = Command::new(assets::program(program)?);
        command.args([
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
        ]);
        command.args(flags).arg("--kubeconfig").arg(self.kubeconfig(User::Admin));
        Process::start(&mut command, &self.directory().join(format!("{program}.log")))
    }

    /// It also empties a namespace that is being deleted.
    pub fn garbage_collector(&self) -> Result<Process> {
        self.run("kube-controller-manager", &["--controllers=garbagecollector,namespace"])
    }

    /// Copies the log of every process that has run here, even of one that has been replaced.
    pub(crate) fn copy_logs(&self, to: &Path) -> Result<()> {
        let _ = fs::remove_dir_all(to);
        fs::create_dir_all(to)?;
        for entry in self.directory().read_dir()?.chain(self.servers.directory().read_dir()?) {
            let entry = entry?;
            if entry.path().extension().is_some_and(|it| it == "log") {
                fs::copy(entry.path(), to.join(entry.file_name()))?;
            }
        }
        Ok(())
    }

    /// Removed with the control plane.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn kubeconfig(&self, user: User) -> PathBuf {
        self.kubeconfig_via(&self.servers.url, user)
    }

    pub fn kubeconfig_via(&self, url: &str, user: User) -> PathBuf {
        write_kubeconfig(self.directory(), url, user, &self.servers)
            .expect("the lab's folder is writable")
    }
}

fn write_kubeconfig(at: &Path, url: &str, user: User, servers: &Servers) -> Result<PathBuf> {
    let port = url.rsplit(':').next().unwrap_or_default();
    let path =
        at.join(format!("{user:?}-{port}.kubeconfig").to_lowercase().replace(['(', '"', ')'], ""));
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "clusters": [{"name": "lab", "cluster": {"server": url, "certificate-authority": at.join("server.crt")}}],
        "users": [{"name": "lab", "user": {"token": servers.token(user)}}],
    });
    // A process that was started with it may be reading it.
    if !path.exists() {
        fs::write(&path, kubeconfig.to_string())?;
    }
    Ok(path)
}
