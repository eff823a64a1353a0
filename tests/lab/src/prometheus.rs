//! A real Prometheus on loopback. Its alert `Incident` fires while a test says so.

use std::fs;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::servers::free_ports;
use crate::{Process, until};

pub struct Prometheus {
    pub url: String,
    has_incident: Arc<AtomicBool>,
    _process: Process,
    _directory: TempDir,
}

impl Prometheus {
    pub async fn start() -> Result<Self> {
        let (directory, has_incident) = (tempfile::tempdir()?, Arc::<AtomicBool>::default());
        let exporter = TcpListener::bind("127.0.0.1:0").await?;
        let config = json!({
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "lab", "static_configs": [{"targets": [exporter.local_addr()?.to_string()]}]}],
        });
        let rules = json!({"groups": [{"name": "lab", "rules": [{"alert": "Incident", "expr": "max(incident) > 0"}]}]});
        fs::write(directory.path().join("prometheus.yml"), config.to_string())?;
        fs::write(directory.path().join("rules.yaml"), rules.to_string())?;
        tokio::spawn(export(exporter, has_incident.clone()));

        let [port] = free_ports()?;
        let mut command = Command::new("prometheus");
        command
            .current_dir(&directory)
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let process = Process::start(&mut command, &directory.path().join("log"));
        let mut process = process.context("install Debian's prometheus")?;
        until("Prometheus is ready", async || {
            assert_eq!(process.exit_status(), None, "{}", process.log());
            process.log().contains("ready to receive web requests")
        })
        .await;
        Ok(Self {
            url: format!("http://127.0.0.1:{port}"),
            has_incident,
            _process: process,
            _directory: directory,
        })
    }

    pub fn set_incident(&self, has_incident: bool) {
        self.has_incident.store(has_incident, Ordering::Relaxed);
    }
}

async fn export(listener: TcpListener, has_incident: Arc<AtomicBool>) {
    while let Ok((stream, _)) = listener.accept().await {
        let has_incident = has_incident.clone();
        let service = service_fn(move |_| {
            let sample = format!("incident {}\n", u8::from(has_incident.load(Ordering::Relaxed)));
            let reply = http::Response::builder().header("content-type", "text/plain");
            std::future::ready(reply.body(Full::new(Bytes::from(sample))))
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}
