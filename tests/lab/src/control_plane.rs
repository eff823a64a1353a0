//! etcd and kube-apiserver, on 127.0.0.1.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Result, bail};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::json;
use tempfile::TempDir;

use crate::{Api, Guest, Process, assets, roles, until};

pub(crate) const SERVICE_RANGE: &str = "10.96.0.0/16";

/// Another process can take a port between our finding it free and the server's binding it.
const ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub enum User<'a> {
    Admin,
    /// The chart's service account for the controller.
    Nodeward,
    /// The chart's for the agent, on this node. It works only through the proxy, which vouches for
    /// the node as a pod's token would.
    Agent(&'a str),
}

pub struct ControlPlane {
    pub api: Api,
    /// Carries no credentials of its own.
    pub(crate) anonymous: kube::Client,
    pub(crate) url: String,
    secret: u128,
    /// etcd and the API server, each with what started it.
    servers: Mutex<[(Command, Process); 2]>,
    directory: TempDir,
}

impl ControlPlane {
    pub async fn start() -> Result<Self> {
        Self::start_with([&["--unsafe-no-fsync"], &[]]).await
    }

    /// etcd loses nothing when it is killed. The API server has no cache, with which it would
    /// forget the events that the watcher has yet to see.
    pub(crate) async fn start_restartable() -> Result<Self> {
        Self::start_with([&[], &["--watch-cache=false"]]).await
    }

    /// Kills etcd or the API server, starts it again, and waits until the cluster works.
    pub(crate) async fn restart(&self, is_etcd: bool) {
        {
            let (command, process) = &mut self.servers.lock().unwrap()[usize::from(!is_etcd)];
            process.kill_in_place();
            *process = Process::start(command, &self.directory().join("restarts.log"))
                .expect("it has run before");
        }
        until("the API server is back", async || self.api.is_ready().await).await;
        // Each custom resource has a connection of its own to etcd.
        self.api.serves_all().await;
    }

    async fn start_with(flags: [&[&str]; 2]) -> Result<Self> {
        let programs = [assets::program("etcd")?, assets::program("kube-apiserver")?];
        let mut log = String::new();
        for _ in 0..ATTEMPTS {
            let plane = Self::spawn(&programs, flags).await?;
            let mut has_died = false;
            until("the API server is ready", async || {
                has_died = plane
                    .servers
                    .lock()
                    .unwrap()
                    .iter_mut()
                    .any(|(_, server)| server.exit_status().is_some());
                has_died || plane.api.is_ready().await
            })
            .await;
            if !has_died {
                return Ok(plane);
            }
            log = plane.servers.lock().unwrap().iter().map(|(_, server)| server.log()).collect();
        }
        bail!("the control plane would not start:\n{log}")
    }

    async fn spawn([etcd, api_server]: &[PathBuf; 2], flags: [&[&str]; 2]) -> Result<Self> {
        let directory = tempfile::Builder::new().prefix("nodeward-lab-").tempdir()?;
        let at = directory.path();
        let secret = fastrand::u128(..);
        write_credentials(at, secret)?;
        let [port, client_port, peer_port] = free_ports()?;
        let [clients, peers] =
            [client_port, peer_port].map(|port| format!("http://127.0.0.1:{port}"));

        let mut etcd = Command::new(etcd);
        etcd.current_dir(at).args(["--data-dir=etcd", "--logger=zap", "--log-level=error"]);
        etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
        etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
        etcd.arg("--quota-backend-bytes=8000000000");
        etcd.arg(format!("--initial-cluster=default={peers}"));

        let mut api_server = Command::new(api_server);
        api_server.current_dir(at).args([
            &format!("--etcd-servers={clients}"),
            &format!("--secure-port={port}"),
            &format!("--service-cluster-ip-range={SERVICE_RANGE}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--token-auth-file=tokens.csv",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--service-account-key-file=server.crt",
            "--service-account-signing-key-file=server.key",
            "--service-account-issuer=https://kubernetes.default.svc",
        ]);
        let first = Process::start(etcd.args(flags[0]), &at.join("etcd.log"))?;
        let second = Process::start(api_server.args(flags[1]), &at.join("kube-apiserver.log"))?;
        let servers = Mutex::new([(etcd, first), (api_server, second)]);

        let url = format!("https://127.0.0.1:{port}");
        let kubeconfig = write_kubeconfig(at, &url, User::Admin, secret)?;
        let mut config = Self::client_config(&kubeconfig).await?;
        let api = Api::new(config.clone().try_into()?);
        config.auth_info = Default::default();
        Ok(Self { api, anonymous: config.try_into()?, url, secret, servers, directory })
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

    /// Removed with the control plane.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn kubeconfig(&self, user: User) -> PathBuf {
        self.kubeconfig_via(&self.url, user)
    }

    pub fn kubeconfig_via(&self, url: &str, user: User) -> PathBuf {
        write_kubeconfig(self.directory(), url, user, self.secret)
            .expect("the lab's folder is writable")
    }
}

fn token(user: User, secret: u128) -> String {
    match user {
        User::Agent(node) => format!("{}.{node}", token(User::Admin, secret)),
        _ => format!("{user:?}{secret:x}"),
    }
}

fn write_credentials(at: &Path, secret: u128) -> Result<()> {
    let certified =
        rcgen::generate_simple_self_signed(["127.0.0.1", Guest::API_SERVER].map(Into::into))?;
    fs::write(at.join("server.crt"), certified.cert.pem())?;
    fs::write(at.join("server.key"), certified.signing_key.serialize_pem())?;
    let [admin, nodeward] = [User::Admin, User::Nodeward].map(|user| token(user, secret));
    let account = roles::account("nodeward");
    let users =
        format!("{admin},admin,1,system:masters\n{nodeward},{account},2,system:serviceaccounts\n");
    Ok(fs::write(at.join("tokens.csv"), users)?)
}

fn write_kubeconfig(at: &Path, url: &str, user: User, secret: u128) -> Result<PathBuf> {
    let port = url.rsplit(':').next().unwrap_or_default();
    let path =
        at.join(format!("{user:?}-{port}.kubeconfig").to_lowercase().replace(['(', '"', ')'], ""));
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "clusters": [{"name": "lab", "cluster": {"server": url, "certificate-authority": at.join("server.crt")}}],
        "users": [{"name": "lab", "user": {"token": token(user, secret)}}],
    });
    // A process that was started with it may be reading it.
    if !path.exists() {
        fs::write(&path, kubeconfig.to_string())?;
    }
    Ok(path)
}

/// From below the kernel's own range, so that no outgoing connection takes one meanwhile.
pub(crate) fn free_ports<const N: usize>() -> Result<[u16; N]> {
    let candidates = (0..1000).map(|_| fastrand::u16(15_000..32_000));
    let bound: Vec<_> = candidates
        .filter_map(|port| Some((port, TcpListener::bind(("127.0.0.1", port)).ok()?)))
        .take(N)
        .collect();
    bound
        .iter()
        .map(|(port, _)| *port)
        .collect::<Vec<_>>()
        .try_into()
        .or_else(|_| bail!("no free port on 127.0.0.1"))
}
