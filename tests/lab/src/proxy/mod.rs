//! Sits between nodeward and the API server, records requests, and breaks those it is told to.

mod faults;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use futures::StreamExt;
use http::header::AUTHORIZATION;
use http::{HeaderMap, Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use faults::Rule;
pub use faults::{Fault, Injected, RETRY_AFTER, Seen};

type Reply = Response<UnsyncBoxBody<Bytes, anyhow::Error>>;

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    upstream: kube::Client,
    rules: Mutex<Vec<Arc<Rule>>>,
    seen: Mutex<Vec<Seen>>,
    late: AtomicUsize,
    /// Dropping the sender ends the watch.
    watches: Mutex<Vec<(Seen, oneshot::Sender<()>)>>,
}

impl Proxy {
    pub(crate) async fn start(upstream: kube::Client) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let (rules, seen, late, watches) = Default::default();
        let shared = Arc::new(Shared { upstream, rules, seen, late, watches });
        let serving = shared.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let _ = stream.set_nodelay(true);
                let shared = serving.clone();
                let service = service_fn(move |request| shared.clone().handle(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { url, shared })
    }

    /// Applies a fault to every matching request. Faults apply in the order of their injection.
    pub fn inject(
        &self,
        fault: Fault,
        matches: impl Fn(&Seen) -> bool + Send + Sync + 'static,
    ) -> Injected {
        self.inject_times(usize::MAX, fault, matches)
    }

    pub fn inject_times(
        &self,
        times: usize,
        fault: Fault,
        matches: impl Fn(&Seen) -> bool + Send + Sync + 'static,
    ) -> Injected {
        let (rule, injected) = Rule::new(Box::new(matches), fault, times);
        self.shared.rules.lock().unwrap().push(rule);
        injected
    }

    /// Ends the open watches on a collection, and stalls new ones until healed.
    pub async fn cut_watch(&self, path: &'static str) -> Injected {
        let stall = self.inject(Fault::STALL, move |request| request.watches(path));
        // A watch may be just opening, so cut until the next one arrives.
        let cut = crate::until("the watch is cut", async || {
            self.end_watches(path);
            false
        });
        tokio::select! {
            () = stall.caught(1) => stall,
            () = cut => unreachable!(),
        }
    }

    pub fn end_watches(&self, path: &str) {
        self.shared.watches.lock().unwrap().retain(|(request, _)| !request.watches(path));
    }

    /// Whether a request that was answered with 504 has yet to reach the API server.
    pub fn is_delivering(&self) -> bool {
        self.shared.late.load(Ordering::SeqCst) > 0
    }

    /// The requests so far that match, in the order of their arrival.
    pub fn seen(&self, matches: impl Fn(&Seen) -> bool) -> Vec<Seen> {
        self.shared
            .seen
            .lock()
            .unwrap()
            .iter()
            .filter(|request| matches(request))
            .cloned()
            .collect()
    }
}

impl Shared {
    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect().await?.to_bytes());
        let (path, query) =
            (request.uri().path().into(), request.uri().query().unwrap_or_default().into());
        let seen = Seen {
            method: request.method().clone(),
            path,
            query,
            at: Instant::now(),
            status: None,
        };
        let index = {
            let mut all = self.seen.lock().unwrap();
            all.push(seen.clone());
            all.len() - 1
        };

        // In a task of its own, so that a delayed request lands even if its sender has given up.
        tokio::spawn(self.apply_faults(request, seen, index)).await?
    }

    async fn apply_faults(
        self: Arc<Self>,
        request: Request<Bytes>,
        seen: Seen,
        index: usize,
    ) -> Result<Reply> {
        // A fault that is injected while a request is delayed applies to it too.
        let nth_rule = |n: usize| self.rules.lock().unwrap().get(n).cloned();
        for rule in (0..).map_while(nth_rule).filter(|rule| rule.catches(&seen)) {
            match rule.fault {
                Fault::Delay(delay) => rule.wait(delay).await,
                Fault::Fail(code) => return reply(code, &failure(code)),
                Fault::Expire => {
                    return reply(200, &json!({"type": "ERROR", "object": failure(410)}));
                }
                Fault::DeliverLate(delay) => {
                    let shared = self.clone();
                    shared.late.fetch_add(1, Ordering::SeqCst);
                    tokio::spawn(async move {
                        rule.wait(delay).await;
                        let _ = shared.forward(request, index).await;
                        shared.late.fetch_sub(1, Ordering::SeqCst);
                    });
                    return reply(504, &failure(504));
                }
                Fault::DropReply => {
                    self.forward(request, index).await?;
                    bail!("dropping the reply")
                }
            }
        }
        self.forward(request, index).await
    }

    async fn forward(&self, mut request: Request<Bytes>, index: usize) -> Result<Reply> {
        request.headers_mut().remove(http::header::HOST);
        impersonate_agent(request.headers_mut())?;
        let (head, body) = self.upstream.send(request.map(Into::into)).await?.into_parts();
        let seen = {
            let seen = &mut self.seen.lock().unwrap()[index];
            seen.status = Some(head.status.as_u16());
            seen.clone()
        };

        let frames = BodyStream::new(body.map_err(|error| anyhow!(error)));
        if !seen.watches(&seen.path) {
            return Ok(Response::from_parts(head, StreamBody::new(frames).boxed_unsync()));
        }
        let (keep, cut) = oneshot::channel();
        self.watches.lock().unwrap().push((seen, keep));
        Ok(Response::from_parts(head, StreamBody::new(frames.take_until(cut)).boxed_unsync()))
    }
}

/// A real agent's token is bound to its pod, and a simulated host has none. So its token is the
/// administrator's with the node's name after a dot, and here becomes the identity that the pod's would give.
fn impersonate_agent(headers: &mut HeaderMap) -> Result<()> {
    let bearer =
        headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()).unwrap_or_default().to_owned();
    if let Some((admin, node)) = bearer.split_once('.') {
        headers.insert(AUTHORIZATION, admin.parse()?);
        headers.insert("impersonate-user", crate::roles::account("nodeward-agent").parse()?);
        headers.insert("impersonate-extra-authentication.kubernetes.io%2fnode-name", node.parse()?);
    }
    Ok(())
}

fn failure(code: u16) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": "injected by the proxy"})
}

fn reply(code: u16, body: &Value) -> Result<Reply> {
    let body = Full::new(Bytes::from(format!("{body}\n"))).map_err(|never| match never {});
    let mut reply = Response::builder().status(code).header("content-type", "application/json");
    if code == 429 {
        reply = reply.header("retry-after", RETRY_AFTER.as_secs());
    }
    Ok(reply.body(body.boxed_unsync())?)
}
