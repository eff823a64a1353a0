//! The processes of a control plane: etcd and kube-apiserver, on 127.0.0.1.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Result, bail};
use tempfile::TempDir;

use crate::etcd::{Etcd, Seed};
use crate::{Guest, Process, User, assets, roles, until};

pub(crate) const SERVICE_RANGE: &str = "10.96.0.0/16";

/// It holds no client, so it can outlive the runtime and the thread of the test that started it.
pub(crate) struct Servers {
    pub url: String,
    pub etcd_url: String,
    secret: u128,
    /// etcd and the API server, each with what started it.
    processes: Mutex<[(Command, Process); 2]>,
    directory: TempDir,
}

impl Servers {
    /// Does not wait for the API server. `flags` are further ones for etcd and for it.
    pub async fn spawn(flags: [&[&str]; 2], seed: &Seed) -> Result<Self> {
        let [etcd, api_server] = [assets::program("etcd")?, assets::program("kube-apiserver")?];
        let directory = tempfile::Builder::new().prefix("nodeward-servers-").tempdir()?;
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
        etcd.args(flags[0]);
        api_server.args(flags[1]);
        let mut etcd = Process::start_lasting(etcd, at.join("etcd.log"))?;
        let client = Etcd::new(&clients)?;
        until("etcd is ready", async || {
            etcd.1.exit_status().is_some() || client.load(seed).await.is_ok()
        })
        .await;
        let api_server = Process::start_lasting(api_server, at.join("kube-apiserver.log"))?;
        let processes = Mutex::new([etcd, api_server]);
        let url = format!("https://127.0.0.1:{port}");
        Ok(Self { url, etcd_url: clients, secret, processes, directory })
    }

    /// Kills etcd or the API server, and starts it again.
    pub fn restart(&self, is_etcd: bool) {
        let (command, process) = &mut self.processes.lock().unwrap()[usize::from(!is_etcd)];
        process.kill_in_place();
        *process = Process::start(command, &self.directory.path().join("restarts.log"))
            .expect("it has run before");
    }

    pub fn has_died(&self) -> bool {
        self.processes.lock().unwrap().iter_mut().any(|(_, server)| server.exit_status().is_some())
    }

    pub fn log(&self) -> String {
        self.processes.lock().unwrap().iter().map(|(_, server)| server.log()).collect()
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn certificate(&self) -> Result<Vec<u8>> {
        Ok(fs::read(self.directory.path().join("server.crt"))?)
    }

    pub fn token(&self, user: User) -> String {
        token(user, self.secret)
    }
}

fn token(user: User, secret: u128) -> String {
    match user {
        User::Agent(node) => format!("{}.{node}", token(User::Admin, secret)),
        _ => format!("{user:?}{secret:x}"),
    }
}

fn write_credentials(at: &Path, secret: u128) -> Result<()> {
    // The default curve, P-384, makes each handshake several times as costly.
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    let names = ["127.0.0.1", Guest::API_SERVER].map(Into::into);
    fs::write(
        at.join("server.crt"),
        rcgen::CertificateParams::new(names)?.self_signed(&key)?.pem(),
    )?;
    fs::write(at.join("server.key"), key.serialize_pem())?;
    let [admin, nodeward] = [User::Admin, User::Nodeward].map(|user| token(user, secret));
    let account = roles::account("nodeward");
    let users =
        format!("{admin},admin,1,system:masters\n{nodeward},{account},2,system:serviceaccounts\n");
    Ok(fs::write(at.join("tokens.csv"), users)?)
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
