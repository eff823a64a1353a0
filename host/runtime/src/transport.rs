//! Builds kube's HTTP stack with `TCP_NODELAY` set on its sockets.
//!
//! kube leaves Nagle's algorithm on, so the first request on each connection would wait 40 ms for
//! the acknowledgement of the TLS handshake.

use std::time::Duration;

use hyper_util::client::legacy::Client as Pool;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

/// TCP keepalive probes start after this long, to detect a dead idle connection before a request is
/// lost on it.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// Builds a client that never retries. With a proxy, kube's own stack is used.
pub(crate) fn connect(mut config: kube::Config) -> Result<kube::Client, kube::Error> {
    if config.proxy_url.is_some() {
        // kube would otherwise resend a write that may have been applied, for longer than a Lease
        // lasts.
        config.default_retry = false;
        return config.try_into();
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    tcp.set_keepalive(Some(KEEPALIVE));
    let tls = config.rustls_https_connector_with_connector(tcp)?;
    let pool: Pool<_, Body> =
        Pool::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(tls);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, config.default_namespace))
}
