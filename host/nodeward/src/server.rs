//! Serves `/healthz`, `/readyz` and `/metrics`, and handles the signals that stop a pod.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use nodeward_runtime::Health;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

const PLAIN: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Installs the signal handlers, and returns a future that ends at the next SIGTERM or Ctrl-C.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

pub async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("--listen {address}"))
}

/// Returns a metrics registry with the prefix `nodeward` and a metric for the version.
pub fn registry() -> Registry {
    let mut registry = Registry::with_prefix("nodeward");
    registry.register("build", "The version that is running", Info::new([("version", VERSION)]));
    registry
}

pub async fn serve(listener: TcpListener, health: Health, registry: Registry) {
    let shared = Arc::new((health, registry));
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // The process has most likely run out of file descriptors, so it waits before trying
            // again.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let is_local = stream.local_addr().is_ok_and(|ours| ours.ip() == peer.ip());
        let shared = shared.clone();
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(respond(
                request.uri().path(),
                is_local,
                &shared.0,
                &shared.1,
            )))
        });
        // With a timer, hyper closes a connection that sends nothing.
        tokio::spawn(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}

/// Answers one request. Clients are not authenticated, so the reasons for being unready, which may
/// quote the API server, are shown only to a client on the same address.
fn respond(path: &str, is_local: bool, health: &Health, registry: &Registry) -> Response<String> {
    let (status, content_type, body) = match path {
        // The liveness probe always passes, because a restart would not restore the API server or a
        // permission.
        "/healthz" => (StatusCode::OK, PLAIN, "ok\n".into()),
        "/readyz" => match health.failures() {
            failures if failures.is_empty() => (StatusCode::OK, PLAIN, "ok\n".into()),
            _ if !is_local => {
                (StatusCode::SERVICE_UNAVAILABLE, PLAIN, "not ready; see the log\n".into())
            }
            failures => (StatusCode::SERVICE_UNAVAILABLE, PLAIN, failures.join("\n") + "\n"),
        },
        "/metrics" => {
            let mut body = String::new();
            match encode(&mut body, registry) {
                Ok(()) => (StatusCode::OK, OPEN_METRICS, body),
                Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, PLAIN, error.to_string()),
            }
        }
        _ => (StatusCode::NOT_FOUND, PLAIN, "try /healthz, /readyz or /metrics\n".into()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
